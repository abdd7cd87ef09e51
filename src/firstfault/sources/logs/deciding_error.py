"""Finds the line that decides, among exceptions and behind wrappers, and reads it by its wording."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from firstfault import catalogue
from firstfault.catalogue import Trait, has, has_any
from firstfault.catalogue.signals.forms import EXCEPTION
from firstfault.core.report import Evidence
from firstfault.sources.logs.facts import LogEvent
from firstfault.sources.logs.order import same_chain, when

_COMPARED = 20
_NEAR_LINES = 12
"""An error that nothing explains is taken for the cause only this close before the job's end."""


def deciding_exception(events: Sequence[LogEvent]) -> LogEvent:
    """The first exception that is no mere wrapper, or the one of its chain whose wording says the most."""
    first = next((event for event in events if not event.vague), events[0])
    chain = [event for event in events[:_COMPARED] if event is first or same_chain(first, event)] or [first]
    readings = [reading for event in chain if (reading := _read(event))]
    telling = [(place, event) for place, event in readings if not has(event.cause, Trait.EXCEPTION)]
    if telling:
        return min(telling, key=lambda reading: (reading[1].vague, reading[1].guessed, reading[0]))[1]
    return next((event for _, event in readings if event.position == first.position), first)


def behind_wrappers(wrappers: Sequence[LogEvent]) -> LogEvent | None:
    """The program's own error, where no signature knows it and the log otherwise shows only that something failed."""
    ordered = sorted(wrappers, key=when)[:_COMPARED]
    suspects = [suspect for wrapper in ordered for suspect in _errors_of(wrapper)]
    bare = all(wrapper.vague or wrapper.role == "exit" for wrapper in ordered)
    for suspect in suspects:
        reading = _read(suspect, loosely=bare)
        if reading and not reading[1].guessed and not has(reading[1].cause, Trait.EXCEPTION):
            return reading[1]
    if all(map(_only_passes_on, ordered)):
        near = [
            _as_error(wrapper, line)
            for wrapper in ordered
            for line in wrapper.complaints
            if _start_of(wrapper) - (line.line or 0) <= _NEAR_LINES
        ]
        return min(near, key=_says_nothing, default=None)
    return None


def _says_nothing(error: LogEvent) -> bool:
    reading = _read(error)
    return reading is None or has(reading[1].cause, Trait.EXCEPTION)


def _errors_of(wrapper: LogEvent) -> Iterator[LogEvent]:
    yield from (_as_error(wrapper, line) for line in wrapper.complaints)
    if wrapper.vague or (wrapper.role == "relay" and not wrapper.sticky):
        yield replace(_as_error(wrapper, wrapper.evidence), message=wrapper.message, trace=wrapper.trace, vague=True)


def _only_passes_on(event: LogEvent) -> bool:
    """Whether it says no more than that some program ended with an error."""
    if event.role == "exception":
        return not event.message.partition("\n")[0].endswith(":")
    return event.role == "exit" and event.vague and not has_any(event.suspects[:2], Trait.CRASH | Trait.OOM_KILL)


def _start_of(event: LogEvent) -> int:
    return event.trace.first_line or event.evidence.line or 0


def _as_error(wrapper: LogEvent, line: Evidence) -> LogEvent:
    return LogEvent(
        "exception",
        line,
        wrapper.file,
        (line.line or 0) << 20,
        cause=EXCEPTION.cause,
        summary=line.text[:300],
        message=line.text,
        last_line=line.line or 0,
        seconds=wrapper.seconds,
        attempt=wrapper.attempt,
    )


def _read(event: LogEvent, *, loosely: bool = True) -> tuple[int, LogEvent] | None:
    """The event as the first fitting wording has it, and that wording's place. Only a wrapper is read past one line."""
    line = event.message.partition("\n")[0]
    for place, wording in enumerate(catalogue.all_wordings()):
        is_loose = wording.vague and wording.role != "hint"
        text = event.message.replace("\n", " ") if event.vague and not is_loose else line
        if (loosely or not wording.vague) and (match := wording.match(text, lambda: event.context)):
            remedy = match.remedy or event.remedy
            return place, replace(
                event,
                cause=wording.cause,
                suspects=wording.suspects,
                remedy=remedy,
                is_enough=wording.is_enough,
                action=wording.action,
                guessed=wording.role == "hint",
            )
    return None
