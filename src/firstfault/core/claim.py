"""What a source has to say about a job. Sources only claim; `firstfault.verdict` decides."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import field
from enum import IntEnum
from typing import Literal

from firstfault.core.memory_history import MemoryHistory
from firstfault.core.processes import ProcessState
from firstfault.core.progress import Progress
from firstfault.core.report import (
    Attempt,
    Check,
    Column,
    Evidence,
    Finding,
    Frame,
    Launch,
    Mechanism,
    Moment,
    OriginStep,
    Saved,
    Value,
    Version,
)
from firstfault.core.values import value_type

CARRIED_ON = "The job carried on after this."


class Basis(IntEnum):
    """How a source knows. Claims are heard in this order, however they were given."""

    LOG = 1
    EXIT_STATUS = 2
    RECORDING = 3
    CORE_DUMP = 4
    PROGRESS = 5
    """Steps, their pace and their loss."""
    PROCESSES = 6
    """What the watcher saw each process do, and its collectives."""
    CRASH_HANDLER = 7
    LEDGER = 8
    GPU_HEALTH = 9
    MACHINE = 10
    CHECK = 11
    PREFLIGHT = 12
    """`doctor` and `check-data`."""


@value_type
class _Claim:
    basis: Basis
    order: int = field(default=0, kw_only=True)
    """Its place among the claims of its kind and basis. Of failures, the earliest has the lowest."""


@value_type
class Failure(_Claim):
    """Something went wrong, and may be what ended the job."""

    finding: Finding
    """As sure as this source alone can be."""
    alternatives: tuple[Finding, ...] = ()
    """What else the same evidence allows, the most probable first."""
    effects: tuple[Evidence, ...] = ()
    """What followed it."""
    accounts_for: tuple[Evidence, ...] = ()
    """Lines that belong to this very event, and so are no symptoms."""
    seconds: float | None = None
    """When it happened, if that is known better than the finding's whole second."""
    fatal: bool = False
    """It stands even if the job is still running, or exits with 0."""
    tells_of_death: bool = False
    """Its message says that some process died."""
    death: Death | None = None
    dropped_its_work: bool = False
    """The late rank is back at its queue, as a server's worker is once it has caught and logged an error."""


@value_type
class Death:
    """How a process died, where it was seen from inside."""

    outlived: float = 0.0
    """For how many seconds the job went on afterwards."""
    is_job: bool = False
    """It was the job's first process."""
    ended_job: bool = False
    """Something ties it to the job's end."""
    aborted: bool = False
    """It chose to end, or was told to."""
    gave_up: bool = False
    """It aborted over some error, and not over the state of its own memory."""
    threw: bool = False
    """Nothing caught a C++ exception."""
    relays: bool = False
    """A library aborted to pass on a failed collective or a GPU's fault."""
    at_exit: bool = False
    while_stopping: bool = False
    """It, or the job, had been sent a signal."""


@value_type
class Recovery(_Claim):
    """The job got over a failure that some other source may take for its end."""

    covers: Callable[[Finding], bool]
    note: str


@value_type
class Concern(_Claim):
    """A warning."""

    finding: Finding
    unsettles: bool = False
    """With it, the job can't be called healthy."""


@value_type
class Defect(_Claim):
    """Something wrong with a machine or a data set. No job has run, so none is another's symptom."""

    finding: Finding
    is_fault: bool
    """A job would fail of it. Otherwise it is a warning."""
    leads: bool = False
    """The others may only follow from it, however sure they are."""


@value_type
class Fate(_Claim):
    """What became of the job as a whole. The last one heard counts."""

    state: Literal["succeeded", "running", "unseen", "other"]
    """`running` is for a job that has just answered, and `unseen` for one whose end was not recorded."""

    @property
    def is_well(self) -> bool:
        return self.state in ("succeeded", "running")


@value_type
class Context(_Claim):
    """What a report shows beside its findings."""

    timeline: tuple[Moment, ...] = ()
    attempts: tuple[Attempt, ...] = ()
    restarts: int = 0
    """If not 0, `attempts` are the earlier ones, and this is the number of the present one."""
    versions: tuple[Version, ...] = ()
    processes: tuple[ProcessState, ...] = ()
    memory: tuple[MemoryHistory, ...] = ()
    progress: Progress | None = None
    saved: tuple[Saved, ...] = ()
    checks: tuple[Check, ...] = ()
    columns: tuple[Column, ...] = ()
    ranks: Mapping[tuple[str | None, int | None], int] = field(default_factory=dict)
    """By host and process id. A process's own word on its rank outweighs the environment's."""
    rename: Callable[[Frame], Frame] | None = None
    """For code that is in no file."""


@value_type
class Addition:
    """More about a finding. It can't change the cause or the confidence."""

    summary: str = ""
    """A further sentence."""
    remarks: tuple[str, ...] = ()
    """What follows from the finding. They come before its notes."""
    notes: tuple[str, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    launches: tuple[Launch, ...] = ()
    """For a finding that has none."""
    step: int | None = None
    """For a finding that has none."""
    values: tuple[Value, ...] = ()
    """For a finding that has none."""
    retracts: tuple[str, ...] = ()
    """Notes of the finding that no longer hold."""
    mechanism: Mechanism | None = None
    why: str | None = None
    origin: tuple[OriginStep, ...] = ()
    advice: tuple[str, ...] = ()
    """In place of the finding's own, which went by less."""
    further_advice: tuple[str, ...] = ()
    """For a finding that nothing has explained. It follows the other advice."""
    weight: int = 0
    """For (1) or against (-1) the cause. It orders findings that are all only possible."""


@value_type
class Detail(_Claim):
    """Is asked about each finding, once their order is settled."""

    about: Callable[[Finding], Addition | None]


@value_type
class Followup(_Claim):
    """Claims that depend on what failed, as a failed allocation or an ECC error is a cause only where it fits."""

    given: Callable[[Sequence[Finding]], Iterable[Claim]]
    """Gets the findings so far, in their order. A bare exit status is not among them."""


Claim = Failure | Recovery | Concern | Defect | Fate | Context | Detail | Followup


def gap(basis: Basis, summary: str, source: str, *, order: int = 0, unsettles: bool = True) -> Concern:
    """A warning that some evidence is missing or could not be read."""
    finding = Finding("incomplete-evidence", "confirmed", summary, evidence=(Evidence(source, None, summary),))
    return Concern(basis, finding, unsettles, order=order)
