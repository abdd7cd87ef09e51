"""From the facts of logs to claims."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from firstfault import catalogue
from firstfault.catalogue import Trait, has
from firstfault.core.claim import CARRIED_ON, Basis, Claim, Concern, Context, Failure, Fate
from firstfault.core.grouping import grouped
from firstfault.core.report import Attempt, Evidence, Finding, Moment
from firstfault.sources.logs.advice import once_recorded
from firstfault.sources.logs.attempts import by_attempt
from firstfault.sources.logs.facts import LogEvent, LogFacts
from firstfault.sources.logs.finding import finding
from firstfault.sources.logs.judgement import Verdict, judge
from firstfault.sources.logs.order import when
from firstfault.sources.logs.reading import read_logs
from firstfault.sources.logs.recovery import sort_out
from firstfault.sources.source import Case

MAX_SYMPTOMS = 50
MAX_MOMENTS = 400
_MAX_WARNINGS = 10


_TELLS_OF_A_DEATH = re.compile(
    r"\b(?:worker|child|subprocess|signal|SIG[A-Z]{3,4}|died|killed|crashed|terminated|exited|exit ?(?:code|status))\b"
    r"|EOFError|BrokenP|ConnectionReset|CalledProcessError|ProcessExited",
    re.IGNORECASE,
)


def facts_in(case: Case) -> LogFacts:
    """For `case.facts`."""
    return read_logs(case.logs, allow_empty=bool(case.folders or case.runs or case.recordings or case.claimed))


def claims_in(case: Case) -> list[Claim]:
    """For `case.facts`."""
    return list(claims_of(case.facts(facts_in), recorded=bool(case.runs or case.recordings)))


def failure_in(claims: Iterable[Claim]) -> Failure | None:
    """What the logs alone take for the failure."""
    return next((each for each in claims if isinstance(each, Failure)), None)


def claims_of(facts: LogFacts, *, recorded: bool = False) -> Iterator[Claim]:
    """Those on the last attempt that failed, or on the last one when none did."""
    verdicts = {number: judge(sort_out(own), facts.world_size) for number, own in by_attempt(facts.events).items()}
    shown = max((number for number, verdict in verdicts.items() if verdict.findings), default=max(verdicts))
    verdict, restarted = verdicts[shown], len(verdicts) > 1 or shown > 0
    findings = tuple(replace(one, attempt=shown if restarted else None) for one in verdict.findings)
    warnings = (*_warnings(verdict), *_gap_warnings(facts.gaps))
    if recorded:
        findings, warnings = tuple(map(once_recorded, findings)), tuple(map(once_recorded, warnings))
    if findings and shown < max(verdicts):
        note = "The job was started again after this, and the log shows no failure in its last attempt."
        findings = (replace(findings[0], notes=(*findings[0].notes, note)), *findings[1:])
    if findings:
        first, *rest = findings
        yield Failure(
            Basis.LOG,
            first,
            tuple(rest),
            _folded(verdict.symptoms),
            fatal=bool(facts.assertions) or has(first.cause, Trait.LASTING),
            tells_of_death=any(_TELLS_OF_A_DEATH.search(line.text) for line in first.evidence[:1]),
        )
    yield Fate(Basis.LOG, "succeeded" if verdict.standing.finished and not recorded else "other")
    for order, warning in enumerate(warnings):
        yield Concern(Basis.LOG, warning, has(warning.cause, Trait.GAP), order=order)
    attempts = (
        Attempt.of(number, each.findings, "healthy" if each.standing.finished else "unknown")
        for number, each in verdicts.items()
    )
    yield Context(
        Basis.LOG, _timeline(verdicts, restarted), tuple(attempts) if restarted else (), versions=facts.versions
    )


def _folded(symptoms: Sequence[LogEvent]) -> tuple[Evidence, ...]:
    """Each thing that is said once, however it is worded, then the same from other ranks while there is room."""
    tellers: dict[object, dict[int | None, int]] = defaultdict(dict)
    for place, event in enumerate(symptoms):
        ranks = tellers[event.summary, None if event.vague else event.evidence.site]
        if not ranks or event.evidence.rank is not None:
            ranks.setdefault(event.evidence.rank, place)
    firsts = [min(ranks.values()) for ranks in tellers.values()]
    kept = dict.fromkeys([*firsts, *sorted(place for ranks in tellers.values() for place in ranks.values())])
    return tuple(symptoms[place].evidence for place in sorted(list(kept)[:MAX_SYMPTOMS]))


def _lesser(verdict: Verdict) -> list[LogEvent]:
    standing = verdict.standing
    named = {one.cause for one in verdict.findings if one.confidence != "possible"}
    return [event for event in (*standing.survived, *standing.alarms, *standing.hints) if event.cause not in named]


def _warnings(verdict: Verdict) -> Iterator[Finding]:
    groups = grouped((event for event in _lesser(verdict) if event.cause), lambda event: event.cause or "")
    for cause, events in list(groups.items())[:_MAX_WARNINGS]:
        carried_on = events[0] in verdict.standing.survived
        result = finding(cause, "likely" if carried_on else "possible", events[0].summary, events)
        notes = (CARRIED_ON,) if carried_on else ()
        yield replace(result, action="investigate", site=events[0].evidence.site, notes=notes)


def _gap_warnings(gaps: Sequence[Evidence]) -> Iterator[Finding]:
    cause = catalogue.get("incomplete-evidence")
    for gap in gaps[:_MAX_WARNINGS]:
        yield Finding(cause.id, "confirmed", f"{gap.source}: {gap.text}.", evidence=(gap,), advice=cause.advice)


def _timeline(verdicts: dict[int, Verdict], restarted: bool) -> tuple[Moment, ...]:
    """When there is too much, the last attempts' causes and first symptoms stay."""
    moments: dict[LogEvent, Moment] = {}
    for number, verdict in reversed(verdicts.items()):
        for role, events in (
            ("cause", verdict.causes[: MAX_MOMENTS // 4]),
            ("symptom", verdict.symptoms),
            ("other", verdict.standing.failures),
            ("warning", _lesser(verdict)),
        ):
            for event in events[: MAX_MOMENTS - len(moments)]:
                moments.setdefault(event, Moment(role, event.evidence, number if restarted else None))  # type: ignore[arg-type]
    return tuple(moments[event] for event in sorted(moments, key=lambda one: (moments[one].attempt or 0, when(one))))
