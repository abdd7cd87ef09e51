"""A job's processes and their collectives. Field names are those of `ranks.ffpart`: only add to them."""

import re
from itertools import takewhile

from firstfault.core.frame import Frame
from firstfault.core.launch import Launch
from firstfault.core.values import value_type

KIND, VERSION = "ranks", 1

_DISTRIBUTED = re.compile(r"/torch/distributed/(?:distributed_c10d|c10d_logger|rendezvous)\.py$")
_WAITS = re.compile(r"reduce|gather|scatter|broadcast|barrier|all_to_all|send|recv|^init_process|^new_|^split_group")


@value_type
class Collective:
    """One call that a rank made on a process group."""

    backend: str
    group: str
    number: int
    """Counts the group's collectives, from 1. For a send or a receive, it counts those."""
    kind: str
    finished: bool = True
    point_to_point: bool = False
    elements: int | None = None
    dtype: str | None = None
    site: Frame | None = None
    age: float = 0.0
    """Seconds since the call, for an unfinished one and for the rank's last."""
    timed_out: bool = False
    """It is as old as its group's timeout, and the rank has got no further."""


@value_type
class Group:
    """A process group. Without `ranks` it is the whole world, or not known."""

    name: str
    ranks: tuple[int, ...] = ()


@value_type
class Thread:
    """A Python thread."""

    name: str
    frames: tuple[Frame, ...] = ()
    """Innermost first."""


@value_type
class Raised:
    """A Python exception."""

    kind: str
    message: str = ""
    frames: tuple[Frame, ...] = ()


@value_type
class Member:
    """A process of the job. Times are seconds since the epoch, by its node's clock."""

    pid: int
    parent: int = 0
    command: str = ""
    state: str = ""
    """The letter from /proc, when it was last alive."""
    memory: int | None = None
    rank: int | None = None
    world: int | None = None
    joined: bool = False
    """It told its rank itself, so its interpreter's end is heard of too."""
    generation: int = 0
    """How often its launcher had restarted the ranks."""
    failed_at: float | None = None
    """When it raised its last exception or began to crash."""
    ended_at: float | None = None
    exit_code: int | None = None
    signal: str | None = None
    """With `exit_code`: neither is set where the kernel would not tell."""
    left: bool = False
    """Its interpreter ended without an exception."""
    oom: str | None = None
    """What shows that the out-of-memory killer took it: the count of its `cgroup`, or only the `machine`'s."""
    outlived: bool = False
    """It was alive and well after the job's trouble began, so its own end is not the cause."""
    raised: Raised | None = None
    handling: Raised | None = None
    threads: tuple[Thread, ...] = ()
    """The one that runs the program first."""
    answered: bool = False
    """`collectives` holds its latest ones."""
    collectives: tuple[Collective, ...] = ()
    groups: tuple[Group, ...] = ()
    blocked: float = 0.0
    """For how many seconds its stack had shown it inside one call of `torch.distributed`."""
    stalled: float = 0.0
    """For how many seconds its GPU had had work and finished none."""
    unfinished: tuple[Launch, ...] = ()
    """What can be running on that GPU, most probable first."""
    lacks_marks: bool = False
    gpu: str | None = None
    is_working: bool = False
    """Between its last two samples, it computed, read or wrote."""
    is_launching: bool = False
    hung: bool = False
    """Its wait was reported as a hang, which did not clear."""

    @property
    def vanished(self) -> bool:
        """Whether it ended without a word, in a way that the kernel did not show."""
        return (
            bool(self.ended_at and self.joined and not (self.left or self.failed_at or self.signal))
            and self.exit_code is None
        )

    @property
    def has_failed(self) -> bool:
        """Whether it raised, crashed, or ended other than well."""
        return bool(self.failed_at or self.signal or self.exit_code or self.vanished)

    @property
    def is_stopped(self) -> bool:
        """By a signal or a debugger."""
        return self.state in ("T", "t")


@value_type
class Node:
    """What one watcher saw of its processes."""

    host: str | None = None
    seen: float = 0.0
    watcher: tuple[int, ...] = ()
    """Its process id and its start in clock ticks."""
    pid_namespace: int = 0
    members: tuple[Member, ...] = ()
    alerted: bool = False
    """It looked at its processes because one of the job's had failed or hung."""
    hung_at: float | None = None
    """When it found a hang that has not cleared."""
    memory_used: int | None = None
    """What its control group can't give back."""
    memory_limit: int | None = None
    oom_kills: int = 0
    """In its control group, since the job began."""
    notes: tuple[str, ...] = ()
    source: str = ""
    gone: bool = False
    """Set by the reader: the watcher no longer runs."""


def distributed_call(frames: tuple[Frame, ...]) -> str | None:
    """The function of `torch.distributed` that a stack is inside, if that waits for other ranks."""
    inside = takewhile(lambda frame: _DISTRIBUTED.search(frame.file), frames)
    public = [frame.function for frame in inside if frame.file.endswith("distributed_c10d.py")]
    return public[-1] if public and _WAITS.search(public[-1]) else None
