"""Which launches the job had put in order: by a stream, by an event, or by waiting on the host.

Whatever is unclear counts as ordered, so that a race is never inferred from a gap in the recording.
"""

import bisect
from collections import defaultdict

from firstfault.recording.facts import Kind, Record, Recording
from firstfault.recording.journal import Act, Allocator, Entry

Clock = dict[int, int]
"""For each stream, the sequence up to which its work is done."""
_HOST = -1
"""It waits as a stream does, and all streams wait with it."""


class Ordering:
    """Vector clocks over one recording."""

    def __init__(self, recording: Recording) -> None:
        self._streams = recording.streams
        self._whole_from = max(recording.first_sequence, recording.journal.first_sequence)
        self._changes: dict[int, list[tuple[int, Clock]]] = defaultdict(lambda: [(0, {})])
        self._follow(recording)

    def precedes(self, first: Record, second: Record) -> bool:
        """Whether the first had to finish before the second could start."""
        if first.sequence >= second.sequence:
            return False
        if first.stream == second.stream or not self._is_explicit(first) or not self._is_explicit(second):
            return True
        return self._clock(second.stream, second.sequence).get(first.stream, 0) >= first.sequence

    def are_unordered(self, one: Record, other: Record) -> bool:
        """Whether nothing kept either from running before, during or after the other."""
        return one.sequence != other.sequence and not self.precedes(one, other) and not self.precedes(other, one)

    def host_saw_finish(self, record: Record, before: int) -> bool:
        """Whether the host had waited for the record by the time of that sequence's call."""
        return not self._is_explicit(record) or self._at(_HOST, before).get(record.stream, 0) >= record.sequence

    def _is_explicit(self, record: Record) -> bool:
        """A blocking stream also follows the legacy stream's events and synchronisations, which leave no record."""
        stream = self._streams.get(record.stream)
        return stream is not None and not stream.blocking and record.sequence >= self._whole_from

    def _clock(self, stream: int, sequence: int) -> Clock:
        """What had to be done before the stream's record of that sequence."""
        return _joined(self._at(stream, sequence), self._at(_HOST, sequence))

    def _at(self, stream: int, sequence: int) -> Clock:
        changes = self._changes[stream]
        return changes[bisect.bisect_right(changes, sequence, key=lambda change: change[0]) - 1][1]

    def _follow(self, recording: Recording) -> None:
        waits = (record for record in recording.records if record.kind == Kind.WAIT)
        both: list[Record | Entry] = [*waits, *filter(_orders, recording.journal.entries)]
        for item in sorted(both, key=lambda each: each.sequence):
            if isinstance(item, Record):
                self._hold_back(item.stream, item.sequence, self._after(item.number, item.subject))
            elif item.kind == Act.SYNCED:
                self._hold_back(_HOST, item.sequence + 1, self._after(item.address, item.size))
            else:
                waiter = item.address if item.kind == Act.BLIND_WAIT else _HOST
                self._hold_back(waiter, item.sequence + 1, dict.fromkeys(self._streams, item.sequence))

    def _after(self, stream: int, sequence: int) -> Clock:
        return _joined(self._clock(stream, sequence), {stream: sequence})

    def _hold_back(self, stream: int, sequence: int, clock: Clock) -> None:
        self._changes[stream].append((sequence, _joined(self._changes[stream][-1][1], clock)))


def _orders(entry: Entry) -> bool:
    """The driver waits for the whole GPU before it frees memory."""
    return entry.kind in (Act.SYNCED, Act.BLIND_WAIT) or (entry.kind, entry.allocator) == (Act.FREED, Allocator.DRIVER)


def _joined(one: Clock, other: Clock) -> Clock:
    return one | {stream: sequence for stream, sequence in other.items() if sequence > one.get(stream, 0)}
