"""/dev/shm is full."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import hint, sign

CAUSE = Cause(
    title="shared memory exhausted",
    traits=Trait.FULL_STORAGE,
    machine_facts=r"/dev/shm size",
    meaning="""\
Data loader workers pass batches through `/dev/shm`, and NCCL keeps buffers there. A container gets only 64 MB of it
by default. When it is full, a write fails with "No space left on device", or the process dies of SIGBUS (exit code
-7 or 135) with no message.""",
    confirm="""\
Run `df -h /dev/shm` inside the container while the job runs, or `firstfault doctor`.""",
    fix="""\
- Docker: add `--shm-size=16g` or `--ipc=host`.
- Kubernetes: mount an `emptyDir` with `medium: Memory` at `/dev/shm`.
- Until then, use fewer data loader workers.""",
    advice=("Enlarge /dev/shm: --shm-size or --ipc=host in Docker, an emptyDir with medium Memory in Kubernetes.",),
    settle="firstfault doctor",
    leads_to=("disk-full", "native-crash"),
    signatures=(
        *sign(
            "PyTorch, torch/csrc/DataLoader.cpp",
            "insufficient shared memory (shm)",
            "workers are out of shared memory",
            "is killed by signal: Bus error",
            says="A data loader worker died of a bus error, as it does when /dev/shm is full.",
        ),
        *sign(
            "PyTorch, aten/src/ATen/MapAllocator.cpp",
            "unable to write to file",
            "unable to allocate shared memory",
            pattern=r"/torch_|shared memory",
            says="PyTorch could not put a tensor in /dev/shm.",
        ),
        *sign(
            "NCCL, src/misc/shmutils.cc",
            "Error while creating shared memory segment",
            "failed to extend /dev/shm",
            unless="- retrying",
            says="NCCL could not create a segment in /dev/shm.",
        ).also("NCCL, src/include/shm.h", "posix_fallocate failed", pattern="NCCL"),
        *sign(
            "The C library, ENOSPC",
            "No space left on device",
            near=r"/dev/shm|shared.memory|\bshm|SemLock|</torch_|_share_f",
            says="/dev/shm is full.",
        )
        .also("Open MPI, help-opal-shmem-mmap.txt", "not enough space for /dev/shm")
        .also("UCX, uct/sm/mm/posix", "Please check that /dev/shm"),
        *hint(
            "Ray and NVIDIA's containers, start-up checks",
            "because /dev/shm has only",
            "The SHMEM allocation limit is set to the default",
            says="/dev/shm is very small.",
        ),
        *sign("Ray, _private/services.py", "exceeds /dev/shm size", says="/dev/shm is too small."),
        *sign(
            "NCCL, src/misc/shmutils.cc",
            "Error while attaching to shared memory segment",
            suspects="network-config",
            says="NCCL could not open another rank's segment: /dev/shm is full, not shared, or was cleaned.",
        ),
        *sign(
            "vLLM, its check at start-up",
            "Insufficient space in /dev/shm",
            says="/dev/shm is too small for the buffers between processes.",
        ),
    ),
)
