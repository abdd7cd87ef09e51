"""A rank runs far from its GPU or network card."""

from firstfault.catalogue.cause import Cause

CAUSE = Cause(
    title="NUMA misbinding",
    machine_facts=r"allowed CPUs",
    meaning="""\
A rank is bound to the CPUs or memory of one socket while its GPU or network card hangs off another, or all ranks
share a few cores. Nothing fails, but copies and collectives run at a fraction of their speed, and one slow rank
holds up the rest.""",
    confirm="""\
Run `firstfault doctor` under the job's launcher. `nvidia-smi topo -m` shows each GPU's own CPUs, and `taskset -cp
PID` the rank's.""",
    fix="""\
Bind each rank to its GPU's NUMA node with `numactl` or the launcher's options, or turn binding off (`mpirun
--bind-to none`, `srun --cpu-bind=none`).""",
    advice=("Bind each rank to the CPUs of its own GPU's NUMA node, or turn binding off.",),
    settle="firstfault doctor",
)
