"""Tells the errors that ended a job from those that it survived."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from firstfault.catalogue import Trait, has
from firstfault.core.grouping import grouped
from firstfault.core.report import Frame
from firstfault.sources.logs.facts import LogEvent
from firstfault.sources.logs.unrelated import bystanders, outlived

FAILURES = ("proof", "sign", "exception")
SYMPTOMS = ("relay", "peer", "exit")

_ROUTINE_REPEATS = 4
_RELAYING_HANDLERS = ("worker_busy_loop",)
"""vLLM's worker catches an error only to tell its engine, and fails each step that was already queued."""
_AT_ONCE_LINES = 5


@dataclass
class Standing:
    """The events of one attempt, by what became of them."""

    failures: list[LogEvent] = field(default_factory=list)
    symptoms: list[LogEvent] = field(default_factory=list)
    alarms: list[LogEvent] = field(default_factory=list)
    """Warnings after which the job showed no progress."""
    hints: list[LogEvent] = field(default_factory=list)
    survived: list[LogEvent] = field(default_factory=list)
    finished: bool = False
    """The job says that it ran to its end."""


def sort_out(events: Sequence[LogEvent]) -> Standing:
    """Sorts the events of one attempt."""
    events = _with_their_chains_fate(events)
    said_so = grouped((event for event in events if event.role == "success"), lambda event: event.file)
    successes = {file: max(event.last_line for event in own) for file, own in said_so.items()}
    standing = Standing(finished=bool(successes))
    muttered: list[LogEvent] = []
    # A handler that caught an exception once has caught the last one too, though the log stops right after it.
    caught = [event for event in events if (event.went_on or _is_routine(event)) and _handler(event)]
    handlers = {_handler(event) for event in caught}
    # Ray drops those lines of a traceback that another worker has printed too.
    classes = {event.trace.exception for event in caught if event.trace and event.pid}
    for event in events:
        finished = successes.get(event.file, 0) > event.last_line or (event.file in successes and _is_late(event))
        if event.role == "hint":
            standing.hints.append(event)
        elif event.role not in (*FAILURES, *SYMPTOMS, "alarm"):
            continue
        elif _survived(event, finished) or _handler(event) in handlers or _workers_class(event) in classes:
            (standing.hints if event.role == "alarm" else standing.survived).append(event)
        elif event.role == "alarm":
            standing.alarms.append(event)
        elif _only_warned(event):
            _place_warning(event, standing, muttered)
        else:
            (standing.failures if event.role in FAILURES else standing.symptoms).append(event)
    _set_aside(standing, bystanders(standing.failures, standing.symptoms, set(successes)))
    _set_aside(standing, outlived(standing.failures, standing.symptoms, standing.alarms))
    if standing.failures or standing.symptoms:
        standing.symptoms += muttered
    elif not (standing.finished or standing.alarms):
        standing.symptoms += [replace(event, role="exit") for event in events if event.role == "complaint"]
    _reconsider(standing)
    _reconsider_skipped_batches(standing)
    return standing


def _with_their_chains_fate(events: Sequence[LogEvent]) -> list[LogEvent]:
    """Only a chain's last exception is followed by the job's output, and shows who caught it."""
    lasts = {(event.file, event.trace.chain): event for event in events if event.trace.stack}
    settled = []
    for event in events:
        last = lasts.get((event.file, event.trace.chain), event)
        if last.position > event.position and not last.trace.uncaught:
            handled, went_on = event.handled or last.handled, event.went_on or last.went_on
            settled.append(replace(event, handled=handled, went_on=went_on, lines_after=last.lines_after))
        else:
            settled.append(event)
    return settled


def _set_aside(standing: Standing, events: Sequence[LogEvent]) -> None:
    """These did not end the job. As hints they can still explain a symptom that points to them."""
    gone = set(events)
    for group in (standing.failures, standing.symptoms, standing.alarms):
        group[:] = [event for event in group if event not in gone]
    standing.hints += [replace(event, role="hint") for event in events if event.cause]


def _is_routine(event: LogEvent) -> bool:
    """Whether one worker has caught the same exception again and again."""
    is_relayed = (handler := _handler(event)) and handler.function in _RELAYING_HANDLERS
    return event.pid is not None and event.evidence.count >= _ROUTINE_REPEATS and not is_relayed


