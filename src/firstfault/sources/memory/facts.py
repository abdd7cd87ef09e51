"""The facts in one process's ledger of memory and handles. Times are seconds since `Ledger.started`.

These go to `memory-PID-N.ffpart` field by field. Add fields only with a default, and rename none.
"""

from firstfault.core.frame import Frame
from firstfault.core.values import value_type

Stack = tuple[Frame, ...]

DEVICE_KINDS = frozenset({"plain", "virtual", "stream-ordered"})
"""The driver's allocations that take up a GPU's memory."""
MEMORY_KINDS = DEVICE_KINDS | {"managed", "pinned", "tensors"}


@value_type
class When:
    """A moment, by the clock and by the launches, allocations and library computations so far."""

    time: float = 0.0
    work: int = 0


@value_type
class Tally:
    """What a site held at one moment. A handle counts as one byte."""

    bytes: int = 0
    count: int = 0
    entries: int = 0
    """How many were seen: fewer than `count`, where small tensors were sampled."""
    pause: int = 0
    """The most work between two new highs."""
    since: When = When()
    """When it last held nothing."""
    grew: When = When()
    """Its last new high."""


@value_type
class Site:
    """One call stack that allocates memory, or creates handles, of one kind."""

    kind: str
    device: int
    stack: Stack = ()
    library: str = ""
    """The path of the one that made the call."""
    sizes: int = 0
    """How many different ones it asked for."""
    first_size: int = 0
    last_size: int = 0
    doubled: tuple[When, ...] = ()
    """When its count reached its last three powers of two, oldest first."""
    now: Tally = Tally()
    peak: Tally = Tally()
    at_failure: Tally = Tally()


@value_type
class Sample:
    """A reading that the watcher took."""

    time: float
    bytes: int


@value_type
class Neighbour:
    """Another process on a GPU. Its id is the driver's, which a container may not share."""

    pid: int
    bytes: int
    name: str = ""


@value_type
class Device:
    """One GPU's history, in buckets of `width` seconds. Each holds its highest level, but for `used_low`."""

    number: int
    gpu: str
    total: int
    width: float
    driver: tuple[int, ...] = ()
    reserved: tuple[int, ...] = ()
    used_low: tuple[int, ...] = ()
    used_high: tuple[int, ...] = ()
    now: tuple[int, ...] = ()
    """The levels after the last bucket, in the same order."""
    others: tuple[Sample, ...] = ()
    neighbours: tuple[Neighbour, ...] = ()
    free: int | None = None
    """When the watcher last looked while the process lived."""

    def __post_init__(self) -> None:
        series = self.driver, self.reserved, self.used_low, self.used_high
        if len(set(map(len, series))) != 1 or len(self.now) != len(series) or not self.width >= 1e-6:
            raise ValueError("its series do not fit together")

    @property
    def series(self) -> list[tuple[tuple[int, ...], int]]:
        """The four, each with the level that holds after its last bucket."""
        return list(zip((self.driver, self.reserved, self.used_low, self.used_high), self.now, strict=True))


@value_type
class Failure:
    """An allocation that failed, and how memory stood."""

    at: When
    refuser: str
    """`driver`, `pool`, or `library`: a handle could not be created, for whatever reason."""
    device: int
    call: str = ""
    size: int = 0
    """0 if it is not known."""
    stack: Stack = ()
    library: str = ""
    status: int = 0
    recovered: bool = False
    free: int | None = None
    total: int = 0
    driver: int = 0
    reserved: int = 0
    used: int = 0


@value_type
class Misuse:
    """A call that was given a bad handle."""

    at: When
    problem: str
    """`never-created`, `destroyed`, `other-device`, or `unknown`: not alive, as far as an incomplete ledger knows."""
    kind: str
    call: str
    handle: int
    result: int | None
    """None if the call did not return."""
    count: int = 1
    stack: Stack = ()
    made: Stack = ()
    destroyed: Stack = ()
    own_device: int = -1
    device: int = -1


@value_type
class Alive:
    """How many handles of one kind there are."""

    kind: str
    count: int


@value_type
class Ledger:
    """One process, at one moment."""

    pid: int
    host: str
    started: float
    """Seconds since the epoch."""
    seen: float = 0.0
    ended: bool = False
    rank: int | None = None
    active: When = When()
    """Its last work."""
    pools: tuple[str, ...] = ()
    devices: tuple[Device, ...] = ()
    sites: tuple[Site, ...] = ()
    """Only those that hold or held the most."""
    failure: Failure | None = None
    """The latest."""
    failures: int = 0
    misuses: tuple[Misuse, ...] = ()
    handles: tuple[Alive, ...] = ()
    pinned: int = 0
    resident: tuple[Sample, ...] = ()
    source: str = ""
