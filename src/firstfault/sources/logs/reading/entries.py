"""Builds the event for a message that is seen for the first time."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from firstfault.catalogue import Trait, assertions, has
from firstfault.catalogue.signature import Match
from firstfault.core.report import Evidence, Frame
from firstfault.core.sites import user_frame
from firstfault.core.values import value_type
from firstfault.sources.logs.facts import NO_TRACE, LogEvent, Trace
from firstfault.sources.logs.reading import details
from firstfault.sources.logs.reading.blocks import Window
from firstfault.sources.logs.reading.complaints import lines_above
from firstfault.sources.logs.reading.event_table import Entry
from firstfault.sources.logs.reading.lines import Line, parse
from firstfault.sources.logs.reading.progress import is_progress

_SHOWN = 3
_NEAR = 8
_MESSAGE_REACH = 14
_STACK_REACH = 120
_CONTEXT_WIDTH = 400


@value_type
class Log:
    """What holds for a whole file."""

    name: str
    number: int
    rank: int | None


@dataclass
class Spot:
    """A line in its place. Its neighbours are parsed only when asked for."""

    window: Window
    index: int
    siblings: list[Line]
    """All the lines that this line of the file holds."""
    part: int

    @property
    def line(self) -> Line:
        return self.siblings[self.part]

    @property
    def number(self) -> int:
        return self.window.block.first + self.index

    def _last(self, reach: int) -> list[Line]:
        earlier = [line for raw in self.window.before(self.index, reach) for line in parse(raw[-8000:])[-reach:]]
        return (earlier + self.siblings[max(self.part - reach, 0) : self.part])[-reach:]

    @cached_property
    def before(self) -> list[Line]:
        return self._last(_NEAR)

    @cached_property
    def _earlier(self) -> list[Line]:
        """Twice as many as are near, since pasting can put an empty line after each."""
        return self._last(2 * _NEAR)

    def after(self, count: int) -> list[Line]:
        later = [line for raw in self.window.after(self.index, count) for line in parse(raw[:8000])[:count]]
        return (self.siblings[self.part + 1 : self.part + 1 + count] + later)[:count]

    def surroundings(self, trace: Trace = NO_TRACE) -> str:
        """The text that a signature's `near` is matched against."""
        own = [line for line in self._earlier if line.text and line.origin == self.line.origin]
        if trace.stack:  # A library's own log lines are no part of a traceback.
            own = [line for line in own if line.pid == self.line.pid]
        return "\n".join((*trace.places, *(line.text for line in own[-_NEAR:])))


def lone_entry(log: Log, match: Match, line: Line, number: int, trace: Trace, attempt: int | None) -> Entry:
    """The entry for a line, from that line alone."""
    signature = match.signature
    host = line.host or details.named(details.HOST, line.text)
    event = LogEvent(
        signature.role,
        Evidence(log.name, number, line.text.strip(), rank_of(line, match), host, site=_site(trace.stack)),
        log.number,
        position=number << 20,
        cause=signature.cause,
        suspects=signature.suspects,
        summary=match.summary,
        sticky=signature.sticky,
        vague=signature.vague,
        pid=details.numbered(details.PID, line.text) or line.pid,
        gpu=details.named(details.GPU, line.text),
        attempt=attempt,
        trace=trace,
        values=details.values_in(signature.cause, match.groups, line.text),
        collective=details.collective_in(line.text) if signature.role == "peer" else None,
        remedy=match.remedy,
        is_enough=signature.is_enough,
        action=signature.action,
    )
    is_labelled = line.label is not None and not re.match(r"srun:|slurmstepd", line.text)
    assertion = assertions.parse(line.body) if signature.text == "Assertion" else None
    return Entry(event, line, line.time, line.label if is_labelled else log.rank, assertion)


def new_entry(log: Log, spot: Spot, match: Match, trace: Trace, handled: bool, attempt: int | None) -> Entry:
    """The entry for a line that matched, with what its neighbours tell."""
    line, signature = spot.line, match.signature
    entry = lone_entry(log, match, line, spot.number, trace, attempt)
    event, after = entry.event, spot.after(_SHOWN)
    crashed = details.faulthandler_stack(spot.after(_STACK_REACH)) if "Fatal Python error" in line.text else ()
    event.evidence = replace(
        event.evidence,
        site=_site(crashed) or event.evidence.site,
        before=tuple(other.text[:_CONTEXT_WIDTH] for other in spot.before[-_SHOWN:]),
        after=tuple(other.text[:_CONTEXT_WIDTH] for other in after),
    )
    event.position |= min(spot.part, (1 << 20) - 1)
    event.handled = handled
    event.launches = details.sanitizer_launch(spot.after(_STACK_REACH)) if "=========" in line.text else ()
    event.message = details.message_of(line, spot.after(_MESSAGE_REACH) if trace or signature.vague else ())
    if has(signature.cause, Trait.GPU_SHORTAGE) and signature.suspects and not _had_run(spot, trace):
        event.suspects = tuple(cause for cause in signature.suspects if not has(cause, Trait.GRADUAL))
    entry.stamp = entry.stamp or next(filter(None, (other.time for other in (*reversed(spot.before), *after))), None)
    return entry


def _had_run(spot: Spot, trace: Trace) -> bool:
    """Whether the job had counted its steps shortly before this error."""
    above = lines_above(spot.window, spot.index, spot.number - trace.first_line if trace.first_line else 0)
    return any(is_progress(line) for line in (*spot.before, *(line for _, line in above)))


def _site(stack: tuple[Frame, ...]) -> Frame | None:
    return user_frame(stack) or next(iter(stack), None)


def rank_of(line: Line, match: Match) -> int | None:
    """The rank that a message is about, where the line itself tells."""
    if "rank" in match.groups:
        return int(match.groups["rank"][:7])
    return line.rank if line.rank is not None else details.numbered(details.RANK, line.text)
