"""What a CUDA core dump shows, before any verdict."""

from firstfault.core.frame import Frame
from firstfault.core.values import value_type

Triple = tuple[int, ...]


@value_type
class GpuException:
    """One kind of exception at one instruction, with the first thread that has it."""

    number: int
    """A `CUDBGException_t`."""
    address: int | None = None
    is_exact: bool = False
    """Whether that is the faulting instruction, and not where the thread had got to when it was stopped."""
    device: int | None = None
    grid_id: int | None = None
    callers: tuple[int, ...] = ()
    """Return addresses, innermost first."""
    kernel: str | None = None
    """Demangled, and whole."""
    stack: tuple[Frame, ...] = ()
    """Innermost first. Without line information a frame's file is `<GPU code>`."""
    block_index: Triple = ()
    thread_index: Triple = ()
    threads: int = 0
    """How many have it. None has, when their warps had exited."""
    grid: Triple = ()
    block: Triple = ()


@value_type
class CoreDump:
    """One file."""

    source: str
    exceptions: tuple[GpuException, ...] = ()
    running: tuple[str, ...] = ()
    """The kernels that were on the GPU."""
    host: str | None = None
    pid: int | None = None
    """With `host`, from the file's name."""
    host_threads: tuple[int, ...] = ()
    """Those that own a context or launched a grid."""
    time: int | None = None
    gpu_name: str | None = None
    driver: str | None = None
    damage: str | None = None
    """As a clause."""
