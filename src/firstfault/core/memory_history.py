"""How a job's memory use went."""

from firstfault.core.frame import Frame
from firstfault.core.values import value_type


@value_type
class MemoryHolder:
    """A line that holds memory, or handles."""

    kind: str
    """`tensors`, a kind of the driver's memory such as `plain`, `virtual` or `stream-ordered`, or a kind of handle."""
    count: int
    bytes: int | None = None
    """Null for handles. Small tensors are sampled, so their bytes and count are estimates."""
    site: Frame | None = None
    library: str | None = None
    """The file name of the library that called the driver."""


@value_type
class MemoryHistory:
    """One process's memory on one GPU over time. Each series is in bytes, and is empty where nothing is known."""

    pid: int
    rank: int | None = None
    host: str | None = None
    gpu: str | None = None
    device: int | None = None
    total: int | None = None
    """The GPU's size."""
    start: str | None = None
    """ISO 8601."""
    seconds: float = 0.0
    """The time that a series covers, in equal parts. A point is its part's highest level."""
    driver: tuple[int, ...] = ()
    """All that the process had from the driver, pools included."""
    pool: str | None = None
    reserved: tuple[int, ...] = ()
    """What the framework's pool held."""
    used: tuple[int, ...] = ()
    """What its live tensors took of that."""
    others: tuple[int, ...] = ()
    """Other processes on the GPU."""
    resident: tuple[int, ...] = ()
    """The process's host memory."""
    pinned: int = 0
    failures: int = 0
    """How many allocations failed, those that the job recovered from included."""
    holders: tuple[MemoryHolder, ...] = ()
    """Largest first: at the failure if there was one, else now in a running process, else each at its peak."""
    handles: tuple[MemoryHolder, ...] = ()
    """The live ones, by kind."""