def _is_late(event: LogEvent) -> bool:
    """Whether it is a lost connection, an unloaded driver or a helper thread's exception: noise at exit."""
    stack = event.trace.stack
    if event.role in ("peer", "relay") and not stack and has(event.suspects[0], Trait.LOST | Trait.CRASH):
        return True
    return event.role in ("exception", "peer") and bool(stack) and stack[-1].file.endswith("threading.py")


def _handler(event: LogEvent) -> Frame | None:
    """Where an ordinary exception was caught: a printed traceback starts at the frame that caught it."""
    trace = event.trace
    is_ordinary = event.role == "exception" or not trace.exception
    return trace.stack[-1] if trace.stack and is_ordinary and not trace.uncaught else None


def _workers_class(event: LogEvent) -> str | None:
    """The class of a labelled worker's ordinary exception, unless it reached the top level."""
    trace = event.trace
    return trace.exception if event.role == "exception" and event.pid and trace and not trace.uncaught else None


def _is_final(event: LogEvent) -> bool:
    """Whether it reports that a process is gone or a machine broken, whatever level it is logged at."""
    return has(event.cause, Trait.ENDING | Trait.HARDWARE) or (
        has(event.cause, Trait.OOM_KILL) and event.role == "proof"
    )


def _survived(event: LogEvent, finished: bool) -> bool:
    if event.sticky or has(event.cause, Trait.LASTING):
        return event.went_on and not event.sticky
    # Buffered output appears after a crash, and a batch script says "done" whatever happened: one sign is not enough.
    if _is_final(event) or event.role == "exit":
        return event.went_on and (finished or event.retried or (bool(event.trace) and not event.trace.exception))
    if event.trace.uncaught:
        return event.went_on and (finished or event.retried)
    return event.went_on or event.retried or (finished and (_is_late(event) or not event.trace.stack))


def _only_warned(event: LogEvent) -> bool:
    if event.role == "exit" and (event.trace.stack or not event.vague):
        return event.handled and bool(event.trace.stack)
    return event.handled and not event.sticky and not _is_final(event)


def _place_warning(event: LogEvent, standing: Standing, muttered: list[LogEvent]) -> None:
    if event.role == "exception":
        standing.survived.append(event)
    elif event.role in SYMPTOMS:
        (standing.symptoms if "CUDA initialization" in event.evidence.text else muttered).append(event)
    else:
        optional = has(event.cause, Trait.PROBED) or event.trace or ".so" in event.evidence.text
        (standing.hints if optional and not has(event.cause, Trait.FULL_STORAGE) else standing.alarms).append(event)


def _reconsider(standing: Standing) -> None:
    """When the job died and nothing else explains it, an error shortly before its death was not survived after all."""
    if standing.failures or not standing.symptoms:
        return
    for event in list(standing.survived):
        fatal = any(_follows_closely(event, symptom) for symptom in standing.symptoms)
        if fatal and (not event.handled or _left_peers_waiting(event, standing.symptoms)) and event.role != "exit":
            standing.survived.remove(event)
            (standing.failures if event.role in FAILURES else standing.symptoms).append(event)


def _reconsider_skipped_batches(standing: Standing) -> None:
    """A job that says it skips a batch for want of memory, and raises at once, did not get over that."""
    if not standing.failures or any(event.role != "exception" for event in standing.failures):
        return
    raised = standing.failures[0]
    start = raised.trace.first_line
    for event in list(standing.survived):
        at_once = event.file == raised.file and 0 < start - event.last_line <= _AT_ONCE_LINES and not event.went_on
        if at_once and has(event.cause, Trait.GPU_SHORTAGE):
            standing.survived.remove(event)
            standing.failures.append(event)


def _left_peers_waiting(event: LogEvent, symptoms: Sequence[LogEvent]) -> bool:
    """A rank that skips a batch for want of memory also skips that batch's collectives."""
    waits = (symptom for symptom in symptoms if symptom.role == "peer" and has(symptom.suspects[0], Trait.LATE_RANK))
    return has(event.cause, Trait.GPU_SHORTAGE) and any(_follows_closely(event, wait) for wait in waits)


def _follows_closely(event: LogEvent, symptom: LogEvent) -> bool:
    if event.retried and event.went_on:
        return False
    if event.file != symptom.file:
        return bool(event.trace) and symptom.evidence.rank in (None, event.evidence.rank)
    reach = 300 if event.trace and symptom.role == "exit" else 40
    return 0 <= (symptom.evidence.line or 0) - event.last_line <= reach
