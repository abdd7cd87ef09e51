"""An InfiniBand or RoCE link failed."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import hint, remedy_if, sign

CAUSE = Cause(
    title="network fabric fault",
    action="drain",
    traits=Trait.WAITING | Trait.NETWORK | Trait.MAY_BE_HARDWARE,
    machine_facts=r"RDMA port .*",
    meaning="""\
A port went down, or packets were lost until the network card gave up. Cables, transceivers, switches and congestion
on RoCE are the usual reasons. "Retries exceeded" (status 12) is also what a sender sees when its peer has died, or
when the two ports never could reach each other.""",
    confirm="""\
Run `firstfault doctor` on both ends, and check port states and error counters with `ibstat` and `perfquery`. If it
fails on the first transfer every time, see `network-config`.""",
    fix="""\
Take the node with the failing port out of service and restart from a checkpoint. Raising `NCCL_IB_TIMEOUT` rides
out short outages.""",
    advice=(
        "Check the ports and error counters at both ends, and keep the job off a node whose link flaps.",
        "LAUNCHER is the job's own srun or mpirun, or its torchrun with --no-python.",
    ),
    remedies=(
        remedy_if(
            r"retr(?:y|ies)|(?:error|status)[ =:]+(?:\w+ ?\()?12\b",
            "Retry, with a higher NCCL_IB_TIMEOUT (such as 22). If it fails at the first transfer, check "
            "NCCL_IB_GID_INDEX and NCCL_IB_HCA.",
        ),
    ),
    settle="LAUNCHER firstfault doctor --collectives",
    signatures=(
        *sign(
            "NCCL, src/transport/net_ib.cc",
            "Got async event",
            "Got async error event",
            "async fatal event",
            "Got non-fatal async event",
            pattern=r"port error|catastrophic|fatal event on",
            says="An InfiniBand or RoCE port reported an error.",
        ),
        *sign(
            "NCCL, src/transport/net_ib.cc",
            "communicator encountered a fatal error",
            vague=True,
            says="The network card reported a fatal error.",
        ),
        *sign(
            "UCX, Open MPI and rdma-core",
            "Transport retry count exceeded",
            "RETRY EXCEEDED ERROR",
            "transport retry counter exceeded",
            "InfiniBand retry count between two MPI processes",
            suspects="network-config rank-died",
            says="An InfiniBand or RoCE transfer ran out of retries.",
            action="retry",
        ),
        *sign(
            "aws-ofi-nccl, src/nccl_ofi_net.c",
            "NET/OFI Request",
            pattern="completed with error",
            suspects="rank-died network-config",
            says="A transfer over the fabric failed.",
            remedy="If it fails at the first transfer on EFA, let the security group allow all traffic to and from "
            "itself, and keep the nodes in one subnet. Otherwise retry.",
            action="retry",
        ),
        *hint(
            "Linux, mlx5 driver",
            "Link down",
            "health compromised",
            "Cable unplugged",
            pattern=r"mlx\d",
            says="A Mellanox port went down.",
        ),
    ),
)
