"""A launch, as a report shows it."""

from typing import Literal

from firstfault.core.frame import Frame
from firstfault.core.values import value_type

INDUCTOR_KERNEL = "triton_(?:poi|red|per|tem|for|spl)_"
"""How the names of torch.compile's kernels begin."""


@value_type
class Argument:
    """One parameter of a kernel."""

    index: int
    size: int
    value: str
    """Decimal for a small integer, hexadecimal otherwise; a structure shows its size and the pointers in it."""
    points_to: str | None = None
    """For a pointer, the allocation that it falls in, in words."""
    problem: Literal["null", "freed", "pageable-host", "other-gpu"] | None = None
    name: str | None = None
    type: str | None = None
    """Such as `int32` or `float16*`. With `name`, it is known for Triton's kernels and `torch.compile`'s."""
    shape: tuple[int, ...] | None = None
    """Of the tensor that starts at a pointer."""


@value_type
class Note:
    """A value that the job gave to `firstfault.note`."""

    name: str
    value: int | float | str | bool | tuple[int | float | str | bool | None, ...] | None


@value_type
class Launch:
    """A kernel launch, copy or memset that can have faulted."""

    kernel: str
    site: Frame | None = None
    """The innermost frame in the user's own code."""
    stack: tuple[Frame, ...] = ()
    """Innermost first."""
    number: int | None = None
    """Which of the process's launches it was, from 1. A graph's nodes share their replay's number."""
    total: int | None = None
    """How many launches the process had made when the error surfaced."""
    stream: int | None = None
    thread: int | None = None
    grid: tuple[int, ...] = ()
    block: tuple[int, ...] = ()
    replayed_at: Frame | None = None
    """For a node of a CUDA graph, where the graph was launched; `site` is then where the node was captured."""
    operator: str | None = None
    """The framework operator that launched it, such as `aten::embedding`."""
    module: str | None = None
    """The path of the module that was running, such as `model.encoder.embed_positions`."""
    autograd_node: str | None = None
    forward_site: Frame | None = None
    """For a backward kernel, the line that made its autograd node."""
    arguments: tuple[Argument, ...] = ()
    notes: tuple[Note, ...] = ()
    """What the job had noted when it made this launch."""
    node: int | None = None
    """Its index among its graph's nodes."""
