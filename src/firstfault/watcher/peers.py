"""The watchers of one job that share a folder. Of each failure, one of them makes the report for all."""

from __future__ import annotations

import contextlib
import logging
import math
import time
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from firstfault.core.files import start_of
from firstfault.core.run import Run
from firstfault.core.typed import from_json, to_json
from firstfault.core.values import value_type
from firstfault.explanation import case_of
from firstfault.runs import signal_files
from firstfault.runs.attempts import attempts_of
from firstfault.runs.discovery import Found, RunFolder, watchers_in
from firstfault.runs.folder import Folder
from firstfault.sources.source import Case

_logger = logging.getLogger(__name__)

ANSWER_SECONDS = 15.0
"""A watcher's slowest round and its slowest look fit in this."""
_START_SECONDS = 3.0
_READING_SECONDS = 2.0
_VERDICT_SECONDS = 60.0
_REASONS = {"fault": signal_files.FAILURE, "end": signal_files.FAILURE, "hang": signal_files.HANG}


@value_type
class Verdict:
    """What the one that reported tells the others."""

    identity: str
    line: str
    cause: str = ""
    is_warning: bool = False
    spares_job: bool = False
    """Even under `--on-hang kill`."""


class Peers:
    """An episode is `fault`, `hang`, `end`, or the cause of an alert."""

    def __init__(self, folder: Folder, top: Path, run: Run, job: str) -> None:
        self._folder, self._top, self._run, self._job = folder, top, run, job

    @classmethod
    def of(cls, folder: Folder, run: Run) -> Peers | None:
        """None for a watcher that has its job to itself."""
        return cls(folder, folder.top, run, run.job) if folder.chosen and folder.top and run.job else None

    def claim(self, episode: str) -> bool:
        """Whether this watcher is the one to report."""
        path = self._path(episode)
        if self._is_stale(path):
            self.release(episode)
        claimed = signal_files.claim(path)
        _logger.debug("%s watcher reports the %s of job %s", "this" if claimed else "another", episode, self._job)
        return claimed

    def release(self, episode: str) -> None:
        """Let the episode happen again."""
        self._folder.remove(self._path(episode))

    def speak(self, episode: str, report: Callable[[], Verdict | None], *, may_recur: bool) -> Verdict | None:
        """Make the report that was claimed, and tell the others its verdict, or that there was nothing to report."""
        verdict = None
        try:
            verdict = report()
        finally:
            self._folder.write(self._path(episode), to_json(verdict))
        if may_recur and not verdict:
            time.sleep(_READING_SECONDS)  # The others read the answer, and then the episode may come again.
            self.release(episode)
        return verdict

    def verdict(self, episode: str, *, wait: bool) -> Verdict | None:
        """Waiting keeps the launcher from killing the watcher that reports."""
        path = self._path(episode)
        signal_files.wait_until(lambda: start_of(path) and not self._is_stale(path), _VERDICT_SECONDS if wait else 0)
        with contextlib.suppress(ValueError):
            return None if self._is_stale(path) else from_json(Verdict, start_of(path))
        return None

    def others(self) -> list[RunFolder]:
        """The other watchers of this attempt."""
        own = str(self._folder.own)
        attempts = attempts_of([each for each in watchers_in(str(self._top)) if each.run])
        attempt = next((each for each in attempts if any(folder.path == own for folder in each)), [])
        return [each for each in attempt if each.path != own]

    def joined(self, own: Case, episode: str) -> Case:
        """With the evidence of those others."""
        theirs = case_of(Found(self._gather(episode)))
        return replace(
            own,
            runs=[*own.runs, *theirs.runs],
            recordings=[*own.recordings, *theirs.recordings],
            logs=[*own.logs, *theirs.logs],
            folders=[*own.folders, *theirs.folders],
            claimed=[*own.claimed, *theirs.claimed],
            gaps=[*own.gaps, *theirs.gaps],
        )

    def _gather(self, episode: str) -> list[RunFolder]:
        """The others, once each has looked at its processes or is past waiting for."""
        if time.time() - self._run.started < 10 * _START_SECONDS:
            signal_files.wait_until(lambda: len(self.others()) + 1 >= (self._run.tasks or 0), _START_SECONDS)
        requests, reason = signal_files.Requests(self._folder), _REASONS.get(episode, signal_files.STATUS)
        job = None if reason == signal_files.STATUS else self._job
        if not (peers := self.others()):
            return []
        if reason != signal_files.HANG:
            requests.ask(reason, job)
        signal_files.await_answers([each.path for each in peers], requests.asked_at(reason, job), ANSWER_SECONDS)
        return self.others()

    def _path(self, episode: str) -> Path:
        return self._top / f".said-{episode}-{zlib.crc32(self._job.encode(errors='replace')):08x}"

    def _is_stale(self, path: Path) -> bool:
        """An earlier start of the job may have had the same name."""
        changed, started = signal_files.changed_at(path), self._run.started + self._run.clock_offset
        return 0 < changed < (math.floor(started) if changed.is_integer() else started)  # Some keep whole seconds.
