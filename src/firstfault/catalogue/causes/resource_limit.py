"""A limit on threads, open files or mappings was reached."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import sign

CAUSE = Cause(
    traits=Trait.VARIED,
    meaning="""\
The job reached a limit on threads, open files or memory mappings. The error may speak of memory, but more RAM does
not help.""",
    confirm="""\
Inside the job, read `ulimit -a`, `/sys/fs/cgroup/pids.max` and `/proc/sys/vm/max_map_count`.""",
    fix="""\
- Threads: raise `ulimit -u` or the container's pids limit, or lower `OMP_NUM_THREADS`.
- Open files: raise `ulimit -n`. If the count keeps growing, see `handle-leak`.
- Mappings: raise `vm.max_map_count`, or use fewer and larger files.""",
    advice=("A job inherits its limits from the daemon or container that starts it, not from your login shell.",),
    settle="ulimit -a; cat /proc/sys/vm/max_map_count",
    leads_to=("host-out-of-memory", "native-crash", "network-config"),
    signatures=(
        *sign(
            "CPython, gRPC, OpenBLAS, OpenMP, Rust and the shell",
            "t start new thread",
            "pthread_create failed",
            "pthread_create() failed",
            "Thread creation failed",
            "OMP: Error #34",
            "blas_thread_init",
            "too many memory regions",
            "failed to spawn thread",
            "fork: retry: Resource",
            "fork: Resource temporarily",
            "thread: Resource temporarily",
            says="No further thread or process could be started.",
            remedy="Raise the limit on threads and processes (ulimit -u, the container's pids limit), or start fewer:"
            " OMP_NUM_THREADS, OPENBLAS_NUM_THREADS, num_workers.",
        ),
        *sign(
            "The C library, EMFILE",
            "Too many open files",
            unless=r"^[\w.]*Error: ",
            suspects="handle-leak",
            says="The process ran out of file descriptors.",
            remedy="Raise the limit on open files where the job runs: ulimit -n 65535.",
        ),
        *sign(
            "The C library, ENOMEM from mmap",
            "Cannot allocate memory",
            near=r"mmap|memory.?map|memmap",
            unless=r"mmap \d{10,} bytes|nccl|\bUCX\b",
            suspects="host-out-of-memory",
            says="A mapping was refused, as it is at the limit on mappings or on address space, however much RAM is"
            " free.",
            remedy="Raise vm.max_map_count (sysctl -w vm.max_map_count=1048576) and check ulimit -v, or keep fewer "
            "files and shared tensors mapped.",
        ),
        *sign(
            "The dynamic loader",
            "failed to map segment from shared object",
            suspects="permission-denied host-out-of-memory",
            says="A library could not be mapped.",
            remedy="Check ulimit -v and vm.max_map_count, and that its file system (often /tmp) is not mounted noexec.",
            unless="/tmp/|cache",
        ),
    ),
)
