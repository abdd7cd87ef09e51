"""Copies the job's output from a pipe or a stand-in terminal to where it was meant to go."""

from __future__ import annotations

import errno
import os
import select
import signal
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from firstfault.watcher.job.capture import Capture
from firstfault.watcher.job.descriptors import unread, write_all
from firstfault.watcher.job.terminal import StandIn

_READ_BYTES = 1 << 16
_TERMINAL_BUFFER_BYTES = 1 << 17
"""More than the kernel holds for a pseudo-terminal, which can't be asked."""
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Pump:
    def __init__(self, source: int, sink: int, capture: Capture, terminal: StandIn | None = None) -> None:
        self.source, self.sink, self.capture = source, sink, capture
        self.mid_line = False
        self.ended = False
        self._terminal = terminal
        self._sink_is_pipe = stat.S_ISFIFO(os.fstat(sink).st_mode)
        self._next, self._busy = threading.Lock(), threading.Lock()
        self._closed = False
        os.set_blocking(source, False)

    def moved_to(self, source: int, capture: Capture) -> Pump:
        """A pump like this one on another descriptor of the same source."""
        if self._terminal:
            self._terminal.master = source
        pump = Pump(source, self.sink, capture, self._terminal)
        pump.mid_line = True  # Unknown, and a blank line is the lesser evil.
        return pump

    def run(self) -> None:
        """Copy until every writer has gone, or the reader has. The job then gets the SIGPIPE that it would get bare."""
        poller = select.poll()
        poller.register(self.source, select.POLLIN)
        poller.register(self.sink, 0)
        while not self.ended:
            reader_left = any(descriptor == self.sink for descriptor, _ in poller.poll())
            with self._turn():
                self._move()
                self.ended |= reader_left
        with self._turn():
            self._closed = True
            os.close(self.source)

    def flush(self) -> None:
        """Pass on what has been written so far. A writer that never pauses can't prolong this."""
        with self._turn():
            self._flush()

    def finish(self) -> bool:
        """Flush, and say whether nothing more can come."""
        self.flush()
        return self.ended

    def say(self, text: bytes) -> None:
        with self._turn():
            self._flush()
            self._write(b"\n" * self.mid_line + text)

    def refresh_terminal(self) -> None:
        """Catch up with the real terminal after a resize or a return to the foreground."""
        with self._turn():
            if self._terminal is None or self._closed:
                return
            self._terminal.mirror_modes()
            if self._terminal.copy_size():
                # The job may have answered the terminal's own signal before the stand-in had the new size.
                os.killpg(0, signal.SIGWINCH)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """A lock that the busy copying thread can't take twice while another thread waits."""
        with self._next:
            self._busy.acquire()
        try:
            yield
        finally:
            self._busy.release()

    def _flush(self) -> None:
        if self.ended:
            return
        budget = _TERMINAL_BUFFER_BYTES if self._terminal else unread(self.source)
        while budget >= 0 and not self.ended and (moved := self._move()):
            budget -= moved

    def _move(self) -> int:
        try:
            packet = os.read(self.source, _READ_BYTES)
        except BlockingIOError:
            return 0
        except OSError:  # A master reads EIO once its last slave is closed.
            packet = b""
        if not packet:
            self.ended = True
        elif data := self._terminal.unwrap(packet) if self._terminal else packet:
            self.capture.add(data)
            self._write(data)
        return len(packet)

    def _write(self, data: bytes) -> None:
        self.mid_line = not data.endswith(b"\n")
        try:
            for piece in _whole_lines(data) if self._sink_is_pipe else (data,):
                write_all(self.sink, piece)
        except OSError as error:
            # A full disk would not have killed the bare job with SIGPIPE, and may have room again later.
            self.ended |= error.errno not in _DISK_ERRORS


def _whole_lines(data: bytes) -> Iterator[bytes]:
    """Pieces short enough to be written atomically, if the lines allow it, so that other ranks can't tear them."""
    start = 0
    while start < len(data):
        end = data.rfind(b"\n", start, start + select.PIPE_BUF) + 1 or data.find(b"\n", start) + 1 or len(data)
        yield data[start:end]
        start = end
