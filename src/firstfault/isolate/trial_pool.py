"""Runs the trials that the judge asks for: in parallel, within the budget, and into the journal."""

from __future__ import annotations

import dataclasses
import re
import shutil
import threading
import time
from collections import Counter, deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from firstfault.core.errors import FirstfaultError
from firstfault.isolate.answer import Result
from firstfault.isolate.failure import TIMEOUT, Failure
from firstfault.isolate.journal import Journal
from firstfault.isolate.progress import Progress
from firstfault.isolate.settings import Invocation, Plan, Point
from firstfault.isolate.switches import Switch
from firstfault.isolate.trial import Runner, Trial

Case = Point | Switch
"""What a trial tries. A switch is tried on the failing point."""

_UNITS = {"s": 1, "m": 60, "h": 3600}


@dataclass(frozen=True)
class Budget:
    """For one call, so that calling again goes on from where it stopped."""

    trials: float = float("inf")
    seconds: float = float("inf")

    @classmethod
    def parse(cls, text: str) -> Budget:
        found = re.fullmatch(r"([0-9]{1,9})|([0-9]{1,9}(?:\.[0-9]+)?)([smh])", text)
        if not found or not float(found[1] or found[2]):
            raise FirstfaultError(f"--budget {text}: give a number of trials, or a time such as 90s, 30m or 2h")
        return cls(trials=int(found[1])) if found[1] else cls(seconds=float(found[2]) * _UNITS[found[3]])


class TrialPool:
    def __init__(
        self, plan: Plan, journal: Journal, runner: Runner, progress: Progress, slots: int, budget: Budget
    ) -> None:
        self.plan, self.journal, self.slots = plan, journal, slots
        self.base: Point = (0,) * len(plan.settings)
        self.target: Failure | None = None
        """The failure to isolate, once `base` has shown it."""
        self.is_short = False
        """Whether a trial that was asked for did not run."""
        self.cases: dict[Case, Invocation] = {}
        self._runner, self._progress = runner, progress
        self._trials_left, self._deadline = budget.trials, time.monotonic() + budget.seconds
        self._tallies: dict[tuple[Case, Failure | None], tuple[int, Counter[Result]]] = {}
        self._lock = threading.Lock()
        self._free_slots = deque(range(slots))
        """There is one for each thread."""

    def trials(self, case: Case) -> Sequence[Trial]:
        if case not in self.cases:
            self.cases[case] = self._invocation(case)
        return self.journal.trials(self.cases[case])

    def settings(self, case: Case) -> dict[str, str]:
        return self.plan.describe(self.base if isinstance(case, Switch) else case)

    def _invocation(self, case: Case, slot: int | None = None) -> Invocation:
        if isinstance(case, Switch):
            return case.applied_to(self.plan.invocation(self.base, slot))
        return self.plan.invocation(case, slot)

    def result(self, trial: Trial) -> Result:
        if trial.failure is None:
            return "passed"
        if self.target and trial.failure.is_same(self.target):
            return "failed"
        return "timed-out" if trial.failure.cause == TIMEOUT else "other-failure"

    def tally(self, case: Case) -> Counter[Result]:
        trials, key = self.trials(case), (case, self.target)
        if self._tallies.get(key, (-1,))[0] != len(trials):
            self._tallies[key] = len(trials), Counter(map(self.result, trials))
        return self._tallies[key][1]

    def run(self, cases: Sequence[Case]) -> int:
        """One more trial of each, or of fewer when the budget ends. Returns how many ran."""
        for case in cases:
            self.trials(case)
        with ThreadPoolExecutor(self.slots) as pool:
            return sum(pool.map(self._run_guarded, cases))

    def _run_guarded(self, case: Case) -> bool:
        try:
            ran = self._take_from_budget() and self._run(case)
        except BaseException as error:
            self._runner.cancel()
            if isinstance(error, OSError):
                raise FirstfaultError(f"cannot run a trial: {error}") from None
            raise
        self.is_short |= not ran
        return ran

    def _take_from_budget(self) -> bool:
        with self._lock:
            self._trials_left -= 1
            return self._trials_left >= 0 and time.monotonic() < self._deadline and not self._runner.cancelled

    def _run(self, case: Case) -> bool:
        values, folder = self.settings(case), self.journal.new_trial_folder()
        slot = self._free_slots.popleft()
        try:
            with self._progress.running(self._label(case)):
                trial = self._runner.run(self._invocation(case, slot), values.values(), folder)
        finally:
            self._free_slots.append(slot)
        with self._lock:
            if trial and trial.failure and not self.evidence_of(trial.failure):  # One recording of each is enough.
                trial = dataclasses.replace(trial, folder=folder.name)
            if trial:
                self.journal.add(self.cases[case], trial)
                self._progress.count(self.result(trial) if self.target or not trial.failure else "failed")
        if not (trial and trial.folder):
            shutil.rmtree(folder, ignore_errors=True)
        return trial is not None

    def evidence_of(self, failure: Failure) -> str | None:
        trials = (trial for invocation in self.cases.values() for trial in self.journal.trials(invocation))
        kept = (trial.folder for trial in trials if trial.folder and trial.failure and trial.failure.is_same(failure))
        return next((str(self.journal.path.with_name(folder)) for folder in kept), None)

    def _label(self, case: Case) -> str:
        if isinstance(case, Switch):
            return case.title
        values = zip(self.settings(case).items(), case, strict=True)
        return " ".join(f"{name}={value}" for (name, value), position in values if position) or "the first values"
