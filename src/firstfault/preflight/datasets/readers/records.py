"""Fixed-size records: a raw file's, a structured array's, an array's rows, or single numbers."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate, groupby

import numpy as np

from firstfault.preflight.datasets.pieces import Array, Field, Lengths, Locator, Part, Place, Values
from firstfault.preflight.datasets.plan import Plan
from firstfault.preflight.datasets.readers.elements import Element
from firstfault.preflight.datasets.readers.extents import Extent

LARGEST_RECORD = 16 << 20
_FOLD = 4096


@dataclass(frozen=True)
class Slot:
    """One field of a record."""

    name: str
    element: Element
    shape: tuple[int, ...] = ()
    offset: int = 0

    @cached_property
    def field(self) -> Field:
        return Field(self.name, self.element.kind, self.element.name, self.shape[0] if len(self.shape) == 1 else None)

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    @property
    def size(self) -> int:
        return self.width * self.element.size

    def split(self) -> list[Slot]:
        parts = enumerate(self.field.split())
        return [Slot(part.name, self.element, (), self.offset + index * self.element.size) for index, part in parts]


@dataclass(frozen=True)
class Record:
    slots: Sequence[Slot]
    size: int

    @classmethod
    def packed(cls, *slots: Slot) -> Record:
        """With no padding."""
        *offsets, size = accumulate((slot.size for slot in slots), initial=0)
        return cls([replace(slot, offset=at) for slot, at in zip(slots, offsets, strict=True)], size)

    @property
    def fields(self) -> list[Field]:
        return [slot.field for slot in self.slots]

    def parts(self, extent: Extent, plan: Plan, locate: Locator = lambda row: Place((row,))) -> Iterator[Part]:
        """Reads the extent's whole records. `locate` says where each one is, by its index."""
        slots = [part for slot in self.slots for part in (slot.split() if plan.splits(slot.field) else [slot])]
        if wanted := [slot for slot in slots if slot.width and plan.wants(slot.field)]:
            yield from (_read(extent, span, self.size, wanted, locate) for span in extent.spans(self.size))
        else:
            yield [extent.size]


def _read(extent: Extent, span: range, size: int, slots: list[Slot], locate: Locator) -> Part:
    for slot in slots:
        if slot.shape:
            place = partial(_place, locate, span.start, slot.shape[:-1])
            yield Lengths(slot.field, np.array(slot.shape[-1:]), place, len(span) * math.prod(slot.shape[:-1]))
    runs = [list(run) for _, run in groupby(slots, lambda slot: slot.element)]
    for start, chunk in extent.chunks(span, size):
        for slot, lanes, extremes in (each for run in runs for each in _columns(chunk.reshape(-1, size), run)):
            rows = np.broadcast_to(slot.width, len(lanes)) if len(slot.shape) == 1 else None
            yield Values(slot.field, lanes, partial(_place, locate, start, slot.shape), extremes, rows=rows)
        yield chunk.size


def _columns(rows: Array, run: Sequence[Slot]) -> Iterator[tuple[Slot, Array, tuple[float, float] | None]]:
    """The values of neighbouring slots of one type, whose extremes one pass finds for all."""
    element = run[0].element
    step, first, end = element.size, run[0].offset, run[-1].offset + run[-1].size
    if any((slot.offset - first) % step or not first <= slot.offset <= end - slot.size for slot in run):
        yield from (each for slot in run for each in _columns(rows, [slot]))
        return
    if first % step == rows.shape[1] % step == 0 and 2 * (end - first) >= rows.shape[1]:
        first, end = 0, rows.shape[1]  # Reducing a few foreign bytes too is cheaper than copying the run out.
    lanes = element.decode(np.ascontiguousarray(rows[:, first:end].view(element.stored)))
    if len(run) == 1 and run[0].width == lanes.shape[1]:
        yield run[0], lanes, None
        return
    bounds = [((slot.offset - first) // step, (slot.offset + slot.size - first) // step) for slot in run]
    lows, highs = (_by_slot(extreme, lanes, bounds) for extreme in (np.minimum, np.maximum))
    for slot, (left, right), low, high in zip(run, bounds, lows, highs, strict=True):
        yield slot, lanes[:, left:right], (low, high)


def _by_slot(extreme: np.ufunc, lanes: Array, bounds: list[tuple[int, int]]) -> list[float]:
    """Each slot's extreme. NumPy is slow down the columns of a narrow array, so many rows are folded into one first."""
    rows, width = lanes.shape
    fold = max(1, min(rows, _FOLD // width))
    even = rows - rows % fold
    folded = extreme.reduce(lanes[:even].reshape(-1, fold * width), axis=0).reshape(fold, width)
    by_lane = extreme.reduce(np.concatenate([folded, lanes[even:]]), axis=0)
    return list(extreme.reduceat(np.concatenate([by_lane, by_lane[:1]]), np.ravel(bounds))[::2].tolist())


def _place(locate: Locator, start: int, inner: tuple[int, ...], index: int) -> Place:
    record, rest = divmod(index, math.prod(inner))
    return Place((*locate(start + record).position, *map(int, np.unravel_index(rest, inner))))
