"""Samples the ranks while they train, and keeps `stragglers.ffpart`."""

from __future__ import annotations

import logging
import os
import threading
import time
from collections.abc import Collection
from random import uniform
from typing import TYPE_CHECKING

from firstfault.core.log import logged
from firstfault.runs import part_file
from firstfault.sources.health.source import HealthObserver
from firstfault.sources.observer import LiveJob, Observer
from firstfault.sources.ranks.observer import RankObserver
from firstfault.sources.ranks.tracked_process import Tracked
from firstfault.sources.steps.observer import StepObserver
from firstfault.sources.stragglers.facts import KIND, VERSION, Timings

if TYPE_CHECKING:
    from firstfault.sources.steps.facts import Training
    from firstfault.sources.stragglers.sampler import Sampler

_logger = logging.getLogger(__name__)

_CAUSE = "straggler"
_SAVE_SECONDS = 10.0
_COMPARING_SHARE = 0.005
_QUICKEST, _SLOWEST = 0.04, 0.25
"""Seconds between samples: a thousandth of the time that they have been taken for, within these."""


class StragglerObserver(Observer):
    """Does nothing until several ranks train."""

    def __init__(self, job: LiveJob) -> None:
        self._job, self._ranks, self._steps = job, job.observer(RankObserver), job.observer(StepObserver)
        self._samplers: dict[int, Sampler] = {}
        self._thread: threading.Thread | None = None
        self._saved_at = self._compare_at = 0.0
        self._told = False

    def round(self) -> None:
        trainings = {each.pid: each for each in self._steps.living() if each.pace and not each.notes.uncounted}
        ranks = {e.process.pid: e for e in self._ranks.living() if e.facts.joined and (e.facts.world or 0) > 1}
        if not (pids := trainings.keys() & ranks.keys()):
            return  # What the ranks that have ended showed is kept.
        self._samplers = {pid: self._samplers.get(pid) or self._start(ranks[pid], trainings[pid]) for pid in pids}
        if not self._thread or not self._thread.is_alive():
            self._thread = threading.Thread(target=self._keep_sampling, daemon=True)
            self._thread.start()
        added = [each.advance(trainings[pid], self._throttling(each.gpu)) for pid, each in self._samplers.items()]
        if any(added) and not self._told and (self.has_news() or self._is_slow_elsewhere(ranks.values())):
            self._told = True
            self._job.watch.alert(_CAUSE)
        if any(added) and time.monotonic() - self._saved_at >= _SAVE_SECONDS:
            self.save()

    def when_asked(self) -> None:
        self.save()

    def save(self) -> None:
        if self._samplers:
            self._saved_at = time.monotonic()
            self._job.save(KIND, VERSION, self._timings())

    def has_news(self) -> bool:
        return bool(self._samplers) and self._has_straggler()

    def _is_slow_elsewhere(self, ranks: Collection[Tracked]) -> bool:
        """Rank 0's watcher compares all nodes, for a small share of its time."""
        began = time.monotonic()
        if began < self._compare_at or not any(e.facts.rank == 0 and e.facts.world != len(ranks) for e in ranks):
            return False
        found = self._has_straggler(*part_file.load(self._job.watch.other_folders(), KIND, VERSION, Timings, []))
        self._compare_at = began + max(_SAVE_SECONDS, (time.monotonic() - began) / _COMPARING_SHARE)
        return found

    def _has_straggler(self, *others: Timings) -> bool:
        from firstfault.sources.stragglers.claims import straggler_in

        return straggler_in([self._timings(), *others]) is not None

    def _timings(self) -> Timings:
        return Timings(os.uname().nodename, tuple(each.timing() for each in self._samplers.values()))

    def _start(self, tracked: Tracked, training: Training) -> Sampler:
        from firstfault.sources.stragglers.sampler import Sampler

        updates = filter(None, (training.position.finished, *training.position.pending))
        return Sampler(tracked, self._job.recorded(training.pid) if any(u.last for u in updates) else None, training)

    def _throttling(self, gpu: str | None) -> tuple[str, ...]:
        health = next((each for each in self._job.observers if isinstance(each, HealthObserver)), None)
        return health.throttling(gpu) if health and gpu else ()

    def _keep_sampling(self) -> None:
        """At random times, so as not to keep time with the steps."""
        began = time.monotonic()
        with logged(_logger, "sampling the ranks"):
            while self._steps.living():
                time.sleep(min(max((time.monotonic() - began) / 1000, _QUICKEST), _SLOWEST) * uniform(0.5, 1.5))
                for each in self._samplers.values():
                    each.sample()
