"""Turns a search's conditions and trials into an answer."""

import dataclasses
import math
from collections.abc import Mapping, Sequence

from firstfault.isolate.answer import Answer, Change, Clause, Result, Seen, Span, SwitchResult, Tested
from firstfault.isolate.condition import Condition, Effect
from firstfault.isolate.failure import Failure
from firstfault.isolate.judge import Judge
from firstfault.isolate.parametrize import parametrize_block
from firstfault.isolate.search import Found
from firstfault.isolate.settings import Point, Setting, changed
from firstfault.isolate.switches import Switch
from firstfault.isolate.trial_pool import Case, TrialPool

_COUNTED: tuple[Result, ...] = ("failed", "passed", "other-failure", "timed-out")
_NO_VERDICT: dict[Result, str] = {
    "other-failure": "It failed in another way, which says nothing about this failure.",
    "timed-out": "It ran into the time limit, which says nothing about this failure.",
    "unknown": "The search stopped before this was settled.",
}
_NOT_REACHED = "No PyTorch was seen, so the switch may have done nothing."


def account(pool: TrialPool, explored: Sequence[Point]) -> Answer:
    """What can be said without a search: the trials and their failures."""
    tried = [case for case in pool.cases if pool.trials(case)]
    failures = _failures(pool)
    target = next((seen for failure, seen in failures.items() if failure == pool.target), None)
    rows = {point: _comment(pool, point) for point in explored}
    return Answer(
        outcome="incomplete" if pool.is_short else "isolated" if target else "no-failure",
        trials=sum(len(pool.trials(case)) for case in tried),
        resumed=sum(pool.journal.resumed.get(pool.cases[case], 0) for case in tried),
        journal=str(pool.journal.path),
        tested=[_tested(pool, case) for case in tried],
        failure=target,
        other_failures=[seen for seen in failures.values() if seen is not target],
        explored=len(rows) or None,
        parametrize=parametrize_block(pool.plan, rows) if rows else None,
    )


def _tested(pool: TrialPool, case: Case) -> Tested:
    counts = (pool.tally(case)[result] for result in _COUNTED)
    return Tested(pool.settings(case), case.name if isinstance(case, Switch) else None, *counts)


def summarise(pool: TrialPool, judge: Judge, found: Found, explored: Sequence[Point]) -> Answer:
    settings, base, conditions, points = pool.plan.settings, pool.base, found.conditions, judge.points
    changes = _single_changes(pool, judge, base)
    avoiding = [change for change in changes if changes[change].result == "passed"]
    outside = [point for point in points if not any(condition.holds(point) for condition in conditions)]
    free = [n for n in range(len(settings)) if not any(condition.effects[n].matters for condition in conditions)]
    irrelevant = [n for n in free if all(_is_irrelevant(c.effects[n], pool.is_short) for c in conditions)]
    clauses = [_clause(settings, c, sum(judge.has_failed(p) and c.predicts(p) for p in points)) for c in conditions]
    rate, answer = judge.failure_rate(), account(pool, explored)
    rows = {base: "fails", **dict.fromkeys(avoiding, "")}
    rows.update({c.anchor: "fails" for c in conditions if not c.holds(base)})
    return dataclasses.replace(
        answer,
        condition=clauses[0].condition,
        conditions=clauses,
        more_conditions=found.has_more,
        irrelevant=[settings[n].name for n in irrelevant],
        undetermined=[settings[n].name for n in free if n not in irrelevant],
        avoided_by=[changes[point] for point in avoiding],
        inconclusive=[change for point, change in changes.items() if point not in avoiding],
        passed_outside=sum(map(judge.has_passed, outside)),
        switches=[_switch_result(pool, case, judge.verdict(case)) for case in pool.cases if isinstance(case, Switch)],
        flaky=rate < 1,
        failure_rate=round(rate, 3),
        confidence=math.floor(judge.confidence() * 10_000) / 10_000,
        parametrize=answer.parametrize or (parametrize_block(pool.plan, rows) if settings else None),
    )


def _is_irrelevant(effect: Effect, is_short: bool) -> bool:
    return len(effect.failing) > 1 and not (effect.unclear and (is_short or isinstance(effect.failing, range)))


def _single_changes(pool: TrialPool, judge: Judge, base: Point) -> dict[Point, Change]:
    """Those that did not fail. Of a range, the nearest on each side, and the nearest that passed."""
    changes = {}
    for index, setting in enumerate(pool.plan.settings):
        points = [point for point in judge.points if changed(point, index, base[index]) == base]
        verdicts = {point[index]: judge.verdict(point) for point in sorted(points) if not judge.has_failed(point)}
        for position in _nearest(verdicts, base[index]) if setting.is_range else verdicts:
            change = Change(setting.name, setting.value(position), verdicts[position])
            changes[changed(base, index, position)] = change
    return changes


def _nearest(verdicts: Mapping[int, Result], start: int) -> list[int]:
    nearest = []
    for side in (sorted((n for n in verdicts if n < start), reverse=True), sorted(n for n in verdicts if n > start)):
        nearest += side[:1] + [position for position in side if verdicts[position] == "passed"][:1]
    return list(dict.fromkeys(nearest))


def _clause(settings: Sequence[Setting], condition: Condition, tested: int) -> Clause:
    values, ranges = {}, {}
    for index in condition.relevant:
        setting, effect = settings[index], condition.effects[index]
        positions = dict.fromkeys([effect.failing[0], effect.failing[-1]]) if setting.is_range else effect.failing
        values[setting.name] = [setting.value(position) for position in positions]
        if setting.is_range:
            ends, passing = (sorted(int(setting.value(n)) for n in some) for some in (positions, effect.passing))
            below = max((value for value in passing if value < ends[0]), default=None)
            above = min((value for value in passing if value > ends[-1]), default=None)
            ranges[setting.name] = Span(ends[0], ends[-1], below, above)
    return Clause(values, ranges, condition.size, tested)


def _switch_result(pool: TrialPool, switch: Switch, result: Result) -> SwitchResult:
    reached = not switch.in_pytorch or any(trial.reached_pytorch for trial in pool.trials(switch))
    avoided = switch.if_avoided if reached or switch.variables else _NOT_REACHED
    implies = _NO_VERDICT | {"passed": avoided, "failed": switch.if_not if reached else _NOT_REACHED}
    environment = switch.changes(pool.plan.invocation(pool.base))
    return SwitchResult(switch.name, switch.title, result, implies[result], environment, switch.by_hand or None)


def _failures(pool: TrialPool) -> dict[Failure, Seen]:
    cases: dict[Failure, list[Case]] = {}
    for case in pool.cases:
        for failure in filter(None, (trial.failure for trial in pool.trials(case))):
            known = next((other for other in (pool.target, *cases) if other and failure.is_same(other)), failure)
            cases.setdefault(known, []).append(case)
    return {failure: _seen(pool, failure, each) for failure, each in cases.items()}


def _seen(pool: TrialPool, failure: Failure, cases: list[Case]) -> Seen:
    example = pool.settings(cases[0]), pool.evidence_of(failure)
    return Seen(failure.cause, failure.summary, len(cases), *example, failure.confidence or None, failure.site or None)


def _comment(pool: TrialPool, point: Point) -> str:
    tally = pool.tally(point)
    words: dict[Result, str] = {"failed": "fails", "other-failure": "fails in another way", "timed-out": "times out"}
    return next((word for result, word in words.items() if tally[result]), "" if tally else "not run")
