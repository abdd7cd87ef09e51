"""What the host did between launches: the twin of recorder/proxy/journal.c."""

from enum import IntEnum
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from firstfault.core.values import value_type
from firstfault.recording import layout
from firstfault.recording.arenas import Cursor

_NO_COUNTS = layout.JournalCounts(0, 0, 0, 0)


class Act(IntEnum):
    """What an entry says. recorder/proxy/format.h has the meaning of each one's `address` and `size`."""

    ALLOCATED = 1
    FREED = 2
    SYNCED = 5
    BLIND_WAIT = 6
    DIGESTED = 7
    INSTANTIATED = 8


class Allocator(IntEnum):
    """Who gave out a piece of memory."""

    DRIVER = 0
    PYTORCH = 1
    PYTORCH_PINNED = 2
    CUPY = 3


class Entry(NamedTuple):
    """One thing that the host did."""

    position: int
    """From 1."""
    address: int
    size: int
    stack: int
    sequence: int
    """It came after this record's call began, and before the next one's."""
    kind: int
    allocator: int


@value_type
class Journal:
    """Only the copy that is taken at a fault has one. It is decoded on demand."""

    ring: bytes = b""
    kept: bytes = b""
    counts: layout.JournalCounts = _NO_COUNTS
    last_sequence: int = 0

    @cached_property
    def entries(self) -> list[Entry]:
        """In order. Up to `retired`, there are only allocations that were still alive then or that a graph outlived."""
        ring = Cursor(self.ring).read_many(layout.JOURNAL)
        if len(ring) != self.counts.journal_end - self.retired or (self.counts.kept and not self.kept):
            return []
        rows = sorted(row for row in Cursor(self.kept).read_many(layout.KEPT) if 0 < row[0] <= self.retired)
        rows += [(position, *row) for position, row in enumerate(ring, self.retired + 1)]
        entries, sequence = [], self.last_sequence
        for position, address, size, stack, low_bits, kind, allocator in reversed(rows):
            sequence -= (sequence - low_bits) % 2**32
            entries.append(Entry(position, address, size, stack, sequence, kind, allocator))
        return entries[::-1]

    def gave_out_again(self, address: int, sequence: int) -> bool:
        """Whether an allocator is known to have given this address to a new owner after that record's call."""
        later = takewhile(lambda entry: entry.sequence >= sequence, reversed(self.entries))
        return any(entry.kind == Act.ALLOCATED and 0 <= address - entry.address < entry.size for entry in later)

    @property
    def retired(self) -> int:
        """The last position that has left the ring."""
        return self.counts.journal_retired

    @cached_property
    def first_sequence(self) -> int:
        """From this record on, nothing that the host did is missing."""
        return next((entry.sequence + 1 for entry in self.entries if entry.position > self.retired > 0), 0)
