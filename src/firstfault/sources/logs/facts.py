"""What a log shows, before any verdict."""

from dataclasses import dataclass

from firstfault import catalogue
from firstfault.catalogue.signature import Role
from firstfault.core.assertion import DeviceAssertion
from firstfault.core.report import Action, Evidence, Frame, Launch, Value, Version
from firstfault.core.values import value_type


@value_type
class Trace:
    """The Python traceback that an event ends. An event that is no exception has an empty one, which is false."""

    stack: tuple[Frame, ...] = ()
    """Innermost first."""
    exception: str = ""
    """The exception's class, as printed."""
    chain: int = 0
    """The same for all exceptions of one chain within a file. They count from 1."""
    uncaught: bool = False
    """It starts at the program's top level, and no logger printed it."""
    first_line: int = 0

    def __bool__(self) -> bool:
        return self.chain > 0

    @property
    def places(self) -> list[str]:
        """Its frames, as the catalogue's expressions see them."""
        return [f"{frame.file} {frame.function} {frame.source or ''}" for frame in self.stack]


NO_TRACE = Trace()


@value_type
class Collective:
    """What a watchdog says about a rank's collectives. Numbers count within `group`."""

    group: str = ""
    number: int | None = None
    operation: str | None = None
    size: int | None = None
    enqueued: int | None = None
    completed: int | None = None


@dataclass(eq=False)
class LogEvent:
    """One message, folded over its repeats. Only its reader changes it."""

    role: Role
    evidence: Evidence
    file: int
    """Which of the logs it is in."""
    position: int
    """Orders the events of a file, also where one line holds several."""
    cause: str | None = None
    suspects: tuple[str, ...] = ()
    """What may lie behind it, most often first."""
    summary: str = ""
    sticky: bool = False
    """The CUDA context is dead: no process recovers from it."""
    vague: bool = False
    """It says little more than that something failed."""
    guessed: bool = False
    """Its wording fits other causes too."""
    last_line: int = 0
    """The line of its last repeat."""
    seconds: float | None = None
    """When it was printed, by its own stamp or a neighbour's. Only for ordering."""
    pid: int | None = None
    gpu: str | None = None
    attempt: int | None = None
    """None when its file does not tell attempts apart."""
    trace: Trace = NO_TRACE
    handled: bool = False
    """It was printed as a warning, or Python says that it ignored it."""
    retried: bool = False
    """Right after the last repeat, the job says that it retries, skips or falls back."""
    went_on: bool = False
    """Its process printed ordinary progress after the last repeat."""
    lines_after: int = 0
    """How many ordinary lines its process then printed before anything died. Counted only up to a limit."""
    launches: tuple[Launch, ...] = ()
    values: tuple[Value, ...] = ()
    collective: Collective | None = None
    message: str = ""
    """The line without its logger's header, and the rest of an exception's message."""
    remedy: str = ""
    is_enough: bool = False
    """As in its signature."""
    action: Action | None = None
    """Where it is not its cause's usual one."""
    complaints: tuple[Evidence, ...] = ()
    """Before a line that says only that something failed, the error lines that no signature knows."""
    step: int | None = None

    @property
    def context(self) -> str:
        """Its traceback, innermost frame first, and the lines before it."""
        return "\n".join((*self.trace.places, "", *self.evidence.before))

    @property
    def family(self) -> str:
        return catalogue.get(self.cause).family if self.cause else ""


@value_type
class LogFacts:
    """Everything read from a set of logs."""

    events: tuple[LogEvent, ...] = ()
    assertions: tuple[DeviceAssertion, ...] = ()
    versions: tuple[Version, ...] = ()
    world_size: int | None = None
    gaps: tuple[Evidence, ...] = ()
    """What was cut at a limit or could not be read."""
