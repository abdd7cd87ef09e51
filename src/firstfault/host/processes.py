"""What /proc says of the job's processes. A process may vanish at any moment: every answer may be empty.

Every run needs this, and psutil is slow to import. It also lacks start ticks and a zombie's status.
"""

from __future__ import annotations

import os
import time
from typing import NamedTuple

from firstfault.core.values import value_type


class Mapping(NamedTuple):
    """One line of /proc/PID/maps."""

    start: int
    end: int
    permissions: str
    path: str


class Stat(NamedTuple):
    """From /proc/PID/stat."""

    state: str
    parent: int
    flags: int
    threads: int
    start_ticks: int
    resident_pages: int
    arguments_start: int = 0
    arguments_end: int = 0
    wait_status: int | None = None

    @property
    def resident(self) -> int:
        """In bytes."""
        return self.resident_pages * os.sysconf("SC_PAGE_SIZE")


def stat_of(pid: int) -> Stat | None:
    """None once the process is gone."""
    fields = read(pid, "stat").rpartition(b")")[2].split()  # Its name may hold spaces and brackets.
    numbers = (int(fields[at]) for at in (1, 6, 17, 19, 21, 45, 46, 49) if at < len(fields))
    return Stat(fields[0].decode(), *numbers) if len(fields) > 21 else None


def read(pid: int, name: str) -> bytes:
    """One of the process's files."""
    try:
        with open(f"/proc/{pid}/{name}", "rb") as file:
            return file.read()
    except OSError:
        return b""


def all_pids() -> list[int]:
    try:
        return [int(name) for name in os.listdir("/proc") if name.isdecimal()]
    except OSError:
        return []


@value_type
class Process:
    """A process, told apart from a later one with the same id by when it started."""

    pid: int
    start_ticks: int

    @classmethod
    def find(cls, pid: int) -> Process:
        """The process that has this id now."""
        return cls(pid, _start_ticks(pid) or 0)

    def is_alive(self) -> bool:
        """False once all its threads have ended."""
        return _start_ticks(self.pid) == self.start_ticks

    def started(self) -> float:
        """Seconds since the epoch."""
        return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + self.start_ticks / os.sysconf("SC_CLK_TCK")

    def command(self) -> list[str]:
        """Its arguments."""
        return read(self.pid, "cmdline").decode(errors="replace").rstrip("\0").split("\0")

    def environment(self) -> dict[str, str]:
        """As it was when the program started."""
        pairs = (os.fsdecode(entry).partition("=") for entry in read(self.pid, "environ").split(b"\0"))
        return {name: value for name, _, value in pairs}

    def link(self, name: str) -> str:
        """Where `exe` or `cwd` points."""
        try:
            return os.readlink(f"/proc/{self.pid}/{name}")
        except OSError:
            return ""

    def mappings(self) -> list[Mapping]:
        """Its address space."""
        found = []
        for line in read(self.pid, "maps").decode(errors="replace").splitlines():
            span, permissions, _, _, _, *path = line.split(maxsplit=5)
            start, end = span.split("-")
            found.append(Mapping(int(start, 16), int(end, 16), permissions, "".join(path)))
        return found


def descendants(pid: int) -> list[Process]:
    """A process and all that descend from it."""
    children: dict[int, list[int]] = {}
    for each in all_pids():
        if stat := stat_of(each):
            children.setdefault(stat.parent, []).append(each)
    family = [pid]
    for member in family:
        family += children.pop(member, [])
    return [Process.find(member) for member in family]


def _start_ticks(pid: int) -> int | None:
    stat = stat_of(pid)
    return None if stat is None or (stat.state in "ZX" and stat.threads <= 1) else stat.start_ticks


def driver_path(process: Process) -> str | None:
    """The driver that a process has loaded."""
    return next(
        (each.path for each in process.mappings() if os.path.basename(each.path).startswith("libcuda.so")), None
    )
