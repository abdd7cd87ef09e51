"""Reads the job's output back from the regular file that it writes to by itself."""

import fcntl
import os
import threading
import time
from contextlib import suppress

from firstfault.watcher.job.capture import Capture
from firstfault.watcher.job.descriptors import write_all

_INTERVAL = 0.5
_READ_BYTES = 1 << 18
_BACKLOG_BYTES = 512 << 20
"""Past this, older output is skipped unread, so that the end of a job never waits long for us."""


class Follower:
    def __init__(self, sink: int, capture: Capture) -> None:
        self.sink, self.capture = sink, capture
        self.source = os.open(f"/proc/self/fd/{sink}", os.O_RDONLY)
        self.ended = False
        appends = fcntl.fcntl(sink, fcntl.F_GETFL) & os.O_APPEND
        self._position = os.fstat(sink).st_size if appends else os.lseek(sink, 0, os.SEEK_CUR)
        self._lock = threading.Lock()

    @property
    def mid_line(self) -> bool:
        with suppress(OSError):
            size = os.fstat(self.source).st_size
            return size > 0 and os.pread(self.source, 1, size - 1) != b"\n"
        return True

    def run(self) -> None:
        while not self.ended:
            time.sleep(_INTERVAL)
            self.flush()

    def flush(self) -> None:
        with self._lock, suppress(OSError):
            self._catch_up()

    def finish(self) -> bool:
        self.flush()
        self.ended = True
        return True

    def say(self, text: bytes) -> None:
        with self._lock, suppress(OSError):
            self._catch_up()
            text = b"\n" * self.mid_line + text
            write_all(self.sink, text)
            # The job may have written meanwhile, so our text is found by its content and not by its offset.
            written = os.pread(self.source, max(0, os.fstat(self.source).st_size - self._position), self._position)
            self._position += len(written)
            self.capture.add(written.replace(text, b"", 1))

    def _catch_up(self) -> None:
        size = os.fstat(self.source).st_size
        if size < self._position:  # Truncated, as by log rotation.
            self._position = 0
        if size - self._position > _BACKLOG_BYTES:
            self.capture.skip(size - _BACKLOG_BYTES - self._position)
            self._position = size - _BACKLOG_BYTES
        while self._position < size and (data := os.pread(self.source, _READ_BYTES, self._position)):
            self._position += len(data)
            self.capture.add(data)
