"""Which work had finished, which can't have started, and so which was running when the context died."""

from collections import Counter
from collections.abc import Iterator, Sequence

from firstfault.core.grouping import grouped
from firstfault.core.values import value_type
from firstfault.recording.facts import PENDING, Condition, Flag, Kind, Node, Record, Recording, Stream, Work

_GRAPH_LIMIT = 4
"""Unmarked replays of one graph all have the same nodes; only the first few are listed."""


@value_type
class Suspect:
    """A piece of work that may have been running."""

    record: Record
    work: Work
    node: int | None = None
    """Its index, when `record` launched a graph."""

    @property
    def key(self) -> tuple[int, int | None]:
        """What a recording's readings are filed under."""
        return self.record.sequence, self.node


class Progress:
    """What marks, synchronisations and events prove about one recording."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._records = [r for r in recording.records if r.stream in recording.streams and self._was_queued(r)]
        self._finished = {number: stream.finished for number, stream in recording.streams.items()}
        self._spread_finished()
        self._running = self._unfinished_work()
        self._trusted = self._replays_with_own_marks(self._running)
        for record in self._trusted:
            if any(node.marked_done for node in recording.decoder.graph(record)):
                self._finish(record.stream, record.sequence - 1)
        if self._trusted:
            self._spread_finished()
            self._running = self._unfinished_work()
        finished = (r.time for r in reversed(self._records) if r.is_work and r.sequence <= self._finished[r.stream])
        self.newest_finished = next(finished, 0)
        """When the last work that is known to have finished was launched."""

    def suspects(self) -> list[Suspect]:
        """Everything that may have been running, in the order of its launch."""
        found: list[Suspect] = []
        replays: Counter[int] = Counter()
        for record in self._running:
            replays[record.subject] += record.kind == Kind.GRAPH
            if not record.subject or replays[record.subject] <= _GRAPH_LIMIT:
                found += self._expand(record)
        return found

    def has_finished(self, record: Record) -> bool:
        """False also where that is only not known."""
        return record.sequence <= self._finished.get(record.stream, 0)

    def has_lost_work(self) -> bool:
        """Whether work that is not known to have finished is missing from the recording."""
        return any(
            stream.last_work > self._finished[number]
            and max(self._finished[number], stream.idle_until) + 1 < self._recording.first_sequence
            for number, stream in self._recording.streams.items()
        )

    def beside(self, suspect: Suspect) -> Iterator[tuple[Record, Work]]:
        """The work that may have run during or after the suspect, had it faulted: on other streams and branches."""
        own = suspect.record
        for record in self._not_held_back(stopped_at=own):
            unordered = record.stream != own.stream or record.flags & Flag.OVERLAP
            later = record.sequence > own.sequence or record.sequence > self._finished[record.stream]
            if record is not own and unordered and later:
                nodes = self._recording.decoder.graph(record) if record.kind == Kind.GRAPH else ()
                yield from [(record, node.work) for node in nodes] or [(record, self._recording.decoder.work(record))]
        if suspect.node is not None:
            nodes = self._recording.decoder.graph(own)
            ordered = _ancestors(nodes, {suspect.node}) | _descendants(nodes, {suspect.node}) | {suspect.node}
            yield from ((own, node.work) for index, node in enumerate(nodes) if index not in ordered)

    def _was_queued(self, record: Record) -> bool:
        fault = self._recording.fault
        # A blocking launch returns the error of its own kernel.
        return record.result in (0, PENDING) or bool(
            self._is_blocking(record) and fault and record.result == fault.code
        )

    def _is_blocking(self, record: Record) -> bool:
        return Condition.LAUNCH_BLOCKING in self._recording.conditions and record.kind in (Kind.KERNEL, Kind.GRAPH)

    def _finish(self, stream: int, sequence: int) -> None:
        if stream in self._finished:
            self._finished[stream] = max(self._finished[stream], sequence)

    def _spread_finished(self) -> None:
        """What finished work had to wait for has finished too."""
        passed: set[tuple[int, int, bool]] = set()
        for record in reversed(self._records):
            stream = self._recording.streams[record.stream]
            if record.is_work and _side(stream, record, partner=True) in passed:
                self._finish(record.stream, record.sequence)
            if record.sequence > self._finished[record.stream]:
                continue
            if record.kind == Kind.WAIT:
                self._finish(record.number, record.subject)
            elif record.is_work and (side := _side(stream, record)):
                passed.add(side)

    def _unfinished_work(self) -> list[Record]:
        return [record for record in self._not_held_back() if record.sequence > self._finished[record.stream]]

    def _not_held_back(self, stopped_at: Record | None = None) -> Iterator[Record]:
        """The work that is not behind a mark that never ran, nor behind `stopped_at`."""
        barriers: dict[int, int] = {}
        closed: set[int] = set()
        stalled: set[tuple[int, int, bool]] = set()
        for record in self._records:
            stream = self._recording.streams[record.stream]
            unfinished = record.sequence > self._finished[record.stream]
            # A call made while another thread was queueing the barrier may have got in ahead of it.
            if record.stream in barriers and not record.flags & Flag.OVERLAP:
                closed.add(record.stream)
            if unfinished and record.is_work and _side(stream, record, partner=True) in stalled:
                barriers.setdefault(record.stream, record.sequence)
                closed.add(record.stream)
            if record.is_work and not (unfinished and record.stream in closed):
                yield record
            if unfinished and (record is stopped_at or _is_barrier(record, barriers)):
                barriers.setdefault(record.stream, record.sequence)
            if unfinished and record.stream in barriers and (side := _side(stream, record)):
                stalled.add(side)

    def _replays_with_own_marks(self, running: Sequence[Record]) -> set[Record]:
        """A graph's slots speak of a replay only if they were reset before it, and no other replay can be running."""
        graph, replays = self._recording.decoder.graph, (record for record in running if record.kind == Kind.GRAPH)
        by_slot = grouped(replays, lambda record: next((node.slot for node in graph(record) if node.slot), 0))
        alone = (records[0] for slot, records in by_slot.items() if slot and len(records) == 1)
        return {record for record in alone if record.flags & (Flag.INNER_MARKS | Flag.OVERLAP) == Flag.INNER_MARKS}

    def _expand(self, record: Record) -> list[Suspect]:
        nodes = self._recording.decoder.graph(record) if record.kind == Kind.GRAPH else ()
        if not nodes:
            return [Suspect(record, self._recording.decoder.work(record))]
        settled: set[int] = set()
        if record in self._trusted:
            done = {index for index, node in enumerate(nodes) if node.marked_done}
            waiting = {index + node.beside for index, node in enumerate(nodes) if node.slot and not node.marked_done}
            settled = done | _ancestors(nodes, done) | _descendants(nodes, waiting)
        left = ((index, node.work) for index, node in enumerate(nodes) if index not in settled)
        return [Suspect(record, work, index) for index, work in left if work.kind != Kind.OTHER]


def _is_barrier(record: Record, barriers: dict[int, int]) -> bool:
    if record.kind == Kind.WAIT:
        return barriers.get(record.number, record.subject + 1) <= record.subject
    return record.kind == Kind.MARK and record.result == 0


def _side(stream: Stream, record: Record, *, partner: bool = False) -> tuple[int, int, bool] | None:
    """The legacy stream and blocking streams wait for each other. Only one thread's calls have a known order."""
    return (stream.context, record.thread, stream.legacy != partner) if stream.legacy or stream.blocking else None


def _ancestors(nodes: Sequence[Node], of: set[int]) -> set[int]:
    found: set[int] = set()
    for index in reversed(range(len(nodes))):
        if index in of or index in found:
            found.update(nodes[index].after)
    return found


def _descendants(nodes: Sequence[Node], of: set[int]) -> set[int]:
    found: set[int] = set()
    for index, node in enumerate(nodes):
        if any(earlier in of or earlier in found for earlier in node.after):
            found.add(index)
    return found
