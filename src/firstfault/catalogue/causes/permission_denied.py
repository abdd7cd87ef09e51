"""The job lacks a right that it needs."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import hint, sign

CAUSE = Cause(
    traits=Trait.VARIED,
    meaning="""\
The job may not use a file, a device, a system call or a remote repository. Containers often run under a user id
with no home folder, on a read-only root, or without the capabilities that RDMA needs.""",
    confirm="""\
Inside the job, compare `id` with `ls -ld PATH`.""",
    fix="""\
Point `HOME` and the caches to a writable folder, or grant the right: the file's mode, the container's devices and
capabilities, or an access token.""",
    advice=("Check which user the job runs as, and what its container is allowed to do.",),
    settle="ls -ld PATH; id",
    leads_to=("native-crash",),
    signatures=(
        *sign(
            "NVSHMEM, transport/ibgda",
            "cannot allocate mlx5dv_devx_uar",
            "GPU cannot map UAR",
            suspects="network-config",
            says="NVSHMEM may not give the GPU direct access to the network card.",
            remedy="Run the container with --privileged or the RDMA devices and rights. IBGDA also needs the driver's"
            " PeerMappingOverride=1, or GDRCopy.",
        ),
        *sign(
            "ROCm, rocminfo and libhsakmt",
            "Unable to open /dev/kfd",
            unless=r"No such file|Invalid argument|Cannot allocate",
            says="The job may not open the GPU.",
            remedy="Add the user to the render and video groups, and give a container --device /dev/kfd --device "
            "/dev/dri.",
        ),
        *sign(
            "Open MPI, orterun",
            "has detected an attempt to run as root",
            says="mpirun refuses to run as root.",
            remedy="Run as another user, or pass --allow-run-as-root.",
        ),
        *sign(
            "OpenSSH",
            "Permission denied (publickey",
            unless=r"git",
            says="The launcher could not log in to another node.",
            remedy="Set up SSH keys that need no password between all nodes.",
        ),
        *sign(
            "The dynamic loader",
            "failed to map segment from shared object",
            pattern=r"/tmp/|cache",
            suspects="resource-limit",
            says="A library that was just built could not be mapped, as on a file system that is mounted noexec.",
            remedy="Mount that folder with exec, or move TMPDIR and TRITON_CACHE_DIR to one that is.",
        ),
        *sign(
            "Slurm, slurmstepd",
            "error: execve(): ",
            pattern=r"execve\(\): (?P<name>\S+): Permission denied",
            says="Slurm may not run {name}.",
            remedy="Make {name} executable (chmod +x), or put its interpreter before it.",
        ),
        *hint(
            "Transformers, utils/hub.py",
            "problem when trying to write in your cache folder",
            says="Hugging Face's cache is not writable.",
            remedy="Set HF_HOME to a writable folder.",
        ),
    ),
)
