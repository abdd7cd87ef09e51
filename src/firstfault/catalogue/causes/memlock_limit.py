"""The limit on locked memory is too low for RDMA."""

from firstfault.catalogue.cause import Cause
from firstfault.catalogue.signature import hint, sign

CAUSE = Cause(
    title="locked-memory limit",
    machine_facts=r"locked-memory limit",
    meaning="""\
InfiniBand and RoCE need their buffers pinned in RAM. With the default limit of 64 KB or 8 MB, registering memory or
creating a queue fails with "Cannot allocate memory", although plenty is free. A job inherits its limit from the
daemon or container that starts it, not from your login shell.""",
    confirm="""\
Run `ulimit -l` inside the job, or `firstfault doctor` under the same launcher. It should say `unlimited`.""",
    fix="""\
Set `memlock` to `unlimited` in `/etc/security/limits.conf`, `LimitMEMLOCK=infinity` for `slurmd` and the container
runtime, or `--ulimit memlock=-1` for Docker. Slurm passes on the submitting shell's limit unless
`PropagateResourceLimitsExcept=MEMLOCK` is set.""",
    advice=("Make ulimit -l unlimited inside the job, on every node: in Docker, --ulimit memlock=-1.",),
    settle="firstfault doctor",
    leads_to=("host-out-of-memory", "network-fabric", "network-config", "native-crash"),
    signatures=(
        *sign(
            "NCCL, src/misc/ibvwrap.cc, and UCX, uct/ib",
            "ibv_reg_mr",
            "ibv_create_cq",
            "ibv_create_qp",
            pattern=r"Cannot allocate memory|failed$|out of memory",
            suspects="p2p-broken",
            says="The network card could not pin memory, as happens under a low locked-memory limit.",
        ),
        *sign(
            "UCX, uct/ib/base/ib_md.c",
            "Please set max locked memory",
            says="The locked-memory limit is too low for the network card.",
        ),
        *hint(
            "rdma-core, libibverbs/init.c, and Open MPI",
            "RLIMIT_MEMLOCK is",
            "memlock limits are set too low",
            "allow registering part of your physical memory",
            says="The locked-memory limit is low.",
        ),
        *sign(
            "aws-ofi-nccl, memory registration",
            "Unable to register memory",
            pattern=r"Cannot allocate memory|RC: -12",
            says="The network card could not pin memory, as happens under a low locked-memory limit.",
        ),
    ),
)
