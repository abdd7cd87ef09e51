"""Repeats trials until it can say whether a case fails."""

from collections import Counter
from collections.abc import Callable, Iterable

from firstfault.isolate.answer import Result
from firstfault.isolate.confidence import Reliability
from firstfault.isolate.settings import Point
from firstfault.isolate.trial_pool import Case, TrialPool

_GLANCE_RISK = 0.1
_SPARE_TRIALS = 3
_SURPRISE = 10
"""The odds that a case can fail, when the other trials predict that it does."""


class Judge:
    """One failure settles a case. A pass is *trusted* when all the trusted passes together hold with `confidence`.

    A *glance* is cheaper, and is for cases on which the answer does not rest.
    """

    def __init__(self, trials: TrialPool, confidence: float) -> None:
        self._trials_run = 0
        self._trials, self._risk = trials, 1 - confidence
        self._seen: dict[Case, None] = {}
        self._trusted: dict[Case, None] = {}
        self._reliability: tuple[object, Reliability] | None = None

    @property
    def points(self) -> list[Point]:
        """Every point that was asked about, in order."""
        return [case for case in self._seen if isinstance(case, tuple)]

    @property
    def knowledge(self) -> tuple[int, int, int]:
        """Changes whenever a verdict may."""
        return self._trials_run, len(self._seen), len(self._trusted)

    def has_failed(self, case: Case) -> bool:
        return self._trials.tally(case)["failed"] > 0

    def has_passed(self, case: Case) -> bool:
        """Whether it has passed and never failed."""
        return self._trials.tally(case)["passed"] > 0 and not self.has_failed(case)

    def recall(self, cases: Iterable[Case]) -> None:
        """Take earlier trials into account."""
        self._seen.update(dict.fromkeys(cases))

    def trust(self, cases: Iterable[Case], *, expect_failure: bool = False) -> list[Result]:
        """Where a failure is expected, luck is the first explanation of a pass."""
        cases = list(cases)
        self._trusted.update(dict.fromkeys(cases))
        return self._settle(cases, lambda: self._risk_of_each() / (_SURPRISE if expect_failure else 1))

    def glance(self, cases: Iterable[Case]) -> list[Result]:
        return self._settle(list(cases), lambda: _GLANCE_RISK)

    def verdict(self, case: Case) -> Result:
        """What can be trusted so far, without another trial."""
        reliability = self.reliability()
        return _verdict(self._trials.tally(case), reliability.passes_needed(self._risk_of_each()), reliability)

    def reliability(self) -> Reliability:
        moment = self._trials_run, len(self._seen)
        if not self._reliability or self._reliability[0] != moment:
            self._reliability = moment, Reliability.of(self._failing())
        return self._reliability[1]

    def failure_rate(self) -> float:
        """The share of trials that showed the failure, in the cases where any did."""
        return sum(failed for failed, _ in self._failing()) / sum(map(sum, self._failing()))

    def _failing(self) -> list[tuple[int, int]]:
        tallies = map(self._trials.tally, self._seen)
        return [(tally["failed"], tally["passed"]) for tally in tallies if "failed" in tally]

    def confidence(self) -> float:
        """A lower bound on the chance that no pass that was trusted was luck."""
        reliability = self.reliability()
        needed = reliability.passes_needed(self._risk_of_each())
        counts = (self._trials.tally(case)["passed"] for case in self._trusted if not self.has_failed(case))
        return 1 - sum(reliability.miss(count) for count in counts if count >= needed)

    def _risk_of_each(self) -> float:
        return self._risk / max(1, sum(map(self.has_passed, self._trusted)))

    def _settle(self, cases: list[Case], allowed_risk: Callable[[], float]) -> list[Result]:
        self.recall(cases)
        while True:
            risk = allowed_risk()
            reliability = self.reliability()
            needed = reliability.passes_needed(risk)
            verdicts = [_verdict(self._trials.tally(case), needed, reliability) for case in cases]
            unsettled = [case for case, verdict in zip(cases, verdicts, strict=True) if verdict == "unknown"]
            ran = self._trials.run(self._next_wave(list(dict.fromkeys(unsettled)), risk)) if unsettled else 0
            if not ran:
                return verdicts
            self._trials_run += ran

    def _next_wave(self, cases: list[Case], risk: float) -> list[Case]:
        if untried := [case for case in cases if not self._trials.tally(case).total()]:
            return untried
        counts = [self._trials.tally(case).total() for case in cases]
        reliability = self.reliability()
        failing = [case for case in self._seen if _calibrates(self._trials.tally(case))][:1]
        extra = reliability.calibration(counts, risk) if failing else 0
        needed = reliability.after(extra).passes_needed(risk)
        # A repeat is wasted if the one before it fails, so go only as deep as there are idle slots.
        depth = max(1, self._trials.slots // len(cases))
        wave = [case for case, count in zip(cases, counts, strict=True) for _ in range(min(depth, needed - count))]
        return failing * min(extra, max(4, self._trials.slots)) + wave or cases


def _calibrates(tally: Counter[Result]) -> bool:
    """Whether repeating a case would pin down the failure's chance. One that now mostly ends otherwise never would."""
    telling = tally["failed"] + tally["passed"]
    return tally["failed"] > 0 and tally.total() - telling <= telling + _SPARE_TRIALS


def _verdict(tally: Counter[Result], needed: int, reliability: Reliability) -> Result:
    if tally["failed"]:
        return "failed"
    if tally["passed"] >= needed:
        return "passed"
    # Another failure is tried twice at least: it may have come from a neighbouring trial, as running out of memory can.
    if tally["other-failure"] >= max(2, needed):
        return "other-failure"
    # Each time-out costs the whole limit.
    if tally["timed-out"] > (1 if reliability.passed or tally["passed"] else 0):
        return "timed-out"
    return "unknown"
