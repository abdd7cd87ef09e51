"""Writes one finding from the events that show its cause."""

import re
import textwrap
from collections.abc import Sequence

from firstfault import catalogue
from firstfault.catalogue import Trait, has
from firstfault.catalogue.signals.forms import VALIDATION
from firstfault.core.grouping import grouped
from firstfault.core.report import Confidence, Finding
from firstfault.sources.logs.advice import advice_for
from firstfault.sources.logs.deciding_error import deciding_exception
from firstfault.sources.logs.facts import LogEvent
from firstfault.sources.logs.order import same_process

_MAX_EVIDENCE = 8
_URGENCY = ("drain", "fix", "retry", "investigate")
_DRIVERS_LOG = "The CUDA driver logged these messages"


def finding(cause_id: str, confidence: Confidence, summary: str, events: Sequence[LogEvent]) -> Finding:
    """A finding that takes its place and time from the first of its events. An exception is read by its wording."""
    telling = sorted(events, key=lambda event: (event.summary != summary, event.vague))
    if has(cause_id, Trait.EXCEPTION) and events[0].role == "exception" and not events[0].guessed:
        telling = [deciding_exception(events)]
        cause_id, summary = telling[0].cause or cause_id, telling[0].summary
        confidence = "possible" if telling[0].guessed else confidence
    cause, first = catalogue.get(cause_id), events[0]
    actions = {event.action or cause.action for event in telling if not event.vague} or {first.action or cause.action}
    ranked = next((event for event in events if event.evidence.rank is not None and same_process(first, event)), first)
    settled = (confidence == "confirmed" and not first.sticky) or (has(cause_id, Trait.EXCEPTION) and first.cause)
    return Finding(
        cause_id,
        confidence,
        summary + _drivers_words(telling[0]) + _invalid_field(telling[0]),
        rank=ranked.evidence.rank,
        host=first.evidence.host or ranked.evidence.host,
        pid=first.pid or ranked.pid,
        gpu=first.gpu,
        time=first.evidence.time or ranked.evidence.time,
        attempt=first.attempt,
        step=next((event.step for event in events if event.step is not None), None),
        # A scheduler should not drain a node, or give up on a job, on a guess.
        action="investigate" if confidence == "possible" else min(actions, key=_URGENCY.index),
        evidence=tuple(event.evidence for event in _varied(events)),
        launches=next((event.launches for event in events if event.launches), ()),
        values=next((event.values for event in events if event.values), ()),
        advice=advice_for(cause, telling, settled=bool(settled)),
    )


def _drivers_words(event: LogEvent) -> str:
    """What the CUDA driver logged, which PyTorch adds to its errors since 2.14."""
    logged = event.message.partition(_DRIVERS_LOG)[2].splitlines()[1:4]
    told = next((line for line in logged if not line.startswith(("Returning ", "Sticky error"))), None)
    return f" The driver adds: {told[:200].rstrip('.')}." if told and logged[0][:9] != "Returning" else ""


def _invalid_field(event: LogEvent) -> str:
    """The first error under Pydantic's heading, which itself only counts them."""
    heading, _, rest = event.message.partition("\n")
    told = " ".join(rest.partition("[type=")[0].split()) if re.search(VALIDATION, heading) else ""
    return told and f": {textwrap.shorten(told, 300, placeholder=' ...')}"


def _varied(events: Sequence[LogEvent]) -> list[LogEvent]:
    """A few events, and every different message before another rank's copy of one."""
    alike = grouped(events, lambda event: "".join(filter(str.isalpha, event.evidence.text[-200:])))
    chosen = {first for first, *_ in list(alike.values())[:_MAX_EVIDENCE]}
    chosen.update(events[: max(3 - len(chosen), 0) + 1])
    return [event for event in events if event in chosen]
