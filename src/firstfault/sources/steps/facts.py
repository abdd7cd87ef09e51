"""One process's training. `Training` is the content of `steps-PID.ffpart`. Times are seconds since the epoch."""

from typing import Literal

from firstfault.core.frame import Frame
from firstfault.core.values import value_type

KIND, VERSION = "steps", 1


@value_type
class Edge:
    """Where an update begins or ends, on the stream that was current."""

    launches: int
    """How many the process had made."""
    elsewhere: int
    """How many of those were on other streams."""
    sequence: int
    stream: int
    """0 for a stream that has had no work."""
    mark: int
    """The stream's newest, or 0. Nothing after the edge has started for as long as that has not run."""


@value_type
class Update:
    """One call of an optimizer's `step`, less its closure; or one replay of a graph that captured such a call."""

    number: int
    """Counts the process's updates, from 1."""
    optimizer: int
    """Its `id` in the job."""
    step: int
    """That optimizer's count once this update is done."""
    began: float
    ended: float
    """When the host had launched all of it. 0 while it has not, or if it raised."""
    first: Edge | None = None
    last: Edge | None = None
    """With `first`: None without a GPU."""


@value_type
class Position:
    """How far the GPU has got; in a job without one, the host."""

    step: int
    """How many steps are known to have finished."""
    exact: bool = True
    """No later one can have."""
    torn: bool = False
    """An update may be half done: the weights and the optimizer's state may be of no one step."""
    optimizers: tuple[tuple[int, int], ...] = ()
    """Each optimizer's `id`, and how many of its steps have finished."""
    finished: Update | None = None
    """The last one that has."""
    pending: tuple[Update, ...] = ()
    """The first few that the host has begun since. Without any, the host is not ahead."""
    host_step: int = 0


@value_type
class Checkpoint:
    """A file or folder of training state that was written to its end."""

    path: str
    step: int
    time: float
    inode: int | None = None
    """None where it is not on a file system."""
    size: int | None = None
    """None for a folder."""
    is_gone: bool = False


@value_type
class Streak:
    """Values of one name that the job read back, and none of which was finite."""

    kind: Literal["loss", "gradient norm"]
    name: str
    is_nan: bool
    site: Frame
    first: int
    last: int
    """With `first`: steps, from 1."""
    count: int


@value_type
class Notes:
    """What the agent says beside its updates."""

    rank: int | None = None
    stack: tuple[Frame, ...] = ()
    """Of a recent step, innermost first."""
    checkpoint: Checkpoint | None = None
    streaks: tuple[Streak, ...] = ()
    uncounted: bool = False
    """The process makes steps that the agent doesn't see."""
    earlier: tuple[Checkpoint, ...] = ()
    """Those before `checkpoint`, newest first."""


@value_type
class Training:
    """A process that has called an optimizer's `step`."""

    pid: int
    host: str
    started: float
    seen: float
    position: Position
    notes: Notes = Notes()
    pace: float | None = None
    """The median of the latest steps, in seconds."""
    ended: bool = False
    source: str = ""
