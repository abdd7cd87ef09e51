"""The places where a NaN or an infinity matters, and whether one that has got there is a bug."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

from ..steps import COUNTER
from .flow import NAN, Flow, Value, Work
from .nan_report import describe
from .operators import ACCUMULATES, OPERATORS
from .trail import Tracer, Trail

_SOON = 32
"""Operators. A job that runs more after a test did not end over it."""


class Ends:
    """Each method that finds a bug returns the watcher's message."""

    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._old_value = self._old_work = 0
        """What came before these has been reported on. A test suite goes on after a finding."""

    def at_alarm(self, alarming: list[int]) -> dict[str, object] | None:
        """No wait is needed: what led to an alarm was scanned before it."""
        values = (self._flow.get(each) for each in alarming if each > self._old_value)
        if message := self._first_bug((value, value.matters_as) for value in values if value and value.matters_as):
            self._old_value, self._old_work = self._flow.latest()
        return message

    def in_tests(self) -> dict[str, object] | None:
        """Those by which the job, or PyTorch, can have noticed a NaN. The watcher says whether it ended the job."""
        operators = (each for each in self._flow.works_since(self._old_work) if each.kind == "operator")
        return self._among_reads([each for each in itertools.islice(operators, _SOON) if each.is_test], "test")

    def in_gradients(self) -> dict[str, object] | None:
        """Those of the last backward pass are the job's result, if no optimizer took any. This is the last question."""
        since, (_, self._old_work) = self._old_work, self._flow.latest()
        if COUNTER.updates or not _has_met(ACCUMULATES):
            return None
        placed = ((each, each.place.node) for each in self._flow.works_since(since) if each.place)
        backward = itertools.takewhile(lambda pair: pair[1], itertools.dropwhile(lambda pair: not pair[1], placed))
        return self._among_reads([work for work, node in backward if node == ACCUMULATES], "gradient")

    def _among_reads(self, newest_first: list[Work], end: str) -> dict[str, object] | None:
        reads = [read for work in reversed(newest_first) for read in work.reads]
        return self._first_bug((value, end) for read in reads for value in self._flow.sources(read))

    def _first_bug(self, reached: Iterable[tuple[Value, str]]) -> dict[str, object] | None:
        tracer = Tracer(self._flow)
        for value, end in reached:
            if tracer.kinds(value) and self._is_bug(trail := tracer.follow(value), end, tracer):
                return {"nan": describe(trail, end, tracer)}
        return None

    def _is_bug(self, trail: Trail, end: str, tracer: Tracer) -> bool:
        kinds, place = tracer.kinds(trail.path[0]), trail.made.work.place
        if end == "weights":
            return bool(kinds & NAN) or not trail.is_deliberate
        if place and any(code.co_filename.endswith("grad_scaler.py") for code, _ in place.stack):
            return False
        if end == "loss":
            return True
        if trail.is_deliberate or not (kinds & NAN or end == "test"):
            return False
        return not self._may_be_skipped(trail) and not (end == "host" and _is_only_moved_garbage(trail, tracer))

    def _may_be_skipped(self, trail: Trail) -> bool:
        """Overflow in a backward pass is how any loss scaler finds its scale. It counts only if the step is made."""
        is_scaled = _has_met("aten::_amp_") or any(each.dtype == "float16" for each in trail.path)
        return is_scaled and any(each.work.place and each.work.place.node for each in trail.path)


def _has_met(prefix: str) -> bool:
    return any(each.name.startswith(prefix) for each in list(OPERATORS.values()))


def _is_only_moved_garbage(trail: Trail, tracer: Tracer) -> bool:
    """A cache that is swapped out has parts that nothing has written yet."""
    is_garbage = trail.made.work.kind == "unwritten" or not tracer.knows_inputs(trail.made)
    return is_garbage and not any(each.work.kind in ("operator", "kernel") and each.is_scanned for each in trail.path)
