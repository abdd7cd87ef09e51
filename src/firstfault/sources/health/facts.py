"""What was seen of a GPU's health while a job ran. Times are seconds since the epoch."""

from firstfault.core.values import value_type


@value_type
class XidEvent:
    """One of the driver's error reports. It may be about any process on the GPU."""

    number: int
    time: float
    line: str | None = None
    """From the kernel's log."""
    pid: int | None = None
    """The process that the line names, by its id outside any container."""


@value_type
class Counters:
    """ECC errors since the driver was loaded; None without ECC."""

    time: float
    uncorrected: int | None = None
    corrected: int | None = None
    lost: bool = False
    """The GPU no longer answers."""
    clock_events: int = 0
    """NVML's bits for what holds its clock down."""


@value_type
class GpuHealth:
    """One GPU that the job used."""

    uuid: str
    host: str
    source: str
    name: str | None = None
    address: str | None = None
    first: Counters | None = None
    last: Counters | None = None
    xids: tuple[XidEvent, ...] = ()
    """Oldest first."""
    xids_since: float | None = None
    """From when no Xid can have been missed. None if they could not be followed."""
