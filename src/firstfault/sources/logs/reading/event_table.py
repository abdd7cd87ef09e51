"""Folds repeated messages, bounds how many are kept, and turns them into facts."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, replace

from firstfault.catalogue import assertions
from firstfault.core.assertion import DeviceAssertion
from firstfault.core.grouping import grouped
from firstfault.core.report import Evidence
from firstfault.sources.logs.facts import LogEvent, LogFacts
from firstfault.sources.logs.reading.job import Job
from firstfault.sources.logs.reading.lines import Line
from firstfault.sources.logs.reading.stamps import Stamp, seconds_of

MAX_OF_A_KIND = 5000
MAX_EVENTS = 25_000
_ALWAYS_KEPT = 20


@dataclass(eq=False)
class Entry:
    """An event that is still collecting repeats."""

    event: LogEvent
    line: Line
    stamp: Stamp | None
    """Its line's own, or else a neighbour's."""
    fallback_rank: int | None
    assertion: assertions.PrintedAssertion | None
    count: int = 1
    absorbed: bool = False
    """It was a plain exception until a later line of its message said more."""


class EventTable:
    """The events of all the files."""

    def __init__(self) -> None:
        self.entries: dict[Hashable, Entry] = {}
        self._kinds: Counter[Hashable] = Counter()
        self._newest: dict[Hashable, Hashable] = {}
        self._gaps: dict[tuple[str, str], Evidence] = {}

    def add(self, key: Hashable, entry: Entry) -> None:
        """Past the limits, a new event replaces the newest of its kind, so that the first and the last stay."""
        event = entry.event
        kind = (event.role, event.cause, event.suspects)
        self._kinds[kind] += 1
        crowded = len(self.entries) >= MAX_EVENTS and self._kinds[kind] > _ALWAYS_KEPT
        if crowded or self._kinds[kind] > MAX_OF_A_KIND:
            self.entries.pop(self._newest.get(kind), None)
            if not any(text.startswith("too many") for _, text in self._gaps):
                self.note_gap(event.evidence.source, event.evidence.line, "too many different errors to keep them all")
        self.entries[key], self._newest[kind] = entry, key

    def note_gap(self, source: str, line: int | None, text: str) -> None:
        self._gaps.setdefault((source, text), Evidence(source, line, text))

    def close(self, job: Job, default_year: int) -> LogFacts:
        """With the events in the order of their files and lines."""
        entries = [entry for entry in self.entries.values() if not entry.absorbed]
        entries.sort(key=lambda entry: (entry.event.file, entry.event.position))
        year = next((each.stamp.moment.year for each in entries if each.stamp and each.stamp.has_year), default_year)
        events = tuple(_finished(entry, job, year) for entry in entries)
        for own in grouped(events, lambda event: event.file).values():
            _fill_in(own)
        folded = _folded_assertions(entries)
        return LogFacts(events, folded, tuple(job.versions), job.world_size, tuple(self._gaps.values()))


def _finished(entry: Entry, job: Job, year: int) -> LogEvent:
    event, evidence = entry.event, entry.event.evidence
    ranks = (evidence.rank, job.rank_of(event.file, evidence.host, event.pid), entry.fallback_rank)
    moment = entry.stamp.dated(year) if entry.stamp else None
    event.seconds = seconds_of(moment) if moment else None
    event.evidence = replace(
        evidence,
        rank=next((rank for rank in ranks if rank is not None), None),
        host=evidence.host or job.hosts.get((event.file, event.pid)),
        time=moment.isoformat().replace("+00:00", "Z") if moment and entry.line.time else None,
        count=entry.count,
    )
    return event


def _fill_in(events: list[LogEvent]) -> None:
    """In one file, an event without a stamp comes no earlier than the one before it, and restarts follow attempt 0."""
    latest = next((event.seconds for event in events if event.seconds is not None), None)
    restarted = any(event.attempt is not None for event in events)
    for event in events:
        if event.evidence.time is None and latest is not None:
            event.seconds = max(latest, event.seconds or 0.0)
        latest = event.seconds
        event.attempt = (event.attempt or 0) if restarted else None


def _folded_assertions(entries: list[Entry]) -> tuple[DeviceAssertion, ...]:
    folded: dict[Hashable, DeviceAssertion] = {}
    for entry in entries:
        event = entry.event
        if printed := entry.assertion:
            key = (printed.file, printed.line, printed.condition, event.evidence.rank)
            known = assertions.identify(printed)
            first = folded.get(key) or DeviceAssertion(
                *printed[:4], 0, event.evidence, event.cause or "device-assert", known.operators if known else ()
            )
            folded[key] = replace(first, count=first.count + entry.count)
    return tuple(folded.values())
