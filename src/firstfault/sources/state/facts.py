"""What the agent says of a process's state, and what a state's folder and `state-N.ffpart` hold."""

import math
from dataclasses import field
from typing import Any

from firstfault.core.values import value_type

KIND, VERSION = "state", 1
FORMAT, MANIFEST = 1, "state.json"

DTYPES = {
    "bool": ("BOOL", 1),
    "uint8": ("U8", 1),
    "int8": ("I8", 1),
    "float8_e4m3fn": ("F8_E4M3", 1),
    "float8_e5m2": ("F8_E5M2", 1),
    "int16": ("I16", 2),
    "uint16": ("U16", 2),
    "float16": ("F16", 2),
    "bfloat16": ("BF16", 2),
    "int32": ("I32", 4),
    "uint32": ("U32", 4),
    "float32": ("F32", 4),
    "int64": ("I64", 8),
    "uint64": ("U64", 8),
    "float64": ("F64", 8),
    "complex64": ("C64", 8),
}
"""By PyTorch's name: the one in safetensors, and the size of an element."""


class Refusal(Exception):
    """The message completes "No state was saved"."""


@value_type
class Entry:
    """One tensor, or one rank's box of it, in the job's memory."""

    file: str
    name: str
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    address: int
    device: int
    """-1 for the host."""
    whole: tuple[int, ...]
    offsets: tuple[int, ...]
    is_split: bool = False
    is_copy: bool = False
    is_needed: bool = True
    """False for a buffer."""
    first: int = 0
    since: int = 0
    """The updates after which it first existed, and has been at this address."""

    @property
    def item_size(self) -> int:
        return DTYPES[self.dtype][1]

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.item_size

    @property
    def span(self) -> int:
        """From its first byte to its last."""
        last = sum((length - 1) * stride for length, stride in zip(self.shape, self.strides, strict=True))
        return (last + 1) * self.item_size if self.size else 0


@value_type
class Layout:
    entries: tuple[Entry, ...] = ()
    small: tuple[tuple[tuple[str, ...], str, str], ...] = ()
    """For each of the optimizers' values on the host: its parameter's names, its key, and its dtype if it has one."""
    optimizers: tuple[str, ...] = ()
    rank: int | None = None
    world: int = 1
    is_replica: bool = False
    unsaved: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    problem: str | None = None

    @property
    def is_split(self) -> bool:
        return any(entry.is_split for entry in self.entries)


@value_type
class StepRecord:
    number: int
    steps: tuple[int, ...]
    values: tuple[Any, ...]
    generators: Any
    counts: tuple[dict[str, int | float], ...] = ()
    """Numbers that the optimizers keep outside their state."""
    is_between: bool = False
    """Another optimizer, which steps after every so many, had its turn next."""


@value_type
class ScheduleRecord:
    number: int
    groups: Any
    schedulers: tuple[Any, ...]
    behind: bool = False
    """The schedulers step once for each update, and had not yet for this one. A scheduler's own word counts first."""
    changed: str | None = None
    """A weight that the job changed between this update and the next."""


@value_type
class RankState:
    """`rank-N.json`: what one rank's host held."""

    generators: Any
    schedule: ScheduleRecord
    values: tuple[tuple[str, str, str, Any], ...]
    """A parameter's name, the key in its state, the dtype or nothing, and the value."""
    doubts: tuple[str, ...] = ()
    unrestored: tuple[str, ...] = ()
    size: int = 0
    """Of the tensors that it wrote."""
    steps: tuple[int, ...] = ()
    counts: tuple[dict[str, int | float], ...] = ()
    """Both as in `StepRecord`."""


@value_type
class Manifest:
    """`state.json`."""

    firstfault_state: int
    step: int
    optimizers: tuple[str, ...]
    doubts: tuple[str, ...] = ()
    """With any, it is suspect."""
    unrestored: tuple[str, ...] = ()
    size: int = 0
    arguments: str = "model, optimizer"
    """What `load_state` takes after the path."""


@value_type
class Rescue:
    """One try. It has a `manifest` or a `problem`."""

    path: str = ""
    """Relative to the watcher's own folder."""
    manifest: Manifest | None = None
    problem: str | None = None
    source: str = field(default="", compare=False)
