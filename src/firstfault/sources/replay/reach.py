"""The memory that a launch can reach from a pointer."""

import bisect
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from firstfault.recording.facts import Allocation, Memory, Recording
from firstfault.recording.tensors import ITEM_SIZES, Operand
from firstfault.sources.launches.pointers import can_reach
from firstfault.sources.launches.progress import Suspect
from firstfault.sources.origins.access import tensors_in
from firstfault.sources.origins.lifetimes import Lifetimes
from firstfault.sources.replay.manifest import Span

PAGE = 2 << 20
"""The unit in which the driver maps memory, and so in which an access faults."""
_MARGIN = 4096
"""Saved on both sides of a tensor, for a kernel that reads just outside it."""
_SURROUNDINGS = 64 << 20
"""So far from a tensor, an access that didn't fault in the job doesn't in a replay."""
_LARGEST_ALLOCATION, _WINDOW = 1 << 30, 32 << 20
"""A larger one is taken for a pool that we can't see into, such as XLA's. A pointer into it reaches for a window."""


class Extent(NamedTuple):
    """What one pointer leads to."""

    start: int
    end: int
    bounds: Span | None
    """Those of its tensor, if that was alive."""
    is_window: bool = False
    is_a_peer_s: bool = False


class Reach:
    """Memory as it lay from some launch until the fault, seen from one GPU."""

    def __init__(self, recording: Recording, since: int, device: int) -> None:
        self._lifetimes = Lifetimes(recording.journal)
        mapped = (each for each in recording.allocations if not each.is_freed_at(since))
        # Another GPU's memory must stay unmapped, so that a pointer to it faults again.
        reached = (each for each in mapped if can_reach(recording, device, each))
        self._allocations = sorted(reached, key=lambda each: each.base)
        self._spans = merged(map(_span, self._allocations))
        self._edges = np.array(self._spans, np.uint64).ravel()
        self._bases = [each.base for each in self._allocations]
        self._freed: dict[int, list[Span]] = {}

    def pointers_in(self, data: bytes) -> list[int]:
        """The aligned words that point into the job's memory."""
        words = np.frombuffer(data, "<u8", len(data) // 8)
        return [int(word) for word in np.unique(words[np.searchsorted(self._edges, words, "right") % 2 == 1])]

    def extent(self, address: int, suspect: Suspect) -> Extent:
        """For one of `pointers_in`."""
        position = suspect.work.captured_at or self._lifetimes.position_of(suspect.record.sequence)
        if any(start <= address < end for start, end in self.freed_before(suspect)):
            return Extent(address, address, None)
        allocation = self._allocation(address)
        if allocation.kind == Memory.IMPORTED:
            return Extent(address, address, None, is_a_peer_s=True)
        low, high = next(span for span in self._spans if span[0] <= address < span[1])
        alive = self._lifetimes.at(address, position)
        tensor = alive if alive and alive.is_pooled else self._lifetimes.last_freed(address, position)
        if tensor and tensor.is_pooled and tensor.born.sequence + 1 >= allocation.born:
            bounds = _tightened((tensor.base, tensor.end), suspect.work.operands) if tensor is alive else None
            return Extent(max(tensor.base - _MARGIN, low), min(tensor.end + _MARGIN, high), bounds)
        if allocation.kind != Memory.MAPPED:  # Mappings that touch are often one array.
            low, high = _span(allocation)
        if high - low > _LARGEST_ALLOCATION:
            return Extent(max(address - _MARGIN, low), min(address + _WINDOW, high), None, is_window=True)
        return Extent(low, high, (low, high))

    def mappings(self, extents: Iterable[Extent]) -> list[Span]:
        """The pages that a replay maps."""
        reached = merged((each.start, each.end) for each in extents)
        near = merged((start - _SURROUNDINGS, end + _SURROUNDINGS) for start, end in reached)
        on_gpu = merged(_span(each) for each in self._allocations if each.kind != Memory.PINNED)
        around = ((max(start, low), min(end, high)) for start, end in near for low, high in on_gpu)
        return _pages((*reached, *around))

    def freed_before(self, suspect: Suspect) -> list[Span]:
        """The pages that an earlier launch could still use, and this one could not."""
        sequence = suspect.record.sequence
        if sequence not in self._freed:
            gone = _pages(_span(each) for each in self._allocations if each.is_freed_at(sequence))
            kept = _pages(_span(each) for each in self._allocations if gone and not each.is_freed_at(sequence))
            self._freed[sequence] = [gap for span in gone for gap in gaps(*span, kept)]
        return self._freed[sequence]

    def _allocation(self, address: int) -> Allocation:
        below = reversed(self._allocations[: bisect.bisect_right(self._bases, address)])
        return next(each for each in below if address < each.base + each.size)


def merged(spans: Iterable[Span]) -> list[Span]:
    """In order, with those that touch joined."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((start, end))
    return joined


def gaps(start: int, end: int, taken: Sequence[Span]) -> Iterator[Span]:
    """What `taken`, which is in order, leaves between the two."""
    for low, high in (*taken, (end, end)):
        if start < min(low, end):
            yield start, min(low, end)
        start = max(start, high)


def _span(allocation: Allocation) -> Span:
    return allocation.base, allocation.base + allocation.size


def _pages(spans: Iterable[Span]) -> list[Span]:
    return merged((start - start % PAGE, end + -end % PAGE) for start, end in spans if start < end)


def _tightened(block: Span, operands: tuple[Operand, ...]) -> Span:
    """A pool rounds sizes up. An operator's tensors say where the data really ends."""
    inside = [each for each in tensors_in(operands) if block[0] <= each.address < block[1]]
    known = inside and all(each.dtype in ITEM_SIZES for each in inside)
    end = max(each.address + each.span for each in inside) if known else block[1]
    return block[0], min(end + -end % 16, block[1])  # Vector loads may read to the end of their 16 bytes.
