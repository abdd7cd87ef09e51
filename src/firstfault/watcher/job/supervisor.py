"""A running job."""

import os
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path

from firstfault.host.inherited import restore_signals_that_python_ignores
from firstfault.watcher.job.descriptors import close_inherited_channels, plug_standard_descriptors
from firstfault.watcher.job.ending import Ending
from firstfault.watcher.job.group_signals import CATCHABLE
from firstfault.watcher.job.link import Link
from firstfault.watcher.job.spawn import StartError, spawn
from firstfault.watcher.job.streams import LOG_NAMES
from firstfault.watcher.job.waiting import Waiter


class Job:
    """A command that runs as it would bare, while its output is kept.

    From its start on, every signal is blocked in this process and taken by `wait`. Threads and subprocesses started
    meanwhile inherit that mask: they are out of the way of the job's signals, and only SIGKILL ends them.
    """

    def __init__(self, command: Sequence[str], env: Mapping[str, str], *, output_dir: Path | None) -> None:
        """Start `command`. Do that on the main thread before any other exists, a native library's included.

        A command that can't be run gets one line on stderr, and `wait` then gives 126 or 127 as a shell does.
        """
        self.pid = 0
        """The job's first process; 0 when the command could not be started."""
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, CATCHABLE)
        self._on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If ignored, the job's status would be lost.
        plug_standard_descriptors()
        self._link, self._output_dir = Link(command, output_dir), output_dir
        try:
            self.pid = spawn(command, env, self._link.replacements(), self._restore_signals)
            close_inherited_channels()
            self._outcome: Waiter | Ending = Waiter(self.pid, self._link)
        except StartError as error:
            self.say(f"firstfault: {error}")
            self._outcome = Ending(code=error.code)
        finally:
            self._link.close_replacements()
        if not self.pid:
            self._link.finish(lambda: False)

    def wait(self) -> Ending:
        """Forward signals until the job's first process has ended and its output so far is relayed. Main thread only.

        Afterwards Ctrl-C raises `KeyboardInterrupt` again. Other signals stay blocked, so a scheduler's SIGTERM
        can't cut the report short or change the exit status.
        """
        if isinstance(self._outcome, Waiter):
            self._outcome = self._outcome.wait()
            signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT} - self._mask)
        return self._outcome

    def output_files(self) -> list[Path]:
        """The logs so far, brought up to date. Where stdout and stderr lead to one place, `stdout.log` holds both."""
        if self._output_dir is None:
            return []
        self._link.flush()
        self._link.save()
        return [path for name in LOG_NAMES.values() if os.path.isfile(path := self._output_dir / name)]

    def capture_problem(self) -> str | None:
        """Why the logs are incomplete or impure, as of the last `output_files` or `wait`."""
        problem = self._link.lasting_problem or self._link.saving_problem
        return problem and f"{problem[0].upper()}{problem[1:]}."

    def say(self, text: str) -> None:
        """Write whole lines of ours to stderr, after the job's output so far and outside the logs. Thread-safe."""
        if text:
            self._link.say((text if text.endswith("\n") else text + "\n").encode(errors="backslashreplace"))

    def _restore_signals(self) -> None:
        """In the job, as this process was given them."""
        for number in signal.valid_signals():
            if callable(signal.getsignal(number)):
                signal.signal(number, signal.SIG_DFL)
        restore_signals_that_python_ignores()
        if self._on_child == signal.SIG_IGN:
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)
