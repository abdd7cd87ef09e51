"""Counts what is in a column and what is wrong with it. Tallies merge, so parts may be read in any order."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from firstfault.core.report import Number
from firstfault.preflight.datasets.model_config import IGNORE_INDEX
from firstfault.preflight.datasets.pieces import Array, Field, Gaps, Lengths, Place, Values, first_true
from firstfault.preflight.datasets.plan import Bounds, has_token_labels

Trouble = Literal["range", "not-finite", "stray", "length", "fraction", "missing", "unlabelled"]


@dataclass(frozen=True)
class Hit:
    """The first case of one trouble in one column, and how many there are."""

    file: int
    place: Place
    value: Number | str | None
    count: int
    files: frozenset[int]

    @property
    def row(self) -> int:
        return self.place.position[0]

    @property
    def order(self) -> tuple[int, tuple[int, ...]]:
        return self.file, self.place.position


@dataclass
class Tally:
    """One column. Its range leaves out NaN, the infinities and the ignored values."""

    column: Field
    bounds: Bounds
    count: int = 0
    minimum: Number | None = None
    maximum: Number | None = None
    lists: int = 0
    longest: int | None = None
    dtypes: set[str] = field(default_factory=set)
    hits: dict[Trouble, Hit] = field(default_factory=dict)

    def add(self, piece: Values | Lengths | Gaps, file: int) -> None:
        if isinstance(piece, Values):
            self._add_values(piece, file)
        elif isinstance(piece, Lengths):
            self._add_lengths(piece, file)
        else:
            self._note("missing" if piece.text is None else "stray", file, piece.place, piece.text, piece.total)

    def merge(self, other: Tally) -> None:
        self.count += other.count
        self.lists += other.lists
        self.dtypes |= other.dtypes
        if other.minimum is not None and other.maximum is not None:
            self._widen(other.minimum, other.maximum)
        if other.longest is not None:
            self.longest = max(self.longest or 0, other.longest)
        for trouble, hit in other.hits.items():
            self._keep(trouble, hit)

    @property
    def dtype(self) -> str:
        """Text has no types, and one float among its integers makes a column of floats."""
        dtypes = self.dtypes - {"integer"} if "float" in self.dtypes else self.dtypes
        return "/".join(sorted(dtypes)) or self.column.dtype

    def total(self, trouble: Trouble) -> int:
        return self.hits[trouble].count if trouble in self.hits else 0

    def _add_values(self, piece: Values, file: int) -> None:
        if not piece.array.size:
            return
        self.count += piece.array.size
        self.dtypes.add(piece.field.dtype)
        low, high = piece.extremes or self._span_from_zero(piece.array) or extremes(piece.array)
        limit = self.bounds.limit
        if low < 0 and piece.rows is not None and has_token_labels(self.column.name):
            self._find_unlabelled(piece, piece.rows, file)
        if isinstance(low, float) and (limit is not None or not (math.isfinite(low) and math.isfinite(high))):
            self._examine_floats(piece, file)
        elif ignored := [value for value in self.bounds.ignored if low <= value <= high]:
            self._examine(piece, file, piece.array, _none_of(piece.array, ignored))
        elif limit is not None and not 0 <= low <= high < limit:
            self._examine(piece, file, piece.array, None)
        else:
            self._widen(low, high)

    def _find_unlabelled(self, piece: Values, rows: Array, file: int) -> None:
        """Rows in which the loss would leave out every label. With a limit, -100 has to be allowed to count as such."""
        marks = [mark for mark in self.bounds.ignored if mark < 0] + [IGNORE_INDEX] * (self.bounds.limit is None)
        labelled = ~np.isin(piece.array, marks).ravel()
        starts = (np.cumsum(rows) - rows)[rows > 0]
        if (bare := starts[~np.logical_or.reduceat(labelled, starts)]).size:
            self._note("unlabelled", file, piece.place(int(bare[0])), _plain(piece.array.flat[bare[0]]), bare.size)

    def _span_from_zero(self, array: Array) -> tuple[Number, Number] | None:
        """Once 0 has been seen only a negative id can lower the minimum, and taken as unsigned it is the largest."""
        if self.minimum != 0 or array.dtype.kind not in "iu":
            return None
        top = int(array.view(f"u{array.itemsize}").max())
        return (0, top) if top <= np.iinfo(array.dtype).max else None

    def _examine_floats(self, piece: Values, file: int) -> None:
        with np.errstate(invalid="ignore"):  # Widening a signalling NaN raises the flag.
            array = piece.array.astype(np.float64)
        kept, finite = _none_of(array, self.bounds.ignored), np.isfinite(array)
        self._mark("not-finite", piece, file, kept & ~finite)
        kept &= finite
        self._examine(piece, file, array, kept)
        if self.bounds.limit is not None:
            self._mark("fraction", piece, file, kept & (array != np.floor(array)))

    def _examine(self, piece: Values, file: int, array: Array, kept: Array | None) -> None:
        rest = array if kept is None else array[kept]
        if not rest.size:
            return
        low, high = extremes(rest)
        self._widen(low, high)
        limit = self.bounds.limit
        if limit is None or 0 <= low <= high < limit:
            return
        outside = array < 0
        if high >= limit:
            outside |= array >= _least_from(limit, array)
        self._mark("range", piece, file, outside if kept is None else outside & kept)

    def _add_lengths(self, piece: Lengths, file: int) -> None:
        if not piece.array.size:
            return
        longest = int(piece.array.max())
        self.lists += piece.array.size * piece.repeat
        self.longest = max(self.longest or 0, longest)
        if self.bounds.max_length is not None and longest > self.bounds.max_length:
            mask = piece.array > self.bounds.max_length
            index = first_true(mask)
            self._note("length", file, piece.place(index), int(piece.array[index]), int(mask.sum()) * piece.repeat)

    def _mark(self, trouble: Trouble, piece: Values, file: int, mask: Array) -> None:
        if count := int(np.count_nonzero(mask)):
            index = piece.first(mask)
            self._note(trouble, file, piece.place(index), _plain(piece.array.flat[index]), count)

    def _note(self, trouble: Trouble, file: int, place: Place, value: Number | str | None, count: int) -> None:
        self._keep(trouble, Hit(file, place, value, count, frozenset([file])))

    def _keep(self, trouble: Trouble, hit: Hit) -> None:
        if known := self.hits.get(trouble):
            first = min(known, hit, key=lambda each: each.order)
            hit = replace(first, count=known.count + hit.count, files=known.files | hit.files)
        self.hits[trouble] = hit

    def _widen(self, low: Number, high: Number) -> None:
        self.minimum = low if self.minimum is None else min(self.minimum, low)
        self.maximum = high if self.maximum is None else max(self.maximum, high)


def extremes(array: Array) -> tuple[Number, Number]:
    """As Python numbers, which compare exactly whatever their types. Both are NaN if any element is."""
    return _plain(array.min()), _plain(array.max())


def _plain(number: np.generic | Number) -> Number:
    return float(number) if isinstance(number, float | np.floating) else int(number)


def _least_from(limit: int, array: Array) -> object:
    """The least number of the array's own type that is `limit` or more. NumPy would round a mixed comparison."""
    if array.dtype.kind != "f":
        return array.dtype.type(limit)
    return float(limit) if float(limit) >= limit else math.nextafter(float(limit), math.inf)


def _none_of(array: Array, values: list[Number]) -> Array:
    """Which elements equal none of `values`. For an integer array, each value must be within its range."""
    kept = np.ones(array.shape, dtype=bool)
    for value in values:
        if isinstance(value, float) and math.isnan(value):
            kept &= ~np.isnan(array)
        elif _plain(cast := array.dtype.type(value)) == value:
            kept &= array != cast
    return kept
