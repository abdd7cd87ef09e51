"""Dense arrays of any shape and order, wherever their bytes lie."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from firstfault.preflight.datasets.pieces import Array, Flaw, Lengths, Part, Place, Source, Values, cut_short
from firstfault.preflight.datasets.plan import Plan, has_token_labels
from firstfault.preflight.datasets.readers.elements import Element
from firstfault.preflight.datasets.readers.extents import Extent
from firstfault.preflight.datasets.readers.records import Record, Slot

Shape = tuple[int, ...]

_LONGEST_ROW = 1 << 21
"""Labels are read in whole rows, to see whether a row has any."""


def tensor(name: str, element: Element, shape: Shape, extent: Extent, *, fortran: bool = False) -> Source:
    """One column, whose rows are the first axis. The extent is shorter than the shape needs in a file cut short."""
    row = Slot(name, element, shape[1:])
    field = row.field
    has_label_rows = 0 < (field.width or 0) <= _LONGEST_ROW and has_token_labels(name)

    def parts(plan: Plan) -> Iterator[Part]:
        if not extent.size or not plan.wants(field):
            yield [extent.size]
        elif not fortran and (plan.splits(field) or has_label_rows):
            yield from Record.packed(row).parts(extent, plan)
        elif plan.splits(field):
            size = shape[0] * element.size
            for index, column in enumerate(row.split()):
                yield from Record.packed(column).parts(extent.part(index * size, size), plan)
        else:
            if len(shape) > 1:
                place = partial(_place, shape[:-1], False, 0)
                yield [Lengths(field, np.array(shape[-1:]), place, math.prod(shape[:-1]))]
            yield from map(read, extent.spans(element.size))

    def read(span: range) -> Part:
        for start, chunk in extent.chunks(span, element.size):
            values = Values(field, element.decode(chunk.view(element.stored)), partial(_place, shape, fortran, start))
            yield values._replace(first=partial(_first_by_row, shape, start)) if fortran else values
            yield chunk.size

    return Source(name, extent.size, [field], parts, _shortfall(name, shape, element.size, extent), lone=True)


def table(name: str, record: Record, shape: Shape, extent: Extent) -> Source:
    """A structured array."""
    parts = partial(record.parts, extent, locate=partial(_place, shape, False, 0))
    return Source(name, extent.size, record.fields, parts, _shortfall(name, shape, record.size, extent))


def archive(path: str, size: int, arrays: Sequence[Source], flaws: Sequence[Flaw]) -> Source:
    """A file of several arrays."""
    fields = [field for array in arrays for field in array.fields]
    flaws = [*flaws, *(flaw for array in arrays for flaw in array.flaws)]
    return Source(path, size, fields, lambda plan: (part for array in arrays for part in array.parts(plan)), flaws)


def _shortfall(name: str, shape: Shape, item_size: int, extent: Extent) -> list[Flaw]:
    needed = math.prod(shape) * item_size
    flaw = cut_short(f"its header gives {name} {needed:,} bytes, and {extent.size:,} are there")
    return [flaw] if extent.size < needed else []


def _place(shape: Shape, fortran: bool, start: int, index: int) -> Place:
    return Place(tuple(map(int, np.unravel_index(start + index, shape or (1,), order="F" if fortran else "C"))))


def _first_by_row(shape: Shape, start: int, mask: Array) -> int:
    stored = np.flatnonzero(mask)
    by_row = np.ravel_multi_index(np.unravel_index(start + stored, shape, order="F"), shape)
    return int(stored[np.argmin(by_row)])
