"""The answer, for a terminal."""

import math
import shlex
import textwrap
from collections.abc import Iterator, Sequence

from firstfault.core.wording import counted
from firstfault.isolate.answer import Answer, Clause, Seen, Span, SwitchResult
from firstfault.render.plain import clip, printable

_MOST_OTHERS = 5
_STOPPED = "stopped early, so what follows may change: run the same command again to go on"
_WORDS = {
    "failed": "still fails",
    "passed": "avoids it",
    "other-failure": "another failure",
    "timed-out": "timed out",
    "unknown": "not settled",
}


def render(answer: Answer, width: int) -> str:
    sections = [
        _verdict(answer),
        _section("the failure", _failure(answer.failure) if answer.failure else []),
        _section("each of these alone avoids it", [_pair(c.name, c.value) for c in answer.avoided_by]),
        _section("switches", [line for switch in answer.switches for line in _switch(switch)]),
        _section("counted apart", _apart(answer)),
        _section("how this is known", list(_grounds(answer))),
    ]
    blocks = ["\n".join(_wrap(printable(line), width) for line in lines) for lines in sections if lines]
    if answer.parametrize:
        blocks.append(f"cases for your tests\n{answer.parametrize}")
    return "\n\n".join(blocks) + "\n"


def _wrap(line: str, width: int) -> str:
    """Only what is indented: the verdict stays on one line, for grep."""
    indent = len(line) - len(line.lstrip())
    if not indent:
        return line
    hanging = " " * (indent + 2)
    return textwrap.fill(
        line, max(width, 40), subsequent_indent=hanging, break_long_words=False, break_on_hyphens=False
    )


def _section(title: str, lines: Sequence[str]) -> list[str]:
    return [title, *(f"  {line}" for line in lines)] if lines else []


def _verdict(answer: Answer) -> list[str]:
    stopped = [_STOPPED] if answer.outcome == "incomplete" else []
    if not answer.failure:
        rows = f" in {answer.explored} covering combinations" if answer.explored else ""
        return [*stopped, "no failure found so far" if stopped else f"no failure found{rows}"]
    lines = [f"{'or' if n else 'fails'} when {_clause(c)}" for n, c in enumerate(answer.conditions) if c.condition]
    if not lines and (answer.irrelevant or answer.undetermined):
        lines = ["no change that avoids the failure was found"]
    if lines and answer.irrelevant:
        lines[-1] += f"; {_listed(answer.irrelevant)} {'do' if len(answer.irrelevant) > 1 else 'does'}n't matter"
    if len(answer.conditions) > 1:
        lines.append(f"these {len(answer.conditions)} separate conditions each cause the failure")
    if answer.more_conditions:
        lines.append("it also fails outside them")
    if answer.more_conditions or sum(len(clause.ranges) > 1 for clause in answer.conditions) > 2:
        lines.append("the true rule may be of another kind, such as a product of sizes or a multiple of some number")
    if answer.undetermined:
        lines.append(f"not known whether {_listed(answer.undetermined)} matter{'s' * (len(answer.undetermined) == 1)}")
    if answer.switches:
        helping = [switch.title for switch in answer.switches if switch.result == "passed"]
        lines.append(f"avoided by {_listed(helping, 'or')}" if helping else "no switch was seen to avoid the failure")
        if len(helping) > 2:
            lines.append("so many switches help that they may only shift its timing or its memory layout")
    return stopped + lines


def _clause(clause: Clause) -> str:
    terms = []
    for name, values in clause.condition.items():
        if name in clause.ranges:
            terms.append(_span(name, clause.ranges[name]))
        elif len(values) == 1:
            terms.append(_pair(name, values[0]))
        else:
            terms.append(f"{name} in {{{', '.join(map(_value, values))}}}")
    return _listed(terms)


def _span(name: str, span: Span) -> str:
    if span.low == span.high:
        return f"{name} = {span.low}"
    if span.passes_above is None:
        return f"{name} >= {span.low} (up to {span.high})"
    if span.passes_below is None:
        return f"{name} <= {span.high} (down to {span.low})"
    return f"{span.low} <= {name} <= {span.high}"


def _failure(seen: Seen) -> list[str]:
    cause = f"{seen.cause} ({seen.confidence})" if seen.confidence else seen.cause
    places = [f"{word} {place}" for word, place in [("at", seen.site), ("recorded in", seen.folder)] if place]
    return [f"{cause}: {clip(seen.summary, 300)}", *places]


def _switch(switch: SwitchResult) -> Iterator[str]:
    yield f"{switch.title}: {_WORDS[switch.result]}. {switch.implies}"
    if switch.result == "passed":
        variables = " ".join(f"{name}={shlex.quote(value)}" for name, value in switch.environment.items())
        yield f"  to do the same: {' and '.join(filter(None, [variables, switch.by_hand]))}"


def _apart(answer: Answer) -> list[str]:
    lines = [f"{_pair(c.name, c.value)}: {_WORDS[c.result]}" for c in answer.inconclusive]
    for seen in answer.other_failures[:_MOST_OTHERS]:
        what, *where = _failure(seen)
        lines += [f"{counted(seen.trials, 'trial')} ended with {what}", *(f"  {line}" for line in where)]
    if len(answer.other_failures) > _MOST_OTHERS:
        lines.append(f"and {len(answer.other_failures) - _MOST_OTHERS} more failures, listed by --json")
    return lines


def _grounds(answer: Answer) -> Iterator[str]:
    resumed = f", {answer.resumed} of them from the journal" if answer.resumed else ""
    yield f"{counted(answer.trials, 'trial')}{resumed}; each is listed in {answer.journal}"
    if answer.explored:
        yield "each covering combination ran once at first, which can miss a flaky failure"
    if answer.irrelevant or answer.condition:
        for clause in answer.conditions:
            rest = "; the rest are inferred" if clause.tested < clause.combinations else ""
            yield f"saw it in {clause.tested} of the {counted(clause.combinations, 'combination')} that fit{rest}"
    if any(clause.ranges for clause in answer.conditions):
        yield "inferred: between two failing values of a range, all fail"
    if answer.passed_outside:
        yield f"did not see it in {counted(answer.passed_outside, 'other combination')}; it may hide in those not tried"
    if answer.flaky:
        yield f"the failure is flaky: where it can show, it did in {answer.failure_rate:.0%} of trials"
    if answer.confidence is not None and answer.confidence < 1:
        yield f"confidence that no pass on which this rests was luck: {math.floor(answer.confidence * 1000) / 10:g}%"


def _pair(name: str, value: str) -> str:
    return f"{name} = {_value(value)}"


def _value(value: str) -> str:
    return value if value and not set(value) & set(" ,;{}") else repr(value)


def _listed(words: Sequence[str], last: str = "and") -> str:
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else words[0]
