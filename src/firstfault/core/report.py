"""The report that every command shares. Its JSON form is a public contract: add to it, never rename or remove."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from firstfault.core.frame import Frame as Frame
from firstfault.core.launch import Argument as Argument
from firstfault.core.launch import Launch as Launch
from firstfault.core.launch import Note as Note
from firstfault.core.memory_history import MemoryHistory
from firstfault.core.processes import ProcessState
from firstfault.core.progress import Progress
from firstfault.core.replays import Replayed
from firstfault.core.typed import to_plain
from firstfault.core.values import value_type

SCHEMA_VERSION = 1

Outcome = Literal["failed", "healthy", "unknown"]
Confidence = Literal["confirmed", "likely", "possible"]
Action = Literal["fix", "retry", "drain", "investigate"]
Mechanism = Literal[
    "never-written",
    "use-after-free",
    "stream-race",
    "host-buffer-reused",
    "overrun",
    "misaligned",
    "offset-overflow",
    "shared-memory",
]
OriginEvent = Literal["written", "copied", "allocated", "freed", "reused", "overran"]
Number = int | float


@value_type
class Evidence:
    """A line of a log, or one fact from a recording, a machine or a data set."""

    source: str
    line: int | None
    text: str
    rank: int | None = None
    host: str | None = None
    time: str | None = None
    """ISO 8601."""
    count: int = 1
    """How many repeats are folded into this one."""
    site: Frame | None = None
    """Where the job was when it printed or met this."""
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    """With `before`, the few lines around it."""


@value_type
class ThreadStack:
    """Where a thread was, or several that were at the same place."""

    title: str
    frames: tuple[Frame, ...]
    """Innermost first."""
    kind: Literal["python", "native"] = "python"
    ranks: tuple[int, ...] = ()
    pids: tuple[int, ...] = ()


@value_type
class Value:
    """The first bad element of a tensor or a column."""

    name: str
    value: Number | str | None
    """In JSON, NaN and the infinities are the strings `nan`, `inf` and `-inf`."""
    position: tuple[int, ...] = ()
    low: Number | None = None
    """The least valid value."""
    high: Number | None = None
    """The end of the valid range, which is not in it."""
    count: int | None = None
    """How many elements are bad."""
    total: int | None = None
    """How many elements were looked at."""
    shape: tuple[int, ...] = ()
    dtype: str | None = None
    row: int | None = None
    """The row of the batch or of the file."""
    reading: str | None = None
    """What the same bytes are as another type, where that is telling: `As float32 those bytes are 1.0, 1.0.`"""


@value_type
class OriginStep:
    """One thing that happened to the bad input, or to what it was made from, before the fault."""

    event: OriginEvent
    site: Frame | None
    """The innermost frame in the user's own code."""
    text: str = ""
    """A few words more, such as `from the host` or `the bad value first appears here`."""
    stack: tuple[Frame, ...] = ()
    """Innermost first."""
    number: int | None = None
    node: int | None = None
    """With `number`, as in `Launch`, where a launch did it."""


@dataclass(frozen=True)
class Finding:
    """A cause, with what shows it and what to do about it."""

    cause: str
    """An id from the catalogue, which `firstfault causes` lists."""
    confidence: Confidence
    """The evidence proves it, points to it, or fits it as well as other causes."""
    summary: str
    rank: int | None = None
    host: str | None = None
    pid: int | None = None
    gpu: str | None = None
    time: str | None = None
    """ISO 8601."""
    attempt: int | None = None
    action: Action = "investigate"
    """For a scheduler. `fix` means that a retry will fail again, and `drain` that the node should be taken out."""
    evidence: tuple[Evidence, ...] = ()
    launches: tuple[Launch, ...] = ()
    """Most probable first; exactly one when it is known."""
    values: tuple[Value, ...] = ()
    advice: tuple[str, ...] = ()
    site: Frame | None = None
    """The line to look at when no launch is known, such as where a Python exception was raised."""
    notes: tuple[str, ...] = ()
    """What limits this finding: why a traceback's line can't be trusted, why memory could not be read."""
    stacks: tuple[ThreadStack, ...] = ()
    """Those of a crash or a hang, the most telling first."""
    step: int | None = None
    """How many optimizer steps the GPU had finished. For a divergence, the first bad one."""
    may_be_healthy: bool = False
    """What was taken for a hang may be long work, so `--on-hang kill` leaves the job running."""
    mechanism: Mechanism | None = None
    """How a value or pointer went bad. None for a plain wrong value, and wherever the evidence doesn't show it."""
    why: str | None = None
    """A sentence or two on how it went bad, which follow the mechanism's name. There may be one without a mechanism."""
    origin: tuple[OriginStep, ...] = ()
    """Where the bad input came from, the most telling step first."""

    @property
    def is_in_collective(self) -> bool:
        """Whether its kernel is NCCL's, which also fails when a peer dies."""
        return any(launch.kernel.startswith("nccl") for launch in self.launches[:1])


