"""A condition: for each setting, the values with which the failure shows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from firstfault.isolate.settings import Point, changed

_MOST_ESCAPES = 64


@dataclass(frozen=True)
class Effect:
    """What changing one setting alone does to a failing point. Values are given by their positions."""

    failing: tuple[int, ...] | range
    passing: tuple[int, ...] = ()
    unclear: tuple[int, ...] = ()
    """Those that gave another failure or a time-out, or were left unsettled."""

    @property
    def matters(self) -> bool:
        return bool(self.passing)

    def others(self, position: int) -> Sequence[int]:
        """The failing values that differ from one; of a range, the farthest only."""
        if isinstance(self.failing, range):
            return [max(self.failing[0], self.failing[-1], key=lambda end: abs(end - position))]
        return [other for other in self.failing if other != position] or [position]


@dataclass(frozen=True)
class Condition:
    anchor: Point
    """The failing point from which each setting was changed."""
    effects: tuple[Effect, ...]

    @property
    def relevant(self) -> list[int]:
        return [index for index, effect in enumerate(self.effects) if effect.matters]

    @property
    def size(self) -> int:
        """How many combinations fit."""
        return math.prod(len(effect.failing) for effect in self.effects)

    def holds(self, point: Point) -> bool:
        return all(point[index] in self.effects[index].failing for index in self.relevant)

    def predicts(self, point: Point) -> bool:
        """Like `holds`, but false for a value whose effect is unclear."""
        return all(position in effect.failing for position, effect in zip(point, self.effects, strict=True))

    def includes(self, other: Condition) -> bool:
        return all(_is_within(other.effects[index].failing, self.effects[index].failing) for index in self.relevant)

    def corners(self, origin: Point) -> list[Point]:
        """Points that fit and differ from `origin` in as many settings at once as they can."""
        choices = [effect.others(position) for effect, position in zip(self.effects, origin, strict=True)]
        turns = range(max(map(len, choices), default=0))
        return [tuple(options[turn % len(options)] for options in choices) for turn in turns]


def _is_within(inner: Sequence[int], outer: Sequence[int]) -> bool:
    return all(position in outer for position in ((inner[0], inner[-1]) if isinstance(inner, range) else inner))


def escapes(point: Point, conditions: Sequence[Condition]) -> list[Point]:
    """The points nearest to `point` at which none of the conditions holds."""
    found: dict[Point, frozenset[int]] = {}
    for escape, changes in _escapes(point, conditions, frozenset()):
        if not any(earlier < changes for earlier in found.values()):
            found[escape] = changes
        if len(found) == _MOST_ESCAPES:
            break
    return [escape for escape, changes in found.items() if not any(other < changes for other in found.values())]


def _escapes(
    point: Point, conditions: Sequence[Condition], changes: frozenset[int]
) -> Iterator[tuple[Point, frozenset[int]]]:
    holding = next((condition for condition in conditions if condition.holds(point)), None)
    if holding is None:
        yield point, changes
        return
    for index in holding.relevant:
        if index not in changes:
            yield from _escapes(changed(point, index, holding.effects[index].passing[0]), conditions, changes | {index})
