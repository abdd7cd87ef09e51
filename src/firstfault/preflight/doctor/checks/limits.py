"""Room that a job runs out of: shared memory, disk and locked memory."""

import os
from collections.abc import Iterator

from firstfault.core.wording import limit_text, listed
from firstfault.host import system
from firstfault.preflight.doctor.results import Fix, Result, Topic
from firstfault.preflight.doctor.survey import FROM_A_COPY, Survey

_MIB, _GIB = 1 << 20, 1 << 30
_SHARED = Topic("/dev/shm", "1 GiB or more free", "shm-exhausted")
_DISK = Topic("disk", "1 GiB or more free", "disk-full")
_LOCKED = Topic("locked-memory limit", "unlimited, where RDMA is present", "memlock-limit")

_ENLARGE = Fix(
    "Delete what dead jobs left in /dev/shm, or enlarge it: mount -o remount,size=50% /dev/shm",
    "Use docker run --shm-size=16g or --ipc=host. In Kubernetes, mount an emptyDir with medium Memory at /dev/shm.",
    "/dev/shm counts towards the job's memory, so raise --mem too. Have the epilog clear what jobs leave there.",
)
_CLEAR = Fix(
    "Delete files, or point checkpoints, TMPDIR and the caches in your home folder at a larger disk.",
    "Write to a volume (docker run -v), not to the container's own layer; docker system df shows what fills the disk.",
    "Use the cluster's scratch space, or ask for local disk with --tmp.",
)
_UNLOCK = Fix(
    "Add the lines '* soft memlock unlimited' and '* hard memlock unlimited' to /etc/security/limits.conf, "
    "and log in again.",
    "Use docker run --ulimit memlock=-1. In Kubernetes, add the IPC_LOCK capability.",
    "Give slurmd's unit LimitMEMLOCK=infinity, and set PropagateResourceLimitsExcept=MEMLOCK in slurm.conf so that "
    "jobs don't inherit the login node's limit.",
)


def shared_memory(survey: Survey) -> Result:
    space = system.shared_memory(survey.root)
    if space is None:
        return _SHARED.skipped("its size can't be read")
    room = space.size if space.free is None else space.free
    seen = limit_text(space.size) + (f", {limit_text(room)} free" if limit_text(room) != limit_text(space.size) else "")
    if room >= _GIB:
        return _SHARED.passed(seen)
    summary = (
        f"/dev/shm has room for only {limit_text(room)}, and data loader workers and NCCL pass their data through it."
    )
    # Docker's default of 64 MiB holds less than one batch of images. With no GPU, this is hardly where a job will run.
    is_hopeless = room <= 64 * _MIB and survey.gpus
    return _SHARED.failed(seen, summary, _ENLARGE, "/dev/shm", "likely", warns=not is_hopeless)


def disk(survey: Survey) -> Iterator[Result]:
    spaces = _writable_spaces(survey) if survey.root.live else {}
    low = {path: free for path, free in spaces.items() if free < _GIB}
    if not spaces:
        yield _DISK.skipped("no writable folder reports its size" if survey.root.live else FROM_A_COPY.silence)
    elif not low:
        yield _DISK.passed(listed(f"{limit_text(free)} free in {path}" for path, free in spaces.items()))
    for path, free in low.items():
        summary = f"The disk that holds {path} has only {limit_text(free)} free."
        yield _DISK.failed(
            f"{limit_text(free)} free in {path}", summary, _CLEAR, path, "likely", warns=free >= 16 * _MIB
        )


def _writable_spaces(survey: Survey) -> dict[str, int]:
    """Free bytes where a job writes by default, once for each file system."""
    found: dict[int, tuple[str, int]] = {}
    for path in (".", survey.environment.get("TMPDIR") or "/tmp", survey.environment.get("HOME") or "."):
        space = system.space(path) if os.access(path, os.W_OK) else None
        if space and space.free is not None:
            found.setdefault(os.stat(path).st_dev, ("the working folder" if path == "." else path, space.free))
    return dict(found.values())


def locked_memory(survey: Survey) -> Result:
    limits = system.limit(survey.root, "locked memory")
    if limits is None:
        return _LOCKED.skipped("/proc/self/limits can't be read")
    soft, hard = limits
    seen = limit_text(soft)
    ports = [port for port in survey.ports if port.active or port.link_layer == "InfiniBand"]
    if soft >= _GIB:  # some distributions set an eighth of the memory, which is plenty
        return _LOCKED.passed(seen)
    if not ports or survey.rdma_hidden:
        return _LOCKED.passed(f"{seen}, which is enough without RDMA")
    if system.may_lock_any_amount(survey.root):
        return _LOCKED.passed(f"{seen}, but CAP_IPC_LOCK exempts this process; run doctor as the job's user")
    summary = f"Locked memory is limited to {seen}, too little for RDMA on {listed(port.device for port in ports)}."
    raised = f"Run ulimit -l {'unlimited' if hard > 1 << 62 else int(hard) >> 10} before the job."
    fix = Fix(raised, _UNLOCK.docker, _UNLOCK.slurm) if hard >= _GIB else _UNLOCK
    return _LOCKED.failed(seen, summary, fix, "/proc/self/limits")