@value_type
class Moment:
    """One entry of the per-rank timeline."""

    role: Literal["cause", "symptom", "warning", "other"]
    evidence: Evidence
    attempt: int | None = None


@value_type
class Attempt:
    """One start of a job that was restarted."""

    number: int
    outcome: Outcome
    cause: str | None = None
    summary: str | None = None
    time: str | None = None

    @classmethod
    def of(cls, number: int, findings: Sequence[Finding], otherwise: Outcome = "unknown") -> Attempt:
        """By its first finding."""
        if not findings:
            return cls(number, otherwise)
        return cls(number, "failed", findings[0].cause, findings[0].summary, findings[0].time)


@value_type
class Version:
    """A piece of software or hardware that the evidence names."""

    name: str
    version: str


@value_type
class Check:
    """One of `doctor`'s checks. `skipped` means that it could not check, and `seen` then says why."""

    name: str
    status: Literal["passed", "failed", "warning", "skipped"]
    seen: str
    wanted: str | None = None
    host: str | None = None


@value_type
class Column:
    """What `check-data` saw in one column."""

    name: str
    dtype: str
    count: int
    minimum: Number | None = None
    maximum: Number | None = None
    limit: int | None = None
    bad: int = 0
    missing: int = 0
    max_length: int | None = None


@value_type
class Saved:
    """What `--save` put on disk at a fault."""

    kind: Literal["replay", "state"]
    path: str
    """Absolute, or relative to the run's folder."""
    step: int | None = None
    soundness: Literal["sound", "suspect"] = "sound"
    size: int = 0
    """In bytes."""
    notes: tuple[str, ...] = ()
    """What was left out, or makes it suspect."""
    arguments: str | None = None
    """For a state, what `load_state` takes after the path."""


@dataclass(frozen=True)
class Report:
    """The answer: `findings` holds the most probable first cause first, and is empty unless the outcome is `failed`."""

    outcome: Outcome
    """`healthy` where the evidence shows that all was well; `unknown` where it shows no fault, but may be cut short."""
    findings: tuple[Finding, ...] = ()
    symptoms: tuple[Evidence, ...] = ()
    """Errors that followed from the fault."""
    warnings: tuple[Finding, ...] = ()
    """Matters that did not stop the job."""
    timeline: tuple[Moment, ...] = ()
    """The cited lines, in order."""
    attempts: tuple[Attempt, ...] = ()
    """Each start of a job that was restarted."""
    versions: tuple[Version, ...] = ()
    checks: tuple[Check, ...] = ()
    """Those of `doctor`."""
    columns: tuple[Column, ...] = ()
    """Those that `check-data` read."""
    processes: tuple[ProcessState, ...] = ()
    """What each process was doing, for `status`, a hang or a job of several ranks."""
    memory: tuple[MemoryHistory, ...] = ()
    """One history for each process and GPU."""
    progress: Progress | None = None
    """For a job that trains."""
    saved: tuple[Saved, ...] = ()
    """What `--save` wrote."""
    replays: tuple[Replayed, ...] = ()
    """What came of each launch in `replay`."""

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, as plain dicts and lists."""
        return {"schema": SCHEMA_VERSION, **to_plain(self)}
