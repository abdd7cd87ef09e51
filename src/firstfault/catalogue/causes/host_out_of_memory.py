"""The machine, or the job's share of it, ran out of RAM."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import hint, proof, remedy_if, sign

CAUSE = Cause(
    traits=Trait.OOM_KILL | Trait.MEMORY_USE | Trait.WORKED_AROUND,
    machine_facts=r"memory( limit)?",
    meaning="""\
The job used more RAM than the machine, its container or its Slurm allocation has. The kernel then kills a process
with SIGKILL, which cannot be caught, so the job's own log shows only `Killed`, exit code -9 or 137, or its peers'
broken connections. Every rank and every data loader worker may hold its own copy of a model or data set.""",
    confirm="""\
Look for the kill in the kernel's log (`dmesg -T`), in `sacct -j JOB -o State,MaxRSS,ReqMem`, or in `kubectl
describe pod`. Give that output to `firstfault explain` together with the job's log.""",
    fix="""\
- Ask for more memory: `--mem` in Slurm, the memory limit in Kubernetes or Docker.
- Use fewer data loader workers, and less prefetching and pinned memory.
- Memory-map large data sets, and load a checkpoint once for each node, or straight to the GPU.""",
    advice=(
        "Give the job more RAM (--mem, the container's memory limit, swap), or use fewer data loader workers "
        "(num_workers), less CPU offload and fewer copies of the model or data in memory.",
    ),
    remedies=(
        remedy_if(
            r"Cannot allocate memory",
            "A fork or a large mapping counts in full against the kernel's commit limit: use spawn or fewer workers, "
            "add swap, or set vm.overcommit_memory=1.",
            near=r"fork|mmap",
        ),
    ),
    settle="dmesg -T | firstfault explain -",
    leads_to=("build-toolchain", "native-crash", "preempted", "network-fabric", "network-config", "rank-died"),
    signatures=(
        *proof(
            "Linux, mm/oom_kill.c",
            "Out of memory: Killed process",
            "Out of memory: Kill process",
            pattern=r"process (?P<pid>\d+) \((?P<name>[^)]*)\)",
            says="The kernel killed {name} (pid {pid}) because memory ran out.",
        ),
        *proof(
            "Linux, mm/oom_kill.c",
            "invoked oom-killer",
            "oom-kill:constraint",
            "oom_reaper: reaped process",
            says="The kernel's out-of-memory killer ran.",
        ),
        *proof(
            "Slurm, task/cgroup and slurmstepd",
            "oom-kill event",
            "oom_kill event",
            "Exceeded job memory limit",
            "exceeded memory limit (",
            unless="at some point",
            says="The job went over its Slurm memory limit.",
            remedy="Ask Slurm for more memory (--mem), or use fewer data loader workers (num_workers).",
        ),
        *proof(
            "Slurm, srun",
            ": Out Of Memory",
            pattern=r"tasks? [\d,-]+: Out Of Memory",
            says="The job went over its Slurm memory limit.",
        ).also(
            "Slurm, sacct",
            "OUT_OF_ME",
            pattern=r"(?-i:(?<![\w])OUT_OF_ME(?:MORY|\+))",
            unless=r"cuda|error|status|[.]extern",
        ),
        *proof(
            "Kubernetes and Docker, container status",
            "OOMKilled",
            unless=r"OOMKilled\W+false",
            says="The container went over its memory limit and was killed.",
            remedy="Raise the container's memory limit, or use fewer data loader workers (num_workers).",
        ),
        *sign(
            "Kubernetes, kubelet eviction",
            "The node was low on resource: memory",
            says="The pod was evicted because its node ran short of memory.",
        ),
        *proof(
            "Ray, raylet memory monitor",
            "killed due to memory pressure",
            "due to the node running low on memory",
            "RayOutOfMemoryError",
            unless=r"\b0 Workers \(tasks / actors\) killed",
            says="Ray killed a worker because its node ran short of memory.",
        ),
        *sign(
            "PyTorch, c10/core/impl/alloc_cpu.cpp",
            "DefaultCPUAllocator",
            pattern="allocate memory|not enough memory",
            says="An allocation in host memory failed.",
        )
        .also(
            "CPython and NumPy",
            "MemoryError",
            pattern=r"(?-i:^(?:[\w.]*\._Array|numpy[\w.]*\.|[\w.]*\.Arrow)?MemoryError(?::|$))",
            unless="cuda|gpu|rmm",
        )
        .also(
            "TensorFlow, tsl/framework/bfc_allocator.cc",
            "OOM when allocating",
            pattern=r"allocator (?:mkl)?cpu|device:CPU:0 by",
        )
        .also("Rust, the standard library", "memory allocation of ", pattern=r"^memory allocation of \d+ bytes failed")
        .also("OpenCV, core/alloc.cpp, and Ollama", "(-4:Insufficient memory)", "model requires more system memory")
        .also("PyTorch before 1.0, and LLVM", "Torch: not enough memory", "LLVM ERROR: out of memory"),
        *sign(
            "The C library and libstdc++",
            "Cannot allocate memory",
            "std::bad_alloc",
            unless=r"mlock|ibv_|cuda|gpu|rmm|static TLS|nccl warn|\bUCX\b|shared memory",
            vague=True,
            says="An allocation in host memory failed.",
        ),
        *sign(
            "Windows, error 1455",
            "The paging file is too small",
            says="Windows ran out of memory to commit.",
            remedy="Enlarge the page file, or use fewer data loader workers (num_workers).",
        ),
        *sign(
            "TensorFlow and cuDNN, pinned memory",
            "could not allocate pinned host memory",
            "HOST_ALLOCATION_FAILED",
            says="An allocation in pinned host memory failed.",
        ),
        *hint(
            "TensorFlow, framework/cpu_allocator_impl.cc",
            "exceeds 10% of",
            pattern="system memory",
            says="TensorFlow made very large allocations in host memory.",
        ),
        *proof(
            "LSF, PBS and HTCondor",
            "TERM_MEMLIMIT",
            "job killed: mem ",
            "job killed: vmem ",
            "gone over cgroup memory limit",
            "gone over memory limit",
            says="The job went over its scheduler's memory limit.",
        ),
        *sign(
            "CUDA, pinned allocations",
            "out of memory",
            pattern=r"cudaHostAlloc|cudaMallocHost|cuMemHostAlloc|CachingHostAllocator|cudaHostRegister",
            suspects="gpu-out-of-memory memlock-limit",
            says="An allocation in pinned host memory failed.",
        ).also(
            "CUDA, pinned allocations",
            "CUDA error: out of memory",
            "CUDA error: invalid argument",
            near=r"deepspeed.*pin_memory|\A[^\n]*pin_memory\.py",
        ),
        *sign(
            "NCCL, src/include/alloc.h",
            "Failed to CUDA host alloc",
            "WARN Failed to malloc",
            suspects="memlock-limit",
            says="NCCL could not allocate host memory.",
        ),
        *sign(
            "systemd and Google Colab",
            "has been killed by the OOM killer",
            "after using all available RAM",
            says="A process was killed because memory ran out.",
        ),
        *sign(
            "GCC, when the kernel kills its compiler",
            "Killed signal terminated program",
            says="The compiler was killed, as happens when memory runs out.",
            remedy="Compile fewer files at once: MAX_JOBS=2.",
        ),
        *hint(
            "Slurm, task/cgroup",
            "memory limit at some point",
            says="The job touched its Slurm memory limit, which need not have ended it.",
        ),
        *sign(
            "Slurm, Kaggle and SageMaker",
            "exceeded virtual memory limit (",
            "notebook tried to allocate more memory",
            "Please use an instance type with more memory",
            says="The job went over its memory limit.",
        ),
    ),
)
