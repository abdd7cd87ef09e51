"""What a job's processes are doing."""

from typing import Literal

from firstfault.core.frame import Frame
from firstfault.core.values import value_type

State = Literal["running", "waiting", "stopped", "zombie", "failed", "ended", "unknown"]


@value_type
class ProcessState:
    """One process of the job."""

    pid: int | None
    rank: int | None = None
    host: str | None = None
    parent: int | None = None
    command: str = ""
    state: State = "unknown"
    """`waiting` is for a collective or the GPU. A process that sleeps for any other reason is `running`."""
    doing: str = ""
    """In words, such as `in all_reduce 12 of group 0` or `killed by SIGKILL`."""
    site: Frame | None = None
    """The innermost frame in the user's own code."""
    memory: int | None = None
    """Resident host memory, in bytes."""
    exit_code: int | None = None
    signal: str | None = None
