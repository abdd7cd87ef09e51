"""Follows a NaN or an infinity back from where it mattered to where it was made."""

from __future__ import annotations

import math
from typing import NamedTuple

from .flow import INFINITE, NAN, PLUS_INFINITY, Flow, Value

_LIMIT = 200_000


class Trail(NamedTuple):
    made: Value
    """The first with a NaN or an infinity that was not put there on purpose, if there is one."""
    is_deliberate: bool
    became_nan: Value | None
    """Where an infinity that `made` has turned into NaN."""
    given: Value | None
    """Where the infinity came from, if `made` made a NaN of one that was put there on purpose."""
    path: list[Value]
    """From where it mattered back to `made`."""


class Tracer:
    """For one alarm: what it learns of each value is kept."""

    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._kinds: dict[int, int] = {}

    def kinds(self, value: Value) -> int:
        """For one that was not scanned, those that it can have."""
        if value.is_scanned:
            return self._flow.scanned_kinds(value.serial)
        if value.serial not in self._kinds:
            found, waiting, seen = 0, [value], {value.serial}
            while waiting:
                for each in self.inputs(waiting.pop()):
                    if each.is_scanned:
                        found |= self._flow.scanned_kinds(each.serial)
                    elif each.serial not in seen:
                        seen.add(each.serial)
                        waiting.append(each)
            self._kinds[value.serial] = found
        return self._kinds[value.serial]

    def inputs(self, value: Value) -> list[Value]:
        """The oldest first."""
        reads = ((value.link, value.start, value.end),) if value.link else value.work.reads
        found = {each.serial: each for read in reads for each in self._flow.sources(read)}
        return [found[serial] for serial in sorted(found)]

    def knows_inputs(self, value: Value) -> bool:
        """Whether every byte that its work read is accounted for."""
        for read in value.work.reads:
            reached = read[1]
            for each in sorted(self._flow.sources(read), key=lambda source: source.start):
                reached = max(reached, each.end) if each.start <= reached else reached
            if reached < read[2]:
                return False
        return True

    def follow(self, end: Value) -> Trail:
        """Of several ways back, the first that ends in arithmetic is taken."""
        came_from: dict[int, Value | None] = {end.serial: None}
        waiting, fallback = [end], None
        while waiting and len(came_from) < _LIMIT:
            value = waiting.pop()
            carriers = [each for each in self._carriers(value) if each.serial not in came_from]
            if not carriers and (fallback is None or not self._carriers(value)):
                if not self._is_deliberate(value):
                    return self._trail(value, came_from)
                fallback = fallback or value
            came_from.update((each.serial, value) for each in carriers)
            waiting += reversed(carriers)
        return self._trail(fallback or end, came_from)

    def _carriers(self, value: Value) -> list[Value]:
        """The inputs that can account for what it holds. One with only -inf comes last, as that is how masks look."""
        own = self.kinds(value)
        inputs = [(each, self.kinds(each)) for each in self.inputs(value)]
        inputs.sort(key=lambda pair: not pair[1] & (NAN | PLUS_INFINITY))
        for wanted in (NAN, INFINITE) if own & NAN else (own, INFINITE, NAN):
            if found := [each for each, kinds in inputs if kinds & wanted]:
                return found
        return []

    def _trail(self, first: Value, came_from: dict[int, Value | None]) -> Trail:
        path = [first]
        while later := came_from[path[-1].serial]:
            path.append(later)
        nan = next((each for each in path if self.kinds(each) & NAN), None)
        if nan and nan is not first and self._is_deliberate(first) and not self._is_deliberate(nan):
            return Trail(nan, False, None, first, path[path.index(nan) :][::-1])
        return Trail(first, self._is_deliberate(first), None if nan is first else nan, None, path[::-1])

    def _is_deliberate(self, value: Value) -> bool:
        """A constant, as in a mask, or data. A NaN that was made from a constant infinity is not."""
        numbers = value.work.numbers
        is_masked = any(map(math.isinf, numbers)) and not self.kinds(value) & NAN
        return value.work.kind == "found" or is_masked or any(map(math.isnan, numbers))
