"""A recording's launches by the addresses in their arguments. Nothing is decoded for it but graphs."""

import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator

from firstfault.recording.facts import PENDING, Flag, Kind, Record, Recording
from firstfault.sources.launches.pointers import words_of
from firstfault.sources.origins.kernel_kinds import is_collective

_REPLAYS = 3
"""Of each graph, up to the fault. The others touch the same memory."""
_NODE_LIMIT = 30_000

Order = tuple[int, int]
"""A record's sequence and, in a graph, the node's index."""


class LaunchIndex:
    """Of graphs, it has only the replays next to `fault`."""

    def __init__(self, recording: Recording, fault: Record) -> None:
        self._recording, self._fault = recording, fault
        self.launched: dict[Order, tuple[Record, int | None]] = {}
        self.blind: list[int] = []
        """The sequences of work that may have written anywhere."""
        self._alone: dict[int, list[Order]] = defaultdict(list)
        self._in_graphs: dict[int, list[Order]] = defaultdict(list)
        self._collectives: dict[int, bool] = {}
        low = min((each.base for each in recording.allocations), default=0)
        high = max((each.base + each.size for each in recording.allocations), default=0)
        for record, node, data in reversed(list(self._launches())):
            self.launched[order := (record.sequence, node or 0)] = record, node
            for word in set(words_of(data)):
                if low <= word < high:
                    (self._alone if node is None else self._in_graphs)[word].append(order)
        self._addresses = sorted({*self._alone, *self._in_graphs})

    def pointing_into(self, start: int, end: int, after: int, until: int) -> list[Order]:
        """In order, between two sequences. A graph may be replayed at any time after the first."""
        found: set[Order] = set()
        first, last = (bisect.bisect_left(self._addresses, each) for each in (start, end))
        for address in self._addresses[first:last]:
            alone = self._alone.get(address, [])
            found.update(alone[bisect.bisect_left(alone, (after + 1, 0)) : bisect.bisect_left(alone, (until + 1, 0))])
            found.update(order for order in self._in_graphs.get(address, ()) if order[0] > after)
        return sorted(found)

    def _is_collective(self, record: Record) -> bool:
        if record.subject not in self._collectives:
            self._collectives[record.subject] = is_collective(self._recording.decoder.work(record))
        return self._collectives[record.subject]

    def _launches(self) -> Iterator[tuple[Record, int | None, bytes]]:
        """The newest first."""
        decoder, room = self._recording.decoder, _NODE_LIMIT
        replays: Counter[tuple[int, bool]] = Counter()
        for record in reversed(self._recording.records):
            if record.kind > Kind.GRAPH or (record.result not in (0, PENDING) and record != self._fault):
                continue
            if record.kind != Kind.GRAPH:
                data = decoder.payload(record)
                if not data or (self._is_collective(record) if record.kind == Kind.KERNEL else not any(data[:8])):
                    self.blind.append(record.sequence)
                yield record, None, data
                continue
            is_later, is_known = record.sequence > self._fault.sequence, not record.flags & Flag.EDITED
            replays[record.subject, is_later] += 1
            if replays[record.subject, is_later] > (1 if is_later else _REPLAYS) and record.subject and is_known:
                continue
            nodes = decoder.graph(record) if is_known and (room > 0 or record == self._fault) else ()
            room -= len(nodes)
            if not nodes or any(each.work.kind <= Kind.GRAPH and not each.work.data for each in nodes):
                self.blind.append(record.sequence)
            yield from ((record, index, nodes[index].work.data) for index in reversed(range(len(nodes))))
