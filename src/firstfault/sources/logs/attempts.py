"""Sorts events into the attempts that they belong to."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from firstfault.sources.logs.causality import is_aftermath
from firstfault.sources.logs.facts import LogEvent
from firstfault.sources.logs.recovery import FAILURES

_DYING_LINES = 150
"""A dead job's buffered output and its launcher's summary take up to this many lines."""
_SILENT_LINES = 400
"""Two deaths this far apart are two runs, even with no progress between them."""


def by_attempt(events: Sequence[LogEvent]) -> dict[int, list[LogEvent]]:
    """Events from a file that knows no attempts, such as the kernel's log, go by time, or else to the last failure."""
    events = _split_appended(events)
    attempts: dict[int, list[LogEvent]] = defaultdict(list)
    ends: dict[int, float] = {}
    for event in events:
        if event.attempt is not None:
            attempts[event.attempt].append(event)
            if event.seconds is not None:
                ends[event.attempt] = max(ends.get(event.attempt, 0.0), event.seconds)
    quiet = ("start", "restart", "success", "hint")
    last = max((number for number, own in attempts.items() if any(e.role not in quiet for e in own)), default=0)
    for event in events:
        if event.attempt is None:
            open_then = (number for number, end in ends.items() if event.seconds is not None and event.seconds <= end)
            attempts[min(open_then, default=last)].append(event)
    return dict(sorted(attempts.items())) or {0: []}


def _split_appended(events: Sequence[LogEvent]) -> Sequence[LogEvent]:
    """One log with no launcher, as nohup appends to: a program that died, made progress and died again ran twice."""
    if len({event.file for event in events}) > 1 or any(event.attempt is not None for event in events):
        return events
    deaths = sorted(filter(_is_death, events), key=lambda event: event.last_line)
    starts = [line for event in events if event.role == "start" for line in (event.evidence.line or 0, event.last_line)]
    ends = [end for earlier, later in pairwise(deaths) if (end := _end_between(earlier, later, starts))]
    if not ends:
        return events
    # A message that several runs repeat counts for the last of them, but a flood for the run that it began in.
    lines = (event.evidence.line or 0 if event.sticky and not event.trace else event.last_line for event in events)
    return [replace(event, attempt=bisect_left(ends, line)) for event, line in zip(events, lines, strict=True)]


def _end_between(earlier: LogEvent, later: LogEvent, starts: Sequence[int]) -> int | None:
    """The last line of the earlier death's run, if the later death is another run's."""
    again = min((line for line in starts if earlier.last_line < line < later.last_line), default=None)
    if again and earlier.went_on:
        return again - 1
    apart = later.last_line > earlier.last_line + (_DYING_LINES if earlier.went_on else _SILENT_LINES)
    return earlier.last_line + _DYING_LINES if apart else None


def _is_death(event: LogEvent) -> bool:
    alone = event.evidence.rank is None and not event.vague
    return alone and event.role in FAILURES and event.trace.uncaught and not is_aftermath(event)
