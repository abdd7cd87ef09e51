"""Reads the latest values that operators made, and what each was made from: the twin of recorder/operators/flow.c."""

from __future__ import annotations

import ctypes
import functools
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from .operators import OPERATORS
from .page import SLOT_SIZE, SLOTS_AT, VALUES, Page
from .places import STACKS, Place

NAN, PLUS_INFINITY, MINUS_INFINITY = 1, 2, 4
INFINITE = PLUS_INFINITY | MINUS_INFINITY
_WORKS, _READS = 1 << 17, 1 << 19
_IN_GRAPH = 1 << 31

_KINDS = ("operator", "kernel", "launch", "collective", "found", "unwritten", "end")
_ENDS = (None, "host", "choice", "loss", "weights")
_DTYPES = {5: "float16", 6: "float32", 7: "float64", 9: "complex64", 10: "complex128", 15: "bfloat16"}
_ALARMING = 3  # the word of a slot

Read = tuple[int, int, int]
"""The newest value in a storage at the time, and the range of bytes that was read."""


class Work(NamedTuple):
    """An operator, a kernel, or something else that a value came from."""

    kind: str
    """As `firstfault.sources.checks.facts.Made` has it."""
    name: str
    place: Place | None
    reads: tuple[Read, ...]
    numbers: tuple[float, ...]
    """Its arguments that are plain floats."""
    site: tuple[int, ...] | None
    """For a kernel that only the recorder saw."""
    is_test: bool


class Value(NamedTuple):
    serial: int
    work: Work
    start: int
    end: int
    dtype: str
    shape: tuple[int, ...]
    rest: int
    """The value that has the storage's other bytes, or 0."""
    link: int
    """For an input of a graph, what was there before its last replay, or 0."""
    is_dense: bool
    is_scanned: bool
    """Otherwise it has whatever its work read."""
    matters_as: str | None
    """For one that raises the alarm, the kind of place as `firstfault.sources.checks.facts.Nan` names it."""


class _Ring:
    """Its second half is for graphs."""

    def __init__(self, library: ctypes.CDLL, name: str, size: int, fields: str) -> None:
        self._size, self._entry = size, struct.Struct(fields)
        self._memory = (ctypes.c_char * (2 * size * self._entry.size)).in_dll(library, name)

    def index(self, serial: int) -> int:
        return serial % self._size + self._size * (serial >= _IN_GRAPH)

    def get(self, serial: int) -> tuple[Any, ...]:
        """Its fields after the serial number, or none once it is too old."""
        fields = self._entry.unpack_from(self._memory, self.index(serial) * self._entry.size)
        return fields[1:] if serial and fields[0] == serial else ()


class Flow:
    """The GPU's findings are in the page, and the rest in the library."""

    def __init__(self, page: Page, library: ctypes.CDLL) -> None:
        self._page, self._slots = page, page.words[SLOTS_AT // 4 :]
        self._values = _Ring(library, "firstfault_values", VALUES, "4I3B2?3Q8q")
        self._works = _Ring(library, "firstfault_works", _WORKS, "5I2B?qQI4xQI4x4d5Q")
        self._reads = _Ring(library, "firstfault_reads", _READS, "2I2Q")
        self._serials = (ctypes.c_uint32 * 6).in_dll(library, "firstfault_serials")
        self._work = functools.lru_cache(1024)(self._read_work)

    def get(self, serial: int) -> Value | None:
        """None once it is too old."""
        if not (fields := self._values.get(serial)) or not (work := self._work(fields[0])):
            return None
        _, rest, link, dtype, dimensions, end, is_dense, is_scanned, _, start, stop, *shape = fields
        sizes = tuple(shape[:dimensions])
        return Value(serial, work, start, stop, _DTYPES[dtype], sizes, rest, link, is_dense, is_scanned, _ENDS[end])

    def sources(self, read: Read) -> Iterator[Value]:
        """The values that have some of those bytes, the newest first."""
        serial, start, end = read
        while value := self.get(serial):
            if value.start < end and start < value.end:
                yield value
                if value.is_dense and value.start <= start and value.end >= end:
                    return
            serial = value.rest

    def latest(self) -> tuple[int, int]:
        """The serial numbers of the last value and the last work, outside graphs."""
        return self._serials[0], self._serials[2]

    def works_since(self, serial: int) -> Iterator[Work]:
        """The newest first."""
        for each in range(self._serials[2], serial, -1):
            if not (work := self._work(each)):
                return
            yield work

    def scanned_kinds(self, serial: int) -> int:
        """Which of NaN and the infinities the GPU has found so far."""
        at, words = self._values.index(serial) * SLOT_SIZE // 4, self._slots
        return (words[at] == serial) | (words[at + 1] == serial) << 1 | (words[at + 2] == serial) << 2

    def alarming(self) -> list[int]:
        """The serial numbers of the values that have raised the alarm, the oldest first and those of graphs last."""
        return sorted(set(self._slots[_ALARMING :: SLOT_SIZE // 4]) - {0})

    def dismiss(self, serials: list[int]) -> None:
        """Every replay has the same serial numbers, so what one found would pass for the next one's."""
        for serial in serials:
            self._slots[self._values.index(serial) * SLOT_SIZE // 4 + _ALARMING] = 0
        self._page.memory[SLOTS_AT + VALUES * SLOT_SIZE :] = bytes(VALUES * SLOT_SIZE)

    def _read_work(self, serial: int) -> Work | None:
        if not (fields := self._works.get(serial)):
            return None
        first, count, operator, node, kind, numbers, is_test, step, module, stack, *rest = fields
        place, forward = STACKS.place(stack, module), STACKS.place(rest[1], rest[0])
        if place:
            named = OPERATORS[node].name if node else None
            place = place._replace(step=None if step < 0 else step, node=named, forward=forward)
        reads = tuple(filter(None, map(self._reads.get, range(first, first + count))))
        name, site = OPERATORS[operator].name if operator else "", tuple(rest[6:]) if _KINDS[kind] == "launch" else None
        return Work(_KINDS[kind], name, place, reads, tuple(rest[2 : 2 + numbers]), site, is_test)
