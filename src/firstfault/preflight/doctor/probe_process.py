"""Runs a probe in a child process that can crash or hang without taking the command with it."""

import json
import logging
import os
import queue
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO

from firstfault.core.errors import FirstfaultError
from firstfault.host.inherited import original_environment
from firstfault.preflight.doctor.probes import protocol
from firstfault.preflight.doctor.probes.facts import Facts

_logger = logging.getLogger(__name__)

_PROGRAM = os.path.join(os.path.dirname(protocol.__file__), "__main__.py")
_LONGEST_LINE = 64 << 20


def find_python(named: str | None) -> str:
    """The job's interpreter. Links are left alone: a virtual environment's Python is one."""
    if named is None:
        return shutil.which("python") or shutil.which("python3") or sys.executable
    found = shutil.which(os.path.join(named, "bin", "python") if os.path.isdir(named) else named)
    if not found:
        raise FirstfaultError(f"--python {named}: no such program")
    return os.path.abspath(found)


@dataclass(frozen=True)
class Transcript:
    """All that a probe said, by topic, and how it ended."""

    topics: dict[str, Facts] = field(default_factory=dict)
    silence: str = "the probe did not run"
    """Why a topic has no answer, for those that have none."""
    crash: str | None = None
    timed_out: bool = False

    def answer(self, topic: str) -> Facts:
        """Empty if there is none."""
        facts = self.topics.get(topic, {})
        return {} if facts.get("running") else facts

    def crashed_in(self, topic: str) -> str | None:
        """The signal that ended the probe, if this topic was under way."""
        return self.crash if self.topics.get(topic, {}).get("running") else None


class Child:
    def __init__(self, python: str, probe: str, seconds: float) -> None:
        """`seconds` is when the probe ends itself, should we be killed first. 0 is never."""
        self._messages: queue.SimpleQueue[Facts | None] = queue.SimpleQueue()
        self._noise = ""
        """The last line that it printed besides its messages."""
        self._topics: dict[str, Facts] = {}
        self.ended = False
        inherited = os.environ if python == sys.executable else original_environment()
        try:
            self._process = subprocess.Popen(
                [python, "-B", _PROGRAM, probe, str(int(seconds) + 2 if seconds else 0)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env={**inherited, "CUDA_CACHE_DISABLE": "1"},  # leave no files behind
                start_new_session=True,
            )
        except OSError as error:
            raise FirstfaultError(f"cannot run {python}: {error.strerror}") from None
        threading.Thread(target=self._read, args=(self._process.stdout,), daemon=True).start()

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            lines = (data.decode(errors="replace").strip() for data in iter(lambda: pipe.readline(_LONGEST_LINE), b""))
            for line in filter(None, lines):
                _logger.debug("probe %d: %.2000s", self._process.pid, line.removeprefix(protocol.MARK))
                if line.startswith(protocol.MARK):
                    with suppress(ValueError):
                        self._messages.put(json.loads(line.removeprefix(protocol.MARK)))
                else:
                    self._noise = line[:300]
        self._messages.put(None)

    def send(self, message: object) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):  # it has died, which the next `receive` shows
            self._process.stdin.write(json.dumps(message).encode() + b"\n")
            self._process.stdin.flush()

    def receive(self, deadline: float) -> Facts | None:
        """The next message, or None once the probe has ended or `time.monotonic()` has passed the deadline."""
        if self.ended:
            return None
        try:
            message = self._messages.get(timeout=max(0.0, deadline - time.monotonic()))
        except queue.Empty:
            return None
        self.ended = message is None or message["topic"] == "finished"
        if message:
            self._topics[message["topic"]] = message
        return message

    def transcript(self, deadline: float, limit: float) -> Transcript:
        """Listens until the probe ends or the deadline comes, and then stops it."""
        while self.receive(deadline):
            pass
        if not self.ended:
            self.close()
            return Transcript(self._topics, f"no answer within {limit:g} s; --timeout allows more", timed_out=True)
        if "finished" in self._topics:
            return Transcript(self._topics, "an earlier step failed")
        how = self.last_words()
        code = self._process.returncode or 0
        crash = signal.strsignal(-code) if code < 0 and -code != signal.SIGKILL else None
        return Transcript(self._topics, f"the probe {how}", crash)

    def last_words(self) -> str:
        """How a probe that has closed its output ended."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        code = self._process.returncode or 0
        how = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
        return f"{how}: {self._noise}" if self._noise else how

    def close(self) -> None:
        if self._process.returncode is None:  # so the id is still ours
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
            with suppress(subprocess.TimeoutExpired):  # a process stuck in a broken driver can't be killed
                self._process.wait(0.15)
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()
