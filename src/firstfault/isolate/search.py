"""Finds the conditions under which a failure shows.

From a failing point, change each setting alone: those that can avoid the failure make the condition. Check it by
changing all the others at once: if that passes, the failure has several ways to happen, so move to a point where just
one applies. Then look outside it for a second condition, in rows that have every value, and pairs of each setting's
first three. A range is bisected, and its neighbour and roundest number are tried for failures that need alignment.
"""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from firstfault.isolate.answer import Result
from firstfault.isolate.condition import Condition, Effect, escapes
from firstfault.isolate.covering import covering_set
from firstfault.isolate.judge import Judge
from firstfault.isolate.settings import Point, Setting, changed
from firstfault.isolate.switches import Switch

MOST_CONDITIONS = 6
_PAIRED_VALUES = 3


@dataclass(frozen=True)
class Found:
    conditions: tuple[Condition, ...]
    """The one with the fewest settings first."""
    has_more: bool
    """Whether some point failed outside all of them."""


class Search:
    """Asks only the judge, who remembers. So it can simply be run again when the judge has learnt something."""

    def __init__(self, settings: Sequence[Setting], base: Point, judge: Judge) -> None:
        self._settings, self._base, self._judge = settings, base, judge

    def run(self, switches: Sequence[Switch] = ()) -> Found:
        """Repeats until the judge learns no more: flakiness, or more passes to trust, puts earlier ones in doubt."""
        while True:
            before, found = self._judge.knowledge, self._once()
            self._judge.trust(switches)
            if self._judge.knowledge == before:
                return found

    def _once(self) -> Found:
        self._judge.trust([self._base])
        conditions: list[Condition] = []
        anchor: Point | None = self._base
        for _ in range(2 * MOST_CONDITIONS):
            if anchor is None or len(conditions) == MOST_CONDITIONS:
                break
            found = self._condition_around(anchor, conditions)
            conditions = [*(condition for condition in conditions if not found.includes(condition)), found]
            anchor = self._failure_outside(conditions)
        return Found(tuple(sorted(conditions, key=lambda condition: len(condition.relevant))), anchor is not None)

    def _condition_around(self, anchor: Point, known: Sequence[Condition]) -> Condition:
        condition, visited = self._change_singly(anchor), {anchor}
        while passing := self._counterexample(condition):
            # No single change helped and yet several did: on the way there lies a point where one change does.
            failing, index = self._last_failure_between(condition.anchor, passing)
            is_new = failing not in visited and not any(earlier.holds(failing) for earlier in known)
            if is_new and len(visited) <= len(anchor):
                visited.add(failing)
                condition = self._change_singly(failing)
            else:
                condition = _narrowed(condition, index, passing[index])
        return condition

    def _change_singly(self, anchor: Point) -> Condition:
        tried = [setting.samples for setting in self._settings]
        self._judge.trust(changed(anchor, index, position) for index, some in enumerate(tried) for position in some)
        return Condition(anchor, tuple(self._effect(anchor, index) for index in range(len(anchor))))

    def _effect(self, anchor: Point, index: int) -> Effect:
        def at(position: int) -> Point:
            return changed(anchor, index, position)

        setting = self._settings[index]
        verdicts = dict(zip(setting.samples, self._judge.trust(map(at, setting.samples)), strict=True))
        failing: tuple[int, ...] | range = tuple(key for key, verdict in verdicts.items() if verdict == "failed")
        if setting.is_range:
            first, last = (self._extent(setting, at, anchor[index], end, verdicts) for end in setting.samples)
            failing = range(first, last + 1)
        passing = [position for position, verdict in verdicts.items() if verdict == "passed"]
        unclear = [position for position, verdict in verdicts.items() if verdict not in ("failed", "passed")]
        return Effect(failing, tuple(passing), tuple(unclear))

    def _extent(
        self, setting: Setting, at: Callable[[int], Point], start: int, end: int, verdicts: dict[int, Result]
    ) -> int:
        """How far towards `end` a range goes on failing. Adds the verdict on the next value."""
        gap = None if verdicts[end] == "failed" else end
        while True:
            if gap is not None:
                end, beyond = self._bisect(at, start, gap)
                verdicts[beyond] = self._judge.trust([at(beyond)])[0]
            probes = setting.probes(start, end)
            results = zip(probes, self._judge.trust(map(at, probes), expect_failure=True), strict=True)
            gap = next((position for position, result in results if result != "failed"), None)
            if gap is None:
                return end

    def _bisect(self, at: Callable[[int], Point], failing: int, other: int) -> tuple[int, int]:
        """Neighbours of which just the first fails. A lucky pass ends up as the second, and is caught there."""
        while True:
            good, bad = other, failing
            while abs(good - bad) > 1:
                middle = (good + bad) // 2
                if self._judge.glance([at(middle)]) == ["failed"]:
                    bad = middle
                else:
                    good = middle
            if good == other or self._judge.trust([at(good)]) != ["failed"]:
                return bad, good

    def _counterexample(self, condition: Condition) -> Point | None:
        """A point that passes though the condition says that it fails."""
        doubtful = [
            point for point in self._judge.points if self._judge.has_passed(point) and condition.predicts(point)
        ]
        points = [*condition.corners(self._base), *condition.corners(condition.anchor), *doubtful]
        if not condition.relevant:  # That nothing matters is a large claim.
            points += self._spread([condition], _PAIRED_VALUES + 1)
        verdicts = zip(points, self._judge.trust(points, expect_failure=True), strict=True)
        return next((point for point, verdict in verdicts if verdict == "passed"), None)

    def _last_failure_between(self, failing: Point, passing: Point) -> tuple[Point, int]:
        """Change one setting after another. Returns the last point that fails, and the setting that comes next."""
        differing = [index for index in range(len(failing)) if failing[index] != passing[index]]

        def after(steps: int) -> Point:
            return tuple(passing[n] if n in differing[:steps] else failing[n] for n in range(len(failing)))

        steps, _ = self._bisect(after, 0, len(differing))
        return after(steps), differing[steps]

    def _failure_outside(self, conditions: Sequence[Condition]) -> Point | None:
        """Among the trials so far, and then in ever dearer ways."""

        def known() -> Point | None:
            failing = filter(self._judge.has_failed, self._judge.points)
            return next((point for point in failing if not any(one.holds(point) for one in conditions)), None)

        if known() is None:
            self._judge.trust(escapes(self._base, conditions))
        if known() is None:
            corners = [corner for condition in conditions for corner in condition.corners(self._base)[:1]]
            beside_corners = [point for corner in corners for point in escapes(corner, conditions)]
            self._judge.glance([*beside_corners, *self._screen(conditions)])
        return known()

    def _screen(self, conditions: Sequence[Condition]) -> Iterator[Point]:
        """A spread of points, moved out of the known conditions where they lie within."""
        for turn, row in enumerate(self._spread(conditions, _PAIRED_VALUES)):
            if ways_out := escapes(row, conditions):
                yield ways_out[turn % len(ways_out)]

    def _spread(self, conditions: Sequence[Condition], paired: int) -> list[Point]:
        """Rows that hold every value, and every pair of the settings' first few values."""
        choices = [self._usable_values(index, conditions) for index in range(len(self._base))]
        pairs = [values[:paired] for values in choices]
        return covering_set(choices, 1)[paired:] + covering_set(pairs, 2)[1:] if choices else []

    def _usable_values(self, index: int, conditions: Sequence[Condition]) -> list[int]:
        unclear = {position for condition in conditions for position in condition.effects[index].unclear}
        usable = (position for position in self._settings[index].samples if position not in unclear)
        return list(dict.fromkeys([self._base[index], *usable]))


def _narrowed(condition: Condition, index: int, position: int) -> Condition:
    """Without a value that avoids the failure only together with other changes."""
    effect, kept = condition.effects[index], condition.anchor[index]
    if isinstance(effect.failing, range):
        ends = (effect.failing[0], kept) if position > kept else (kept, effect.failing[-1])
        failing: tuple[int, ...] | range = range(ends[0], ends[1] + 1)
    else:
        failing = tuple(other for other in effect.failing if other != position)
    effects = list(condition.effects)
    effects[index] = dataclasses.replace(effect, failing=failing, passing=(*effect.passing, position))
    return Condition(condition.anchor, tuple(effects))
