"""Judges one attempt: which findings it has, in which order, and how sure each is."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from firstfault import catalogue
from firstfault.catalogue import Trait, has, has_any
from firstfault.core.grouping import grouped
from firstfault.core.report import Confidence, Finding
from firstfault.core.values import value_type
from firstfault.sources.logs.causality import Candidate, rank_candidates
from firstfault.sources.logs.collectives import read_timeouts
from firstfault.sources.logs.deciding_error import behind_wrappers, deciding_exception
from firstfault.sources.logs.facts import LogEvent
from firstfault.sources.logs.failing_rank import first_to_exit, witness_of
from firstfault.sources.logs.finding import finding
from firstfault.sources.logs.order import precedes, when
from firstfault.sources.logs.recovery import Standing
from firstfault.sources.logs.suspects import by_weight, is_one_process, suspects_of

MAX_FINDINGS = 5

UNTRUSTED_LINE = (
    "The traceback's line can't be trusted: a GPU reports a fault late, to whichever call comes next, "
    "so the faulting kernel was launched at or before that line."
)


@value_type
class Verdict:
    """One attempt's findings, and the events behind them."""

    standing: Standing
    findings: tuple[Finding, ...] = ()
    causes: tuple[LogEvent, ...] = ()
    symptoms: tuple[LogEvent, ...] = ()


def judge(standing: Standing, world_size: int | None) -> Verdict:
    """The findings, most probable first. There are none when nothing failed."""
    roots, effects = rank_candidates(standing)
    symptoms = sorted([*standing.symptoms, *effects], key=when)
    if all(event.role == "exception" and event.vague for root in roots for event in root.events):
        roots, symptoms = _unwrapped(roots, symptoms)
    if roots:
        return _from_causes(roots, symptoms, standing)
    if not symptoms:
        return Verdict(standing)
    leading = by_weight(standing.symptoms or symptoms)
    reading = read_timeouts(leading, world_size) if leading[0].role == "peer" else None
    findings = list(_possibilities(leading, standing))
    if reading:
        first = finding(reading.cause, "likely" if reading.firm else "possible", reading.summary, reading.events)
        findings.insert(0, replace(first, rank=reading.rank, host=None, pid=None))
    return Verdict(standing, _distinct(findings), reading.events if reading and reading.firm else (), tuple(symptoms))


def _unwrapped(roots: list[Candidate], symptoms: list[LogEvent]) -> tuple[list[Candidate], list[LogEvent]]:
    """Where the log shows nothing but wrappers and symptoms, the error line behind them, if there is one."""
    wrappers = [event for root in roots for event in root.events]
    error = behind_wrappers([*wrappers, *symptoms])
    if error is None or any(error.evidence is wrapper.evidence for wrapper in wrappers):
        return roots, symptoms
    others = (event for event in (*wrappers, *symptoms) if event.evidence.line != error.evidence.line)
    return [Candidate(error.cause or "", (error,))], sorted(others, key=when)


def _from_causes(roots: list[Candidate], symptoms: list[LogEvent], standing: Standing) -> Verdict:
    root = roots[0]
    # A sticky error in a traceback only relays the fault, also when it is all that the log shows of it.
    relayed = [event for event in root.events if event.sticky and event.trace.stack]
    symptoms = sorted([*symptoms, *relayed], key=when)
    rivals = [other for other in roots[1:] if not precedes(root.first, other.first) or root.inferred]
    leading = _leading_finding(root, _confidence(root, rivals, standing), symptoms, standing)
    others = [finding(other.cause, "possible", other.first.summary, other.events) for other in roots[1:]]
    return Verdict(standing, _distinct([leading, *others, *_behind(root, standing)]), root.events, tuple(symptoms))


