"""The recorder's structures: the twin of recorder/proxy/format.h."""

from __future__ import annotations

from struct import Struct
from typing import NamedTuple

VERSION = 2

RECORDS = 1 << 16
STREAMS = 4096
SLOTS = 16384
ALLOCATIONS = 1 << 15
JOURNAL_ENTRIES = 1 << 17
KEPT_ENTRIES = 1 << 17
OUTLIVED_ENTRIES = 1 << 14
DIGEST_PIECES = 32
DIGEST_PIECE = 64
NAMES_SIZE = 16 << 20
DETAILS_SIZE = 8 << 20
DEVICES = 64
ERRORS = 16

HEADER = Struct("<4I4Q3I3i56s")
ERROR = Struct("<iI4Q56s")
RECORD = Struct("<6Q2I2Hi")
STREAM = Struct("<IHh5Q")
ALLOCATION = Struct("<7QHhI64s")
JOURNAL = Struct("<3QIHH")
KEPT = Struct("<4QIHH")
ENTRY = Struct("<II")
NAME = Struct("<HH")
REPLAY = Struct("<3I3s1s")
PARAMETER = Struct("<HH")
CODE = Struct("<iIIHH")
FRAME = Struct("<Qq")
ARGUMENTS = Struct("<Q7Ii")
ORIGIN = Struct("<6Q")
GRAPH = Struct("<II")
NODE = Struct("<3QI2H")
EDGE = Struct("<III")
JOURNAL_COUNTS = Struct("<4Q")

FORMAT_1_ARGUMENTS = Struct("<Q6I")
FORMAT_1_ORIGIN = Struct("<5Q")

FAULT_AT = HEADER.size
RECOVERED_AT = FAULT_AT + ERROR.size
UUIDS_AT = RECOVERED_AT + ERRORS * ERROR.size
PEERS_AT = UUIDS_AT + 16 * DEVICES
JOURNAL_COUNTS_AT = PEERS_AT + 8 * DEVICES
HEADER_SIZE = JOURNAL_COUNTS_AT + JOURNAL_COUNTS.size

_PAGE = 64 << 10
SLOTS_AT = 0
HEADER_AT = _PAGE
RECORDS_AT = HEADER_AT + _PAGE
STREAMS_AT = RECORDS_AT + RECORDS * RECORD.size
ALLOCATIONS_AT = STREAMS_AT + STREAMS * STREAM.size
NAMES_AT = ALLOCATIONS_AT + ALLOCATIONS * ALLOCATION.size
DETAILS_AT = NAMES_AT + NAMES_SIZE
JOURNAL_AT = DETAILS_AT + DETAILS_SIZE
KEPT_AT = JOURNAL_AT + JOURNAL_ENTRIES * JOURNAL.size
OUTLIVED_AT = KEPT_AT + KEPT_ENTRIES * KEPT.size
SHARED_SIZE = OUTLIVED_AT + OUTLIVED_ENTRIES * KEPT.size

NAME_ENTRY, CODE_ENTRY, LIBRARY_ENTRY, STACK_ENTRY, ARGUMENTS_ENTRY, ORIGIN_ENTRY, GRAPH_ENTRY, NOTES_ENTRY = range(
    1, 9
)
NO_OPERAND, INTEGER_OPERAND, TENSOR_OPERAND, OPAQUE_OPERAND, LIST_OPERAND = range(5)
LEGACY_STREAM, BLOCKING_STREAM = 1, 2

DTYPES = {
    **dict(enumerate(("uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"))),
    11: "bool",
    15: "bfloat16",
}
"""By PyTorch's c10::ScalarType."""


def text(field: bytes) -> str:
    """A C string in a field of fixed size."""
    return field.partition(b"\0")[0].decode(errors="replace")


def has_fault(header: bytes) -> bool:
    """Whether the process had met a sticky error."""
    return bool(ERROR.unpack_from(header, FAULT_AT)[0] or Header.parse(header).mark_error)


def gpus(header: bytes) -> dict[int, str]:
    """The UUID of each device that the process has used."""
    from uuid import UUID  # Only a job that uses a GPU needs to wait for this.

    uuids = (header[at : at + 16] for at in range(UUIDS_AT, PEERS_AT, 16))
    return {device: f"GPU-{UUID(bytes=raw)}" for device, raw in enumerate(uuids) if any(raw)}


class JournalCounts(NamedTuple):
    """The fields that close the header. Format 1 has none, which reads as zeros."""

    journal_end: int
    journal_retired: int
    kept: int
    outlived: int

    @classmethod
    def parse(cls, header: bytes) -> JournalCounts:
        """From the header's bytes."""
        return cls._make(JOURNAL_COUNTS.unpack_from(header, JOURNAL_COUNTS_AT))


class Header(NamedTuple):
    """The plain fields that open the header."""

    version: int
    marks: int
    conditions: int
    python: int
    sequence: int
    launches: int
    names_end: int
    details_end: int
    streams: int
    allocations: int
    errors: int
    driver_version: int
    mark_error: int
    rank: int
    unwatched: bytes
    """A call that the job fetched in a version that the recorder doesn't know."""

    @property
    def python_version(self) -> str | None:
        """As `3.12`."""
        return f"{self.python >> 8}.{self.python & 255}" if self.python else None

    @property
    def driver(self) -> str | None:
        """The driver API's version, as `13.0`."""
        return f"{self.driver_version // 1000}.{self.driver_version % 1000 // 10}" if self.driver_version else None

    @classmethod
    def parse(cls, data: bytes) -> Header:
        """From the header's bytes."""
        return cls._make(HEADER.unpack_from(data))
