"""What came of running saved launches again."""

from typing import Literal

from firstfault.core.frame import Frame
from firstfault.core.values import value_type


@value_type
class Access:
    """The first bad access that compute-sanitizer saw."""

    what: str
    """Such as `Invalid __global__ read of size 4 bytes`."""
    site: Frame | None = None
    """In the kernel's source. It has a line only if the kernel was built with line information."""
    thread: tuple[int, ...] = ()
    block: tuple[int, ...] = ()
    address: str | None = None
    """In hexadecimal, as it would have been in the job."""
    place: str | None = None
    """Where that is, such as `8 bytes after a tensor of 512 bytes`."""


@value_type
class Replayed:
    """One saved launch, on one GPU."""

    kernel: str
    number: int | None
    site: Frame | None
    role: Literal["candidate", "origin"]
    """One that can have faulted, or an earlier one that is blamed for its input."""
    result: Literal["same-fault", "other-fault", "clean", "timed-out", "not-run"]
    detail: str = ""
    """The driver's error and the assertion, or why it was not run."""
    gpu: int | None = None
    uuid: str | None = None
    seconds: float | None = None
    digest: str | None = None
    """After a clean run, the SHA-256 of the saved memory that it can reach."""
    access: Access | None = None
