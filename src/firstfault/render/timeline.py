"""Arranges a report's moments as a grid: a column for each event, in order, and a lane for each group of ranks."""

import math
from collections.abc import Sequence

from firstfault.core.grouping import grouped
from firstfault.core.report import Evidence, Moment, Report
from firstfault.core.values import value_type
from firstfault.render.folding import Alike, fold_evidence

_MOST_EVENTS = 20
_MOST_LANES = 16
_MOST_ATTEMPTS = 3


@value_type
class Event:
    role: str
    lines: Alike


@value_type
class Lane:
    """Ranks that met the same events. `met` has one entry for each event of the timeline."""

    name: str
    met: tuple[bool, ...]


@value_type
class Timeline:
    attempt: int | None
    events: tuple[Event, ...]
    lanes: tuple[Lane, ...]
    events_left_out: int
    lanes_left_out: int


def timelines(report: Report) -> list[Timeline]:
    """One timeline an attempt: the first fault's attempt, then the latest others."""
    attempts = grouped(report.timeline, lambda moment: moment.attempt)
    wanted = report.findings[0].attempt if report.findings else None
    order = sorted(attempts, key=lambda attempt: (attempt != wanted, -(attempt or 0)))
    return [_timeline(attempt, attempts[attempt]) for attempt in order[:_MOST_ATTEMPTS]]


def _timeline(attempt: int | None, moments: Sequence[Moment]) -> Timeline:
    position = {id(moment.evidence): index for index, moment in enumerate(moments)}
    events = [
        Event(role, group)
        for role in ("cause", "symptom", "warning", "other")
        for group in fold_evidence(moment.evidence for moment in moments if moment.role == role)
    ]
    shown = sorted(events[:_MOST_EVENTS], key=lambda event: position[id(event.lines.first)])
    lanes = _lanes(shown)
    return Timeline(
        attempt, tuple(shown), tuple(lanes[:_MOST_LANES]), len(events) - len(shown), len(lanes[_MOST_LANES:])
    )


def _lanes(events: Sequence[Event]) -> list[Lane]:
    met: dict[int | str | None, set[int]] = {}
    speakers: dict[int | str | None, Evidence] = {}
    for index, event in enumerate(events):
        for line in event.lines.members:
            speaker = line.host if line.rank is None else line.rank
            met.setdefault(speaker, set()).add(index)
            speakers.setdefault(speaker, line)
    alike: dict[tuple[type, tuple[bool, ...]], list[Evidence]] = {}
    for speaker in sorted(met, key=lambda speaker: speaker if isinstance(speaker, int) else math.inf):
        pattern = tuple(index in met[speaker] for index in range(len(events)))
        alike.setdefault((type(speaker), pattern), []).append(speakers[speaker])
    unnamed = "unnamed" if len(alike) > 1 else "the job"
    return [Lane(Alike(tuple(lines)).who or unnamed, pattern) for (_, pattern), lines in alike.items()]
