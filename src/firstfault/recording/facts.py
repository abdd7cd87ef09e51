"""The facts in one process's recording."""

from __future__ import annotations

from collections.abc import Mapping
from enum import IntEnum, IntFlag
from typing import TYPE_CHECKING, NamedTuple

from firstfault.core.report import Frame, Note
from firstfault.core.values import value_type
from firstfault.recording.journal import Journal
from firstfault.recording.tensors import Operand

if TYPE_CHECKING:
    from firstfault.recording.decoder import Decoder
    from firstfault.recording.layout import Header
    from firstfault.recording.watcher_notes import Notes

Stack = tuple[Frame, ...]
"""Innermost first."""

PENDING = -1
"""The result of a call that had not returned."""


class Kind(IntEnum):
    """What a record or a graph's node is."""

    KERNEL = 1
    COPY = 2
    MEMSET = 3
    GRAPH = 4
    """Also anything else that we can't see into. A record with a name is a driver call that has no hook."""
    MARK = 5
    WAIT = 6
    OTHER = 7


_WORK = frozenset({*range(Kind.GRAPH + 1), Kind.OTHER})


class Flag(IntEnum):
    """Bits of a record's flags."""

    OVERLAP = 1
    DEPENDENT = 2
    INNER_MARKS = 4
    EDITED = 8


class Risk(IntEnum):
    """How likely a kernel is to fault, by its name."""

    PLAIN = 0
    CUSTOM = 1
    INDEXING = 2


class Condition(IntFlag):
    """What the recorder noticed about the process as a whole."""

    LAUNCH_BLOCKING = 1
    UNKNOWN_PYTHON = 2
    MARKS_REFUSED = 4
    UNWATCHED_CALL = 8
    LOST_LAUNCHES = 16
    LOST_ALLOCATIONS = 32
    SHARED_GPU = 64
    SHORT_QUEUE = 128
    NO_OPERATORS = 256
    LOST_LIFETIMES = 4096


class Memory(IntEnum):
    """How an allocation was made."""

    DEVICE = 1
    MAPPED = 2
    POOL = 3
    MANAGED = 4
    PINNED = 5
    IMPORTED = 6


class Record(NamedTuple):
    """One call that put something on a stream. A `Decoder` follows its references."""

    sequence: int
    time: int
    subject: int
    """For a wait, the sequence that it waits for."""
    stack: int
    detail: int
    number: int
    """Which launch of the process it is. For a wait, the stream that it waits for."""
    stream: int
    thread: int
    kind: int
    flags: int
    result: int

    @property
    def is_work(self) -> bool:
        """Whether it gives the GPU something to do, and is not only ordering."""
        return self.kind in _WORK


@value_type
class Stream:
    """A stream and how far it had got, in sequences."""

    id: int
    device: int
    context: int
    legacy: bool
    blocking: bool
    last_work: int
    finished: int
    """By its own marks and the job's synchronisations, everything up to here is done."""
    last_mark: int
    """The last one queued. It has not run if it is past `finished`."""
    idle_until: int


@value_type
class Allocation:
    """A range of memory that the driver gave to the process."""

    slot: int
    base: int
    size: int
    kind: int
    device: int
    born: int
    died: int
    """0 while it lives."""
    access: int
    offset: int
    ipc_handle: bytes | None

    def lives_at(self, sequence: int) -> bool:
        """Whether it existed when that record's call was made."""
        return self.born <= sequence and not self.is_freed_at(sequence)

    def is_freed_at(self, sequence: int) -> bool:
        return 0 < self.died <= sequence


@value_type
class Code:
    """What a replay needs of a kernel. It is recorded only under `--save replay`."""

    symbol: str
    image: int
    """The number by which the held process knows it; 0 if it was not kept."""
    image_size: int
    cluster: tuple[int, ...]
    """Zeros where the launch gave none."""
    cooperative: bool


@value_type
class Work:
    """A kernel, copy or memset, whether launched alone or as a node of a graph."""

    kind: int
    name: str = ""
    """Demangled, and whole."""
    risk: int = Risk.PLAIN
    stack: Stack = ()
    grid: tuple[int, ...] = ()
    block: tuple[int, ...] = ()
    parameters: tuple[tuple[int, int], ...] = ()
    """The offset and size of each in `data`."""
    data: bytes = b""
    """A kernel's parameters, or a transfer's destination, source and size."""
    operator: str | None = None
    operands: tuple[Operand, ...] = ()
    module: int = 0
    autograd_node: str | None = None
    forward_stack: Stack = ()
    notes: tuple[Note, ...] = ()
    """What the job had noted. A graph's nodes have none: those of its replay hold for them."""
    shared_bytes: int | None = None
    """The launch's dynamic shared memory."""
    code: Code | None = None
    captured_at: int = 0
    """For a graph's node, the journal's last position when it was captured."""


@value_type
class Node:
    """A node of a CUDA graph. Each comes after those that it depends on."""

    work: Work
    after: tuple[int, ...]
    slot: int
    """Where the mark that follows it is written; 0 without one."""
    marked_done: bool
    beside: int = 0
    """How many of the next nodes may run before that mark is written. The one after them waits for it."""


@value_type
class DriverError:
    """An error that the driver returned to the job."""

    code: int
    call: str
    time: int
    context: int = 0
    stack: Stack = ()


@value_type
class Recording:
    """One process, at one moment."""

    source: str
    header: Header
    notes: Notes
    pid: int | None
    host: str | None
    rank: int | None
    conditions: Condition
    first_sequence: int
    """From here on no record is missing."""
    records: tuple[Record, ...]
    streams: Mapping[int, Stream]
    allocations: tuple[Allocation, ...]
    gpus: Mapping[int, str]
    peers: tuple[int, ...]
    """Bit j of item i: device i may reach the memory of device j."""
    fault: DriverError | None
    """The first sticky error."""
    decoder: Decoder
    journal: Journal
    damage: tuple[str, ...]
