"""The supervisor's end of the relay."""

import marshal
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from firstfault.watcher.job.capture import Capture
from firstfault.watcher.job.descriptors import write_all
from firstfault.watcher.job.pump import Pump
from firstfault.watcher.job.relay import become_relay
from firstfault.watcher.job.streams import is_inherited, open_streams

_PATIENCE = 2.0
"""Seconds to wait for a reader that has stalled, where the job's output is not at stake."""
_DISK_PATIENCE = 10.0
_POLL = 0.1

GiveUp = Callable[[], bool]


def _after(seconds: float) -> GiveUp:
    deadline = time.monotonic() + seconds
    return lambda: time.monotonic() > deadline


class Link:
    """Every method but `finish` and `reap` is thread-safe, and all of them work when the relay is gone."""

    def __init__(self, command: Sequence[str], output_dir: Path | None) -> None:
        self.pid: int | None = None
        self._streams, self.lasting_problem = open_streams(output_dir)
        self.saving_problem: str | None = None
        self._control: socket.socket | None = None
        self._rescued: list[Pump] = []
        self._mid_line = False
        self._saying = threading.Lock()
        self._has_stderr = is_inherited(2)
        try:
            self._fork(command)
        except OSError as error:
            self.lasting_problem = f"could not start the process that keeps the job's output: {error.strerror}"
        for stream in self._streams:
            os.close(stream.carrier.source)

    def replacements(self) -> dict[int, int]:
        """What the job gets in place of descriptors 1 and 2."""
        streams = self._streams if self.pid else []
        return {target: s.replacement for s in streams for target in s.targets if s.replacement is not None}

    def close_replacements(self) -> None:
        for stream in self._streams:
            if stream.replacement is not None:
                os.close(stream.replacement)

    def sent_to_group(self, number: int, since: float) -> bool | None:
        """Whether the relay has received this signal too; None when it can't say."""
        answer: bool | None = self._ask(("sent_to_group", number, since), _after(_PATIENCE))
        return answer

    def flush(self) -> None:
        self._ask(("flush",), _after(_PATIENCE))

    def save(self, *, last: bool = False) -> None:
        if (problem := self._ask(("save", last), _after(_DISK_PATIENCE))) is not None:
            self.saving_problem = problem or None

    def say(self, text: bytes) -> None:
        with self._saying:
            # When the reader has stalled, the relay keeps the text and delivers it in its turn.
            if self._ask(("say", text), _after(_PATIENCE), late=True) or not self._has_stderr:
                return
            if pump := next((pump for pump in self._rescued if pump.sink == 2), None):
                pump.say(text)
                return
            with suppress(OSError):
                write_all(2, b"\n" * self._mid_line + text)
            self._mid_line = False

    def reap(self) -> None:
        """If the relay has died, carry the output from this process instead."""
        with suppress(ChildProcessError):
            if self.pid is None or os.waitpid(self.pid, os.WNOHANG)[0] == 0:
                return
        self.pid, self._mid_line = None, True
        self.lasting_problem = "the process that keeps the job's output was killed, so the later output was not kept"
        for stream in self._streams:
            if stream.spare and isinstance(stream.carrier, Pump) and (source := stream.spare.take()) is not None:
                pump = stream.carrier.moved_to(source, Capture(None))
                threading.Thread(target=pump.run, name="firstfault-relay", daemon=True).start()
                self._rescued.append(pump)

    def finish(self, give_up: GiveUp) -> None:
        """Wait until the output so far is relayed and saved. The relay stays only while something still writes."""
        self.reap()
        answer = self._ask(("finish",), give_up)
        self.save(last=True)
        self.reap()
        for pump in self._rescued:
            pump.flush()
        for stream in self._streams:
            if stream.spare:
                stream.spare.shelf.close()
        if answer and answer[0] and self._saying.acquire(timeout=_PATIENCE):
            try:
                self._mid_line = (self._ask(("finish",), give_up) or answer)[1]
                self._dismiss()
            finally:
                self._saying.release()

    def _dismiss(self) -> None:
        """End an idle relay and reap it: in a container there may be nobody else to."""
        if self.pid:
            os.kill(self.pid, signal.SIGKILL)
            with suppress(ChildProcessError):
                os.waitpid(self.pid, 0)
        self.pid = None

    def _fork(self, command: Sequence[str]) -> None:
        self._control, theirs = socket.socketpair()
        with theirs:
            pid = os.fork()
            if pid == 0:
                become_relay(theirs, self._streams, command)
        self.pid = pid

    def _ask(self, request: tuple[Any, ...], give_up: GiveUp, late: object = None) -> Any:
        """The relay's answer; None when it is gone, and `late` when it is too slow."""
        if self.pid is None or self._control is None:
            return None
        with suppress(OSError, EOFError):
            ours, theirs = socket.socketpair()
            with ours:
                with theirs:
                    socket.send_fds(self._control, [b"."], [theirs.fileno()])
                ours.sendall(marshal.dumps(request), socket.MSG_NOSIGNAL)
                ours.shutdown(socket.SHUT_WR)
                ours.settimeout(_POLL)
                while True:
                    with suppress(TimeoutError):
                        return marshal.loads(ours.recv(1 << 16))
                    if give_up():
                        return late
        return None
