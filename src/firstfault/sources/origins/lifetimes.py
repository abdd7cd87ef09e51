"""When each tensor and each of the driver's allocations was made and freed.

Time is a position in the journal. `position_of` places a launch on it.
"""

import bisect
from dataclasses import dataclass
from typing import cast

import numpy as np

from firstfault.core.grouping import grouped
from firstfault.recording.journal import Act, Allocator, Entry, Journal

_FOREVER = 2**63 - 1


@dataclass(eq=False)
class Lifetime:
    """One block of memory, from its allocation to its free. A pool's block may be larger than the tensor in it."""

    base: int
    size: int
    born: Entry
    died: Entry | None = None
    """Where a free went unseen, this is the next allocation at the same address."""

    @property
    def end(self) -> int:
        return self.base + self.size

    @property
    def is_pooled(self) -> bool:
        """Whether a framework's pool gave it out, and not the driver."""
        return self.born.allocator != Allocator.DRIVER

    def lives_at(self, position: int) -> bool:
        """Whether it existed once the journal had that many entries."""
        return self.born.position <= position and not (self.died and self.died.position <= position)


class Lifetimes:
    """All that the journal knows. From before its ring, those are the ones that lived on, or that a graph outlived."""

    def __init__(self, journal: Journal) -> None:
        self._entries = journal.entries
        self._sequences = [entry.sequence for entry in self._entries]
        self.all = np.array(_pair(self._entries), object)
        """In the order of their allocation."""
        self.has_pools = any(each.is_pooled for each in self.all)
        """Whether any framework's pool was seen into."""
        self._holders: dict[int, dict[bool, list[Lifetime]]] = {}
        self._bases = np.array([each.base % 2**62 for each in self.all], np.int64)
        self._ends = self._bases + np.array([each.size % 2**62 for each in self.all], np.int64)
        self._born = np.array([each.born.position for each in self.all], np.int64)
        self._died = np.array([each.died.position if each.died else _FOREVER for each in self.all], np.int64)

    def is_a_pool(self, allocation: Lifetime) -> bool:
        """Whether tensors were carved out of one of the driver's allocations."""
        first = self.overlapping(allocation.base, allocation.end, after=allocation.born.position)[:1]
        return any(each.is_pooled and allocation.lives_at(each.born.position) for each in first)

    def position_of(self, sequence: int) -> int:
        """The journal's last position when that record's call began."""
        count = bisect.bisect_left(self._sequences, sequence)
        return self._entries[count - 1].position if count else 0

    def at(self, address: int, position: int) -> Lifetime | None:
        """What held the address then: the tensor if there was one, or else the driver's allocation."""
        if address not in self._holders:  # A job's tensors come back to the same few addresses.
            self._holders[address] = grouped(self.overlapping(address, address + 1), lambda each: each.is_pooled)
        for is_pooled in (True, False):
            some = self._holders[address].get(is_pooled, [])
            count = bisect.bisect_right(some, position, key=lambda each: each.born.position)
            if count and some[count - 1].lives_at(position):
                return some[count - 1]
        return None

    def overlapping(
        self, start: int, end: int, *, after: int = 0, until: int = _FOREVER, outliving: int = 0
    ) -> list[Lifetime]:
        """Those that overlapped a range, were allocated between two positions and not freed by a third, in order."""
        part = slice(*np.searchsorted(self._born, (after, until), "right"))
        start, end = (min(max(each, 0), _FOREVER) for each in (start, end))
        fits = (self._bases[part] < end) & (self._ends[part] > start) & (self._died[part] > outliving)
        return cast(list[Lifetime], self.all[part][fits].tolist())

    def earlier(self, address: int, position: int) -> list[Lifetime]:
        """Those that held the address and were allocated by then, the latest first."""
        return self.overlapping(address, address + 1, until=position)[::-1]

    def last_freed(self, address: int, position: int) -> Lifetime | None:
        """The last tensor that had held the address and was gone by then, or else the last such allocation."""
        return next((each for each in self.earlier(address, position) if not each.lives_at(position)), None)


def _pair(entries: list[Entry]) -> list[Lifetime]:
    lifetimes = []
    alive: dict[tuple[int, int], Lifetime] = {}
    for entry in entries:
        if entry.kind in (Act.ALLOCATED, Act.FREED) and (ended := alive.pop((entry.address, entry.allocator), None)):
            ended.died = entry
        if entry.kind == Act.ALLOCATED:
            alive[entry.address, entry.allocator] = lifetime = Lifetime(entry.address, entry.size, entry)
            lifetimes.append(lifetime)
    return lifetimes
