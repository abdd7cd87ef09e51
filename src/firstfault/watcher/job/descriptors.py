"""Small operations on file descriptors."""

import fcntl
import os
import select
import stat
import sys
import termios
from collections.abc import Iterable
from contextlib import suppress


def plug_standard_descriptors() -> None:
    """Keep our files off 0, 1 and 2 where those are closed. The job does not inherit the plugs."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)


def close_all_but(kept: Iterable[int]) -> None:
    for descriptor in _opened().difference(kept):
        os.closerange(descriptor, descriptor + 1)  # It ignores one that is closed.


def close_inherited_channels() -> None:
    """Once the job has them, so that a peer sees it close a pipe or a socket. Closing a file could drop a lock."""
    for descriptor in _opened() - {0, 1, 2}:
        with suppress(OSError):
            mode = os.fstat(descriptor).st_mode
            if os.get_inheritable(descriptor) and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)):
                os.close(descriptor)


def _opened() -> set[int]:
    return set(map(int, os.listdir("/proc/self/fd")) if os.path.isdir("/proc/self/fd") else range(65536))


def unread(descriptor: int) -> int:
    """How many bytes wait in a pipe, asked of either end."""
    return int.from_bytes(fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4)), sys.byteorder)


def events(descriptor: int, wanted: int, timeout_ms: int | None) -> int:
    """Which of `wanted` are ready, with any error or hang-up. Unlike `select`, it takes descriptors above 1023."""
    poller = select.poll()
    poller.register(descriptor, wanted)
    return sum(ready for _, ready in poller.poll(timeout_ms))


def write_all(descriptor: int, data: bytes) -> None:
    """Write everything, even where another process has made the shared descriptor non-blocking."""
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            events(descriptor, select.POLLOUT, None)
