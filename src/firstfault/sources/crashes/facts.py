"""A process that a signal ended in native code."""

from firstfault.core.frame import Frame
from firstfault.core.values import value_type

KIND, VERSION = "crash", 1


@value_type
class Crash:
    """What the process said in its last moment. Stacks are innermost first."""

    pid: int
    host: str
    time: float
    """Seconds since the epoch."""
    signal: str
    """The name of the one that began it."""
    fatal_signal: str
    """The one that ended the process. It differs where a handler answers a fault with `abort`."""
    code: int = 0
    """The first signal's `si_code`, which is positive for a fault."""
    address: int = 0
    stack_pointer: int = 0
    sender: int | None = None
    """Set when another process sent the signal."""
    parent: int | None = None
    rank: int | None = None
    is_job: bool = False
    """Whether this was the command's own process."""
    program: str = ""
    thread_name: str = ""
    is_main_thread: bool = True
    at_exit: bool = False
    """Python had been shut down."""
    cut_short: bool = False
    """The native stack could not be followed to its end."""
    native: tuple[Frame, ...] = ()
    python: tuple[Frame, ...] = ()
    main_python: tuple[Frame, ...] = ()
    """The main thread's, where the crashing thread has no Python frames."""
    gone_at: float | None = None
    """When the process had ended, which a core dump or much GPU memory delays. None if the job ended first."""
    source: str = ""
