"""The watcher's end of the reader: starts it, asks it, and ends it when it is stuck."""

import contextlib
import json
import mmap
import os
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from firstfault.device import reader
from firstfault.device.memory import CHUNK, Unreadable

_START = "import sys; sys.path.append(sys.argv.pop(1)); import firstfault.device.reader as r; r.main()"
_EXIT_SECONDS = 2.0


class ReaderProcess:
    """Started by the first request. Once it has failed or been closed, every request says so at once."""

    def __init__(self, driver: str, gpus: Sequence[str], environment: Mapping[str, str]) -> None:
        self._driver = driver
        self._environment = {**environment, "CUDA_VISIBLE_DEVICES": ",".join(gpus)}
        self._environment.pop("FIRSTFAULT_WATCHER", None)
        self._running: tuple[socket.socket, mmap.mmap] | None = None
        self._cleanup = contextlib.ExitStack()
        self._failure: str | None = None

    def close(self, reason: str = "the job is no longer held") -> None:
        """End the process, and with it its claim on the job's memory."""
        self._failure = self._failure or reason
        self._cleanup.close()

    def ask(self, request: Sequence[int | str], seconds: float, *descriptors: int) -> mmap.mmap:
        """Returns the window, which holds up to `CHUNK` bytes. Raises `Unreadable`."""
        if not self._failure:
            try:
                channel, window = self._running = self._running or self._start()
                channel.settimeout(seconds)
                socket.send_fds(channel, [json.dumps(request).encode()], descriptors, socket.MSG_NOSIGNAL)
                reply = channel.recv(reader.MESSAGE_LIMIT)
            except TimeoutError:
                self.close(f"the driver gave no answer in {seconds:.0f} seconds")
            except OSError as error:
                self.close(f"the reader failed ({error.strerror})")
            else:
                if reply == reader.DONE:
                    return window
                if reply:
                    raise Unreadable(reply.decode())
                self.close("the reader crashed")
        raise Unreadable(self._failure)

    def _start(self) -> tuple[socket.socket, mmap.mmap]:
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._cleanup.enter_context(ours)
        with theirs, open(os.memfd_create("firstfault-window"), "r+b") as shared:
            shared.truncate(CHUNK)
            window = self._cleanup.enter_context(mmap.mmap(shared.fileno(), CHUNK))
            passed = (theirs.fileno(), shared.fileno())
            root = str(Path(__file__).parents[2])
            process = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _START, root, self._driver, *map(str, passed)],
                env=self._environment,
                pass_fds=passed,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
        self._cleanup.callback(_end, process, ours)
        return ours, window


def _end(process: subprocess.Popen[bytes], channel: socket.socket) -> None:
    """It is killed only if it doesn't leave the driver by itself. Inside a wedged one, even SIGKILL has to wait."""
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        channel.shutdown(socket.SHUT_RDWR)
        process.wait(_EXIT_SECONDS)
    process.kill()
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_EXIT_SECONDS)
