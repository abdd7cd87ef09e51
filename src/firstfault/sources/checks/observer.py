"""Hears the checks of each process, and keeps `checks.ffpart`."""

import os
import threading
import time
from dataclasses import replace

from firstfault.core.frame import frames_in
from firstfault.core.typed import from_json
from firstfault.recording import layout
from firstfault.recording.channel import Call
from firstfault.sources.checks.claims import finding_of, one_line
from firstfault.sources.checks.facts import KIND, VERSION, Caught, Checked
from firstfault.sources.checks.messages import Message, hazard_of, with_launches
from firstfault.sources.launches.source_lines import with_source_lines
from firstfault.sources.observer import LiveJob, Observer

_HEAD_START = 3.0
_MOST = 20
"""Of findings, and of limits."""


class CheckObserver(Observer):
    """The other end of `agent.checks.reporting`."""

    letters = b"V"

    def __init__(self, job: LiveJob) -> None:
        self._job, self._started = job, time.time()
        self._checked = Checked(job.options.check, os.uname().nodename)
        self._covered: set[tuple[str, int]] = set()
        self._limited: set[str] = set()
        self._lock = threading.RLock()
        self._write()

    def hear(self, message: bytes, descriptors: list[int], call: Call) -> None:
        said = from_json(Message, message[1:])
        if said.covered:
            self._covered.add((said.check, call.pid))
        elif said.limit:
            self._limit(said.check, said.limit)
        else:
            self._catch(said, call)

    def save(self) -> None:
        if self._job.watch.run().ended and not self._has_stopped():
            for check, reason in self._unchecked():
                self._limit(check, reason)
        self._write()

    def has_news(self) -> bool:
        return bool(self._has_stopped() or self._checked.limits or self._unchecked())

    def _catch(self, said: Message, call: Call) -> None:
        recording = watched.recording(whole=True) if (watched := self._job.recorded(call.pid)) else None
        caught = Caught(call.pid, time.time(), said.rank, said.nan)
        if recording and said.nan:
            caught = replace(caught, nan=with_launches(said.nan, recording))
        if recording and said.violation:
            caught = replace(caught, hazard=hazard_of(said.violation, recording, said.step))
        caught = with_source_lines(caught, frames_in(caught), f"/proc/{call.pid}/cwd", self._started)
        with self._lock:
            kept = sorted((*self._checked.caught, caught), key=lambda each: not each.stops_job)
            self._checked = replace(self._checked, caught=tuple(kept[:_MOST]))
            self._write()
        if caught.is_second_hand:  # Once this rank ends, its launcher kills the one that has yet to speak.
            time.sleep(_HEAD_START)
        if finding := finding_of(caught, self._checked):
            call.send(one_line(finding).encode(errors="backslashreplace"))
        if caught.stops_job:
            self._job.alarm()

    def _has_stopped(self) -> bool:
        return any(each.stops_job for each in self._checked.caught)

    def _unchecked(self) -> list[tuple[str, str]]:
        """Checks that no process has spoken for, or not every one that launched kernels."""
        working = {each.process.pid for each in self._job.watched() if layout.Header.parse(each.raw_header()).launches}
        found = []
        for check in (each for each in self._checked.checks if each not in self._limited):
            covered = {pid for name, pid in self._covered.copy() if name == check}
            if not covered:
                found.append((check, "It covers only PyTorch's tensors, and the job made none that it could check."))
            elif working - covered:
                found.append((check, f"Process {min(working - covered)} used the GPU without PyTorch."))
        return found

    def _limit(self, check: str, reason: str) -> None:
        sentence = f"--check {check} did not cover the whole job. {reason}"
        with self._lock:
            self._limited.add(check)
            if sentence in self._checked.limits or len(self._checked.limits) >= _MOST:
                return
            self._checked = replace(self._checked, limits=(*self._checked.limits, sentence))
            self._write()
        self._job.say(f"firstfault: {sentence}")

    def _write(self) -> None:
        with self._lock:
            self._job.save(KIND, VERSION, self._checked)
