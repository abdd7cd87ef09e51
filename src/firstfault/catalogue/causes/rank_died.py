"""One process ended, and the evidence does not show why."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import sign

CAUSE = Cause(
    action="investigate",
    traits=Trait.LOST | Trait.MAY_BE_HARDWARE,
    meaning="""\
One process of the job is gone, and the others failed or waited because of it. Its own last words are not in the
evidence: it was killed with SIGKILL, its node went down, or its output went to a file that was not given.""",
    confirm="""\
Give `firstfault explain` the logs of every rank and node, and the `dmesg -T` of the dead rank's node. `firstfault
run` records how each process ended.""",
    fix="""\
Find the dead rank's own cause first. SIGKILL with no message is most often `host-out-of-memory`. If the same node
loses a rank again, run `firstfault doctor` there.""",
    advice=("Read the dead rank's own log and its node's dmesg; the other ranks' errors only report its absence.",),
    settle="dmesg -T | firstfault explain - LOGS_OF_ALL_RANKS",
    signatures=(
        *sign(
            "Slurm, slurmstepd and sacct",
            "DUE TO NODE FAILURE",
            "Node failure on",
            "NODE_FAIL",
            unless="mail|requeue=",
            suspects="hardware-fault",
            says="Slurm lost a node of the job.",
        ),
        *sign(
            "Ray, gcs_node_manager.cc",
            "has been marked dead because",
            "because its node has died",
            suspects="preempted host-out-of-memory hardware-fault",
            says="Ray lost a node of the job.",
        ),
    ),
)
