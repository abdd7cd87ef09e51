"""Reads one log: walks its interesting lines, and every line of a traceback, and enters what they show."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import partial

from firstfault.catalogue import Trait, has
from firstfault.catalogue.signals import forms
from firstfault.catalogue.signature import Match
from firstfault.core.report import Evidence
from firstfault.sources.logs.divergence import Streak
from firstfault.sources.logs.facts import NO_TRACE, Trace
from firstfault.sources.logs.reading import complaints, details, progress
from firstfault.sources.logs.reading.attempts import Attempts
from firstfault.sources.logs.reading.blocks import MAX_LINE_BYTES, Window
from firstfault.sources.logs.reading.entries import Log, Spot, lone_entry, new_entry, rank_of
from firstfault.sources.logs.reading.event_table import Entry, EventTable
from firstfault.sources.logs.reading.job import Job
from firstfault.sources.logs.reading.line_filter import Hit, shape_of
from firstfault.sources.logs.reading.lines import Line, parse
from firstfault.sources.logs.reading.matching import best_match, last_line_match
from firstfault.sources.logs.reading.own_report import OwnReport
from firstfault.sources.logs.reading.scalars import Scalars
from firstfault.sources.logs.reading.tracebacks import Raised, Tracebacks

_PATIENCE = 40
"""After this many lines of one shape bring no news, such lines are only counted..."""
_SAMPLE = 509
"""...but for one in this many, which may be from another rank."""
_MAX_SHAPES = 20_000
_MESSAGE_LINES = 14
_LINK_LINES = 3
_REST = 40
_LONGEST_TRACEBACK = 600

_CUT = f"a line of more than {MAX_LINE_BYTES >> 20} MiB was cut"
_OPENINGS = frozenset({"traceback (most recent call last)", "first fault:"})


@dataclass
class _Run:
    """Lines of one shape."""

    stale: int = 0
    entry: Entry | None = None
    flood: bool = False
    """They are device assertions, which are never part of a traceback."""


@dataclass
class _Message:
    """An exception whose message may go on in the next lines."""

    raised: Raised
    entry: Entry | None
    until: int


class Reader:
    """The state of one file."""

    def __init__(self, log: Log, table: EventTable, job: Job) -> None:
        self._log, self._table, self._job = log, table, job
        self._tracebacks = Tracebacks()
        self._own_report = OwnReport()
        self._attempts = Attempts(details.numbered(details.ATTEMPT, log.name))
        self._messages: dict[str, _Message] = {}
        self._ranks: dict[int, int] = {}
        self._runs: dict[bytes, _Run] = {}
        self._touched: dict[Entry, tuple[int, list[Line]]] = {}
        self._follow_until = 0
        self._scalars = Scalars()
        self._known: dict[int, None] = {}
        """The last lines that were read as part of a traceback or by a signature."""

    def read(self, sifted: Iterator[tuple[Window, list[Hit]]]) -> None:
        """Takes the file's blocks, each with the lines in it that the sieve found."""
        window = None
        for window, hits in sifted:
            self._read_block(window, hits)
        self._tracebacks.finish()
        self._enter_abandoned()
        if window:
            self._enter_last_words(window)
        if diverged := self._scalars.finish():
            self._enter_divergence(*diverged)

    def _read_block(self, window: Window, hits: list[Hit]) -> None:
        if window.block.is_cut:
            self._table.note_gap(self._log.name, window.block.first, _CUT)
        done = 0
        self._scalars.read(window.block, hits)
        for index, shape, texts in hits:
            if done < index:
                self._follow(window, done, index)
            self._take_hit(window, index, shape, texts)
            done = index + 1
        if self._following(window.block.first + done):
            self._follow(window, done, len(window.block.lines))
        self._look_ahead(window)
        self._enter_abandoned()

    def _following(self, number: int) -> bool:
        return self._tracebacks.active or self._own_report.active or number <= self._follow_until

    def _follow(self, window: Window, start: int, stop: int) -> None:
        for index in range(start, stop):
            if not self._following(window.block.first + index):
                return
            self._take(window, index, ())

    def _take_hit(self, window: Window, index: int, shape: bytes, texts: tuple[str, ...]) -> None:
        run = self._runs.get(shape)
        if run is None:
            if len(self._runs) > _MAX_SHAPES:
                self._runs.clear()
            run = self._runs[shape] = _Run()
        run.stale += 1
        if run.stale > _PATIENCE and run.stale % _SAMPLE and (run.flood or not self._tracebacks.active):
            if run.entry:
                run.entry.count += 1
                self._touched[run.entry] = (index, [])
            return
        run.entry, news = self._take(window, index, texts)
        run.flood = bool(run.entry and run.entry.assertion)
        if news or not _OPENINGS.isdisjoint(texts):
            run.stale = 0

    def _take(self, window: Window, index: int, texts: tuple[str, ...]) -> tuple[Entry | None, bool]:
        """Returns the line's entry, if it has one, and whether the line brought any news."""
        lines = parse(window.block.line(index))
        last, news = None, False
        for part, line in enumerate(lines):
            if self._own_report.holds(line):
                self._know(window.block.first + index)
                continue
            spot = Spot(window, index, lines, part)
            news |= self._job.note(self._log.number, line, texts, spot.surroundings)
            if entry := self._interpret(spot, texts):
                last, news = entry, news or entry.count == 1
        return last, news

    def _interpret(self, spot: Spot, texts: tuple[str, ...]) -> Entry | None:
        line = spot.line
        starts = "Traceback (most" in line.text
        kind, raised = self._tracebacks.feed(line, spot.number, spot.before[-1] if starts and spot.before else None)
        if kind != "outside":
            self._know(spot.number)
        if starts:
            self._messages.pop(line.origin, None)
            self._note_traceback_rank(spot)
        if raised:
            return self._enter_exception(spot, raised, texts)
        if kind == "frame" and not starts:
            return None
        message = self._message_of(spot)
        trace = message.raised.trace if message else NO_TRACE
        match = best_match(line.text, line.body, texts, lambda: spot.surroundings(trace))
        if match:
            self._know(spot.number)
        if match is None or match.signature.role == "harmless" or (kind == "code" and not match.signature.sticky):
            return None
        if message and _continues(match, line):
            if message.entry and (message.entry.event.role == "exception" or message.raised.message.endswith("Error:")):
                message.entry.absorbed = True
            return self._enter(spot, match, trace, message.raised.handled)
        return self._enter(spot, match, NO_TRACE, line.mild)

    def _know(self, number: int) -> None:
        if len(self._known) > _MAX_SHAPES:
            self._known = dict.fromkeys(list(self._known)[-_LONGEST_TRACEBACK:])
        self._known[number] = None

    def _note_traceback_rank(self, spot: Spot) -> None:
        """A traceback's own lines seldom name the rank, but the line that introduces it may."""
        introduction = (line.text for line in (spot.line, *spot.before[-1:]) if line.origin == spot.line.origin)
        named = (
            details.numbered(details.RANK, text)
            for text in introduction
            if re.search(r"(?i)error|exception|traceback", text)
        )
        rank = next((rank for rank in named if rank is not None), None)
        self._ranks = {} if rank is None else {self._tracebacks.chain_of(spot.line.origin): rank}

    def _message_of(self, spot: Spot) -> _Message | None:
        message = self._messages.get(spot.line.origin)
        return message if message and spot.number <= message.until else None

    def _enter_exception(self, spot: Spot, raised: Raised, texts: tuple[str, ...]) -> Entry | None:
        line = spot.line
        match = best_match(line.text, raised.message, texts, lambda: spot.surroundings(raised.trace))
        if match is None or match.signature.role in ("start", "success", "hint"):
            behind = (match.signature.cause,) if match and match.signature.cause else ()
            vague = bool(re.search(forms.WRAPPER, raised.message))
            match = Match(forms.EXCEPTION._replace(vague=vague, suspects=behind), {"message": raised.message[:300]})
        entry = None if match.signature.role == "harmless" else self._enter(spot, match, raised.trace, raised.handled)
        if len(self._messages) > _MAX_SHAPES:
            self._messages.clear()
        # Paddle's messages name a second, bare class before they say anything.
        if raised.trace.stack or not raised.message.endswith("Error:") or not self._message_of(spot):
            self._messages[line.origin] = _Message(raised, entry, spot.number + _MESSAGE_LINES)
        if raised.trace.stack:
            self._follow_until = spot.number + _MESSAGE_LINES + _LINK_LINES
        return entry

    def _enter(self, spot: Spot, match: Match, trace: Trace, handled: bool) -> Entry:
        line, signature = spot.line, match.signature
        if self._attempts.advance(signature, line):
            self._runs.clear()
        says = "" if signature.role == "exception" else signature.says
        who = (rank_of(line, match), line.origin, line.host, line.pid)
        key: Hashable = (self._log.number, self._attempts.number, who, says, trace.stack[:1], handled, _shape(line))
        if entry := self._table.entries.get(key):
            entry.count += 1
            if trace.uncaught:
                entry.event.trace = trace
        else:
            entry = new_entry(self._log, spot, match, trace, handled, self._attempts.number)
            if trace:
                entry.fallback_rank = self._ranks.get(trace.chain, entry.fallback_rank)
            if complaints.may_hide_one(entry.event):
                entry.event.complaints = self._complaints_before(spot, trace)
            self._table.add(key, entry)
        self._touched[entry] = (spot.index, spot.siblings[spot.part + 1 : spot.part + 1 + _REST])
        return entry

    def _complaints_before(self, spot: Spot, trace: Trace) -> tuple[Evidence, ...]:
        skipped = min(spot.number - trace.first_line, _LONGEST_TRACEBACK) if trace.first_line else 0
        found = complaints.complaints_in(complaints.lines_above(spot.window, spot.index, skipped), self._known)
        return tuple(
            Evidence(self._log.name, number, line.text.strip(), line.rank, line.host) for number, line in found
        )

    def _enter_last_words(self, window: Window) -> None:
        """A log may end with an error that no signature knows, or where the job was waiting."""
        above = partial(complaints.lines_above, window, len(window.block.lines))
        if (last := next(above(), None)) is None:
            return
        match = last_line_match(last[1].text, lambda: "\n".join([line.text for _, line in above()][::-1]))
        words = last if match else complaints.last_words(above(), self._known)
        if words and words[0] >= window.block.first:
            spot = Spot(window, words[0] - window.block.first, [words[1]], 0)
            event = self._enter(spot, match or Match(forms.LAST_WORDS, {}), NO_TRACE, False).event
            event.last_line = spot.number
            event.complaints += () if match else (event.evidence,)

    def _enter_divergence(self, streak: Streak, line: Line) -> None:
        match = Match(forms.DIVERGENCE, {"message": streak.summary})
        entry = lone_entry(self._log, match, line, streak.first.line or 0, NO_TRACE, self._attempts.number)
        entry.event.step, entry.event.last_line = streak.first.step, streak.last.line or 0
        self._table.add((self._log.number, forms.DIVERGENCE), entry)

    def _look_ahead(self, window: Window) -> None:
        """Notes what followed the last repeat of each message in this block."""
        sequel = progress.Sequel(window)
        for entry, (index, rest) in self._touched.items():
            event, line = entry.event, entry.line
            event.last_line = window.block.first + index
            if not entry.assertion and event.role not in ("start", "restart", "success"):
                event.retried = sequel.says_retry(line, index, rest)
                event.went_on = sequel.went_on(line, index, rest, progress.needed_after(event))
                if not event.went_on and progress.may_be_caught(event):
                    event.went_on = sequel.outlived(line, index)
                event.lines_after = 0 if event.went_on else sequel.ordinary_lines(line, index)
        self._touched.clear()

    def _enter_abandoned(self) -> None:
        """A log that ends inside a traceback shows a failure, though not which."""
        while self._tracebacks.abandoned:
            opened = self._tracebacks.abandoned.pop()
            if "Traceback" in opened.line.text and not opened.is_excused:
                match, line = Match(forms.CUT_TRACEBACK, {}), opened.line
                entry = lone_entry(self._log, match, line, opened.number, opened.trace(""), self._attempts.number)
                entry.event.last_line, entry.event.went_on = opened.last, opened.outlived
                self._table.add((self._log.number, line.origin, forms.CUT_TRACEBACK), entry)


def _shape(line: Line) -> bytes:
    return shape_of(re.sub(r"\b(?:0x)?[0-9a-f]{6,}\b", "", line.body[:600]).encode())


def _continues(match: Match, line: Line) -> bool:
    """Whether a line after an exception is part of its message, and not some other program's report."""
    signature = match.signature
    if signature.role not in ("proof", "sign", "relay", "peer") or signature.text == "Assertion":
        return False
    outside = has(signature.cause, Trait.ENDING) or re.search("NCCL (?:WARN|INFO)", line.text)
    return not outside and not re.match(r"\[?[IWEF]\d{3,8} |\[[IWEF] |\[?\d{4}-\d\d-\d\d|slurmstepd|srun:", line.text)
