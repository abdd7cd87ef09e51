"""Decides how each of the job's two output streams is watched."""

import fcntl
import os
import socket
import stat
import termios
from contextlib import suppress
from pathlib import Path

from firstfault.core.values import value_type
from firstfault.watcher.job.capture import Capture
from firstfault.watcher.job.descriptors import events
from firstfault.watcher.job.follower import Follower
from firstfault.watcher.job.processes import has_other_writers
from firstfault.watcher.job.pump import Pump
from firstfault.watcher.job.terminal import StandIn

LOG_NAMES = {1: "stdout.log", 2: "stderr.log"}


class Spare:
    """A second copy of a pump's source, which keeps it open should the relay die.

    It rests in a socket's queue, not in a process, so either of the two can take it and thereby close it for both.
    """

    def __init__(self, descriptor: int) -> None:
        sender, self.shelf = socket.socketpair()
        with sender:
            socket.send_fds(sender, [b"."], [descriptor])

    def take(self) -> int | None:
        with self.shelf, suppress(OSError):
            return next(iter(socket.recv_fds(self.shelf, 1, 1)[1]), None)
        return None


@value_type
class Stream:
    targets: tuple[int, ...]
    """1, 2, or both where they lead to one place and their order must be kept."""
    carrier: Pump | Follower
    replacement: int | None = None
    """What the job writes to instead of the targets."""
    spare: Spare | None = None


def open_streams(output_dir: Path | None) -> tuple[list[Stream], str | None]:
    """The streams to watch, and why one can't be. A stream that is not listed reaches the job untouched."""
    streams, problem = [], None
    for targets in _group_targets():
        try:
            streams.append(_open(targets, Capture(output_dir / LOG_NAMES[targets[0]] if output_dir else None)))
        except (OSError, termios.error) as error:
            problem = f"could not watch the job's output: {error.args[-1]}"
    return streams, problem


def is_inherited(descriptor: int) -> bool:
    """False when the caller had closed it, even if a file of ours has taken its number since."""
    try:
        return os.get_inheritable(descriptor)
    except OSError:
        return False


def _group_targets() -> list[tuple[int, ...]]:
    targets = tuple(target for target in LOG_NAMES if _is_watchable(target))
    if len(targets) == 2 and os.path.sameopenfile(*targets) and not _is_null(1):
        return [targets]
    return [(target,) for target in targets]


def _is_watchable(descriptor: int) -> bool:
    """Where a write would fail, or goes to an unusual device, the job must meet the real thing."""
    if not is_inherited(descriptor) or fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
        return False
    if stat.S_IFMT(os.fstat(descriptor).st_mode) in (stat.S_IFCHR, stat.S_IFBLK) and not os.isatty(descriptor):
        return _is_null(descriptor)
    return not events(descriptor, 0, 0)


def _is_null(descriptor: int) -> bool:
    status = os.fstat(descriptor)
    return stat.S_ISCHR(status.st_mode) and status.st_rdev == os.makedev(1, 3)


def _open(targets: tuple[int, ...], capture: Capture) -> Stream:
    sink = targets[-1]
    # Reading back a file that others write to would pass off their output as the job's.
    if stat.S_ISREG(os.fstat(sink).st_mode) and not has_other_writers(sink, os.getpid()):
        with suppress(OSError):
            return Stream(targets, Follower(sink, capture))
    terminal = StandIn(sink) if os.isatty(sink) else None
    source, replacement = (terminal.master, terminal.slave) if terminal else os.pipe()
    return Stream(targets, Pump(source, sink, capture, terminal), replacement, Spare(source))
