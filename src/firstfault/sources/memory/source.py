"""GPU memory and handles: their history, their growth, and the failures that they explain."""

from __future__ import annotations

import os
import threading
import time
from functools import cache
from typing import TYPE_CHECKING

from firstfault.runs import part_file
from firstfault.sources.memory.layout import LETTER
from firstfault.sources.observer import LiveJob, Observer
from firstfault.sources.source import Case, Claims, Source

if TYPE_CHECKING:
    from firstfault.core.report import Finding
    from firstfault.recording.channel import Call
    from firstfault.sources.memory.facts import Ledger
    from firstfault.sources.memory.ledger_follower import FollowedLedger

KIND, VERSION = "memory", 1
ANNOUNCE_AFTER = 30.0
"""Seconds for which a warning must hold before it interrupts a job's output."""
KEPT_ENDED = 64
"""Of a job that starts process after process, this many of the latest ledgers with nothing to tell stay on disk. Of the
others, as many of the first and of the latest do."""
_SHORT_JOB = 20.0
_CPU_SHARE, _LONGEST_PAUSE = 0.01, 10.0


class Memory(Source):
    needs = KIND

    def observer(self, job: LiveJob) -> Observer:
        return _LedgerObserver(job)

    def claims(self, case: Case) -> Claims:
        from firstfault.sources.memory.claims import claims_of
        from firstfault.sources.memory.facts import Ledger

        ledgers = case.parts(KIND, VERSION, Ledger)
        return claims_of(ledgers, case.runs, case.recordings) if ledgers else ()


class _LedgerObserver(Observer):
    letters = LETTER

    def __init__(self, job: LiveJob) -> None:
        self._job = job
        self._lock = threading.Lock()
        self._followed: dict[str, FollowedLedger] = {}
        self._count = 0
        self._due = self._last_cost = 0.0
        self._quiet: list[str] = []
        self._telling: list[str] = []
        self._warned_since: dict[str, dict[str, float]] = {}
        """By a ledger's name and a cause."""
        self._announced: set[str] = set()
        self._with_news: set[str] = set()

    def hear(self, message: bytes, descriptors: list[int], call: Call) -> None:
        from firstfault.host.processes import Process
        from firstfault.sources.memory.ledger_follower import FollowedLedger

        for extra in descriptors[1:]:
            os.close(extra)
        for descriptor in descriptors[:1]:
            followed = FollowedLedger(descriptor, Process.find(call.pid), message)
            with self._lock:
                self._count += 1
                self._followed[f"{KIND}-{call.pid}-{self._count}"] = followed

    def round(self) -> None:
        if time.monotonic() < self._due:
            return
        began = time.thread_time()
        self._update(for_report=False)
        cost = time.thread_time() - began
        # One slow round, with imports or new stacks, says nothing of the next.
        self._due = time.monotonic() + min(min(cost, self._last_cost) / _CPU_SHARE, _LONGEST_PAUSE)
        self._last_cost = cost

    def save(self) -> None:
        self._update(for_report=True)

    def has_news(self) -> bool:
        return bool(self._with_news)

    def _update(self, *, for_report: bool) -> None:
        if not self._followed:
            return
        from firstfault.host.gpu_memory import gpu_memory

        look = cache(gpu_memory)
        with self._lock:
            for name, followed in list(self._followed.items()):
                self._write(name, followed, followed.read(look), for_report=for_report)

    def _write(self, name: str, followed: FollowedLedger, raw: Ledger, *, for_report: bool) -> None:
        from firstfault.sources.memory.claims import warnings_of

        telling = bool(raw.failure or raw.misuses or warnings_of(raw))
        # Symbols take time, which a short and healthy job must not wait for unless its evidence is wanted.
        ledger = followed.with_names(raw, native=telling or self._job.folder.chosen or raw.seen > _SHORT_JOB)
        self._job.save(name, VERSION, ledger)
        warnings = warnings_of(ledger) if telling else []
        (self._with_news.add if warnings else self._with_news.discard)(name)
        if ledger.ended:
            self._retire(name, telling=telling)
        elif not for_report:
            self._announce(name, ledger, warnings)

    def _announce(self, name: str, ledger: Ledger, warnings: list[Finding]) -> None:
        """Each cause once for the whole job."""
        before = self._warned_since.get(name, {})
        since = self._warned_since[name] = {each.cause: before.get(each.cause, ledger.seen) for each in warnings}
        for warning in warnings:
            if ledger.seen - since[warning.cause] >= ANNOUNCE_AFTER and warning.cause not in self._announced:
                self._announced.add(warning.cause)
                who = f"process {ledger.pid}" if ledger.rank is None else f"rank {ledger.rank}"
                self._job.say(f"firstfault: warning, {who}: {warning.summary}")

    def _retire(self, name: str, *, telling: bool) -> None:
        self._followed.pop(name).close()
        self._warned_since.pop(name, None)
        names, first = (self._telling, KEPT_ENDED) if telling else (self._quiet, 0)
        names.append(name)
        if len(names) > first + KEPT_ENDED:
            self._with_news.discard(old := names.pop(first))
            part_file.remove(self._job.folder, old)


SOURCE = Memory()
