"""Runs a function in a forked child. A stuck collective can't be cancelled, but its process can be killed."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Callable
from multiprocessing import Pipe

from .facts import Facts
from .protocol import failure, tie_to_parent


class Fork:
    """The child stays alive after it has answered, so its peers keep their connections until `close`."""

    def __init__(self, work: Callable[[], Facts], seconds: float, output: int = 2) -> None:
        self._pipe, writer = Pipe(duplex=False)
        self._pid = os.fork()
        if self._pid == 0:
            try:
                tie_to_parent(int(seconds) + 10)
                os.dup2(output, 1)
                os.dup2(output, 2)
                try:
                    writer.send(work())
                except Exception as error:  # noqa: BLE001 - The parent logs it.
                    writer.send(failure(error))
                while True:
                    signal.pause()
            finally:
                os._exit(1)
        writer.close()

    def answer(self, seconds: float) -> Facts | None:
        """None if there is none yet."""
        try:
            return self._pipe.recv() if self._pipe.poll(seconds) else None
        except (EOFError, OSError):
            status, self._pid = os.waitpid(self._pid, 0)[1], 0
        how = signal.strsignal(os.WTERMSIG(status)) if os.WIFSIGNALED(status) else f"code {os.WEXITSTATUS(status)}"
        return {"error": f"its process ended ({how})"}

    def close(self) -> None:
        self._pipe.close()
        if self._pid:
            os.kill(self._pid, signal.SIGKILL)
            deadline = time.monotonic() + 3  # a process stuck in a broken driver never ends
            while os.waitpid(self._pid, os.WNOHANG)[0] == 0 and time.monotonic() < deadline:
                time.sleep(0.005)
