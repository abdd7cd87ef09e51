"""The little that supervision needs from /proc."""

import os
from collections.abc import Iterator
from contextlib import suppress

from firstfault.host.processes import Process, all_pids, read, stat_of


def lineage(pid: int) -> Iterator[int]:
    """A process, its parent and so on, as far as they can be seen."""
    while pid > 0:
        yield pid
        pid = stat.parent if (stat := stat_of(pid)) else 0


def target_of(pid: int, descriptor: int | str) -> str:
    """The path behind a descriptor. Unlike `stat`, this can't hang on someone else's dead file server."""
    return Process(pid, 0).link(f"fd/{descriptor}")


def has_other_writers(descriptor: int, supervisor: int) -> bool:
    """Whether this file is also the output of a process that neither started the supervisor nor descends from it."""
    path = target_of(os.getpid(), descriptor)
    writers = {pid for pid in all_pids() if path in (target_of(pid, 1), target_of(pid, 2))} if path else set()
    return any(_is_a_stranger(pid, supervisor) for pid in writers.difference(lineage(supervisor)))


def _is_a_stranger(pid: int, supervisor: int) -> bool:
    """Not so the job's orphans, such as a resource tracker or a server's workers, nor one that has just ended."""
    if any(each == supervisor or _is_its_orphan(each, supervisor) for each in lineage(pid)):
        return False
    return bool(target_of(pid, 1) or target_of(pid, 2))


def _is_its_orphan(pid: int, supervisor: int) -> bool:
    """It names its watcher or, where a process title has overwritten that, is in the job's group without its parent."""
    if b"FIRSTFAULT_WATCHER=firstfault-%d-" % supervisor in read(pid, "environ"):
        return True
    stat, own = stat_of(pid), stat_of(supervisor)
    if stat and own and stat.parent and stat.start_ticks >= own.start_ticks:
        with suppress(OSError):
            return os.getpgid(pid) == os.getpgid(supervisor) != os.getpgid(stat.parent)
    return False


def retitle(name: str, arguments: str) -> None:
    """Change what `ps` shows for this process, and so what `pkill` matches."""
    with suppress(OSError), open("/proc/self/comm", "w") as file:
        file.write(name)
    with suppress(OSError), open("/proc/self/mem", "r+b", buffering=0) as memory:
        start, end = (stat.arguments_start, stat.arguments_end) if (stat := stat_of(os.getpid())) else (0, 0)
        if 0 < start < end:
            memory.seek(start)
            memory.write(os.fsencode(f"{name} {arguments}")[: end - start - 1].ljust(end - start, b"\0"))