def _confidence(root: Candidate, rivals: list[Candidate], standing: Standing) -> Confidence:
    proofs = [event for event in root.events if event.role == "proof"]
    doubted = any(not has(other.cause, Trait.EXCEPTION) or precedes(other.first, root.first) for other in rivals)
    # An earlier timeout or library error leaves room for a fault that the log does not show.
    earlier = any(
        event.role != "exit" and not event.handled and not root.first.sticky and precedes(event, root.first)
        for event in standing.symptoms
        if not (event.vague and event.role == "peer" and root.cause in event.suspects[:1])
    )
    if has(root.cause, Trait.GENERIC) and has(root.cause, Trait.KERNEL_FAULT) and not root.first.launches:
        doubted |= any(event.role != "exception" for event in (*standing.alarms, *standing.survived))
    return "confirmed" if proofs and not (doubted or earlier or root.inferred) else "likely"


def _leading_finding(root: Candidate, confidence: Confidence, symptoms: list[LogEvent], standing: Standing) -> Finding:
    warned = [event for event in (*standing.alarms, *standing.hints) if event.cause == root.cause and not root.inferred]
    telling = min(root.events, key=lambda event: (event.role != "proof", event.vague, not event.launches))
    result = finding(root.cause, confidence, telling.summary, [*root.events, *warned])
    witness = witness_of(root, symptoms)
    if witness and (result.rank is None or root.inferred):
        seen = witness.evidence
        result = replace(result, rank=seen.rank, host=seen.host or result.host, pid=witness.pid or result.pid)
    placed = (event for event in root.events if event.evidence.site and not event.sticky)
    traced = min(placed, key=lambda event: event.role == "exception" and event.vague, default=None)
    late = any(event.evidence.site for event in symptoms if event.sticky or event.role == "relay")
    asynchronous = any(event.sticky for event in root.events) and late
    return replace(
        result,
        time=result.time or (witness.evidence.time if witness else None),
        site=traced.evidence.site if traced else None,
        notes=(UNTRUSTED_LINE,) if asynchronous else (),
    )


def _about(result: Finding, event: LogEvent | None) -> Finding:
    """The finding, moved from the process that reported it to the one that it is about."""
    if event is None:
        return replace(result, rank=None, host=None, pid=None)
    return replace(result, rank=event.evidence.rank, host=event.evidence.host, pid=event.pid)


def _behind(root: Candidate, standing: Standing) -> Iterator[Finding]:
    """What can lie behind a cause that the log shows only in general."""
    if any(event.launches or not event.suspects for event in root.events if event.role == "proof"):
        return
    event = next((event for event in root.events if event.suspects and event.trace), root.first)
    if event.role == "exception" and (read := deciding_exception(root.events)).suspects:
        event = read
    title = catalogue.get(event.cause or root.cause).title
    summary = f"The log does not show what led to the first finding ({title}); this is one possibility."
    if event.guessed:
        summary = "The same error can mean this too."
    for cause in suspects_of(event, alone=is_one_process(standing)):
        yield finding(cause, "possible", summary, [event])


def _possibilities(leading: list[LogEvent], standing: Standing) -> Iterator[Finding]:
    for events in list(grouped(leading, lambda event: event.suspects).values())[:3]:
        first = events[0]
        for cause in suspects_of(first, alone=is_one_process(standing)):
            result = finding(cause, "possible", first.summary, events)
            if first.role == "peer" and has(cause, Trait.LATE_RANK | Trait.LOST | Trait.EXCEPTION | Trait.OOM_KILL):
                result = _about(result, None if has(cause, Trait.LATE_RANK) else first_to_exit(leading))
            if first.complaints and first.role != "exit":
                result = replace(result, evidence=(*first.complaints[:2], *result.evidence))
            is_relayed = first is leading[0] and first.role == "relay" and first.evidence.site
            is_late = is_relayed and has_any(first.suspects, Trait.KERNEL_FAULT)
            yield replace(result, notes=(UNTRUSTED_LINE,) if is_late else ())


def _distinct(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    return tuple(first for first, *_ in grouped(findings, lambda one: one.cause).values())[:MAX_FINDINGS]
