"""What the checks covered and found: the content of `checks.ffpart`."""

from enum import IntFlag
from typing import Literal

from firstfault.core.report import Frame, Launch
from firstfault.core.values import value_type

KIND, VERSION = "checks", 1

Stack = tuple[Frame, ...]
Site = tuple[int, int, int, int, int]
"""A `struct launch_site`, whose references are into the process's recording."""


class Holds(IntFlag):
    """What a scan can find."""

    NAN = 1
    PLUS_INFINITY = 2
    MINUS_INFINITY = 4


@value_type
class Scanned:
    dtype: str
    shape: tuple[int, ...]
    kinds: int
    """Bits of `Holds`."""


@value_type
class Made:
    """A tensor on a NaN's trail, and the work that made it."""

    tensor: Scanned
    kind: Literal["operator", "kernel", "launch", "collective", "found", "unwritten", "end"]
    """A `kernel` is Triton's, and a `launch` any other that is hand-written. What was `found` came from no operator."""
    name: str
    numbers: tuple[str, ...] = ()
    stack: Stack = ()
    forward: Stack = ()
    node: str | None = None
    step: int | None = None
    site: Site | None = None


@value_type
class Fused:
    """A call inside a compiled function, which is in a kernel's name and can make a NaN."""

    operator: str
    stack: Stack


@value_type
class Nan:
    """A NaN or an infinity that mattered."""

    made: Made
    reached: Made
    end: Literal["loss", "weights", "choice", "host", "gradient", "test"]
    inputs: tuple[Scanned, ...] = ()
    knows_inputs: bool = True
    became_nan: Made | None = None
    given: Made | None = None
    """Where an infinity was put in on purpose, of which `made` made a NaN."""
    module: str | None = None
    fused: tuple[Fused, ...] = ()


@value_type
class Hazard:
    """A use of memory that would have crashed nothing."""

    kind: Literal["margin", "freed", "race", "race-after-reuse"]
    launch: Launch
    size: int
    allocated: Stack = ()
    freed: Stack = ()
    other: Launch | None = None
    """In a race, the earlier of the two."""
    writes: bool = False
    other_writes: bool = False
    first: int = 0
    last: int = 0
    """With `first`, the bytes of a margin that were written, counted from the tensor's start."""
    step: int | None = None


@value_type
class Caught:
    """One of the two, in one process."""

    pid: int
    time: float
    rank: int | None = None
    nan: Nan | None = None
    hazard: Hazard | None = None

    @property
    def is_second_hand(self) -> bool:
        """Ranks share their gradients, and with them one rank's NaN."""
        return bool(self.nan and self.nan.made.kind == "collective")

    @property
    def stops_job(self) -> bool:
        """A NaN that the job only tested for may be one that it deals with."""
        return not self.nan or self.nan.end != "test"


@value_type
class Checked:
    """One watcher's job."""

    checks: tuple[str, ...]
    host: str
    limits: tuple[str, ...] = ()
    """Sentences on what went unchecked."""
    caught: tuple[Caught, ...] = ()
    source: str = ""
