"""Orders the failures of one attempt by cause and effect."""

import re
from collections.abc import Sequence

from firstfault import catalogue
from firstfault.catalogue import Trait, has, has_any
from firstfault.core.grouping import grouped
from firstfault.core.values import value_type
from firstfault.sources.logs.facts import LogEvent
from firstfault.sources.logs.order import precedes, same_chain, same_process, when
from firstfault.sources.logs.recovery import Standing
from firstfault.sources.logs.unrelated import names_the_gpu

# Exceptions that code raises and catches on its way to reporting something else.
_CONTROL_FLOW = (
    "Empty",
    "StopIteration",
    "TimeoutError",
    "CancelledError",
    "EOFError",
    "KeyError",
    "ConnectionResetError",
)
# Exceptions that a lost worker or a closed pipe causes in the processes that remain.
_AFTERMATH = (
    *("Empty", "EOFError", "BrokenPipeError", "ConnectionResetError", "ConnectionRefusedError", "CancelledError"),
    *("TimeoutError", "SystemExit", "ProcessLookupError"),
)
# Exceptions that are a slip in the program, whatever was logged before them.
_SLIPS = (
    *("NameError", "KeyError", "IndexError", "TypeError", "SyntaxError", "FileNotFoundError", "ZeroDivisionError"),
    *("UnboundLocalError", "ModuleNotFoundError", "IndentationError"),
)
_UNRELATED_SECONDS = 24 * 3600
_UNRELATED_LINES = 60
_COMPARED = 50


@value_type
class Candidate:
    """The events that show one cause, earliest first."""

    cause: str
    events: tuple[LogEvent, ...]
    inferred: bool = False
    """They are warnings, and only the failure that followed makes them a cause."""

    @property
    def first(self) -> LogEvent:
        return self.events[0]


def rank_candidates(standing: Standing) -> tuple[list[Candidate], list[LogEvent]]:
    """The causes that nothing else explains, most probable first, and the failures that are mere effects."""
    failures = sorted(standing.failures, key=when)
    symptoms = sorted(standing.symptoms, key=when)
    specific = [event for event in failures if event.role != "exception"] + symptoms
    chained = grouped(specific, lambda event: (event.file, event.trace.chain))
    own = [event for event in failures if not _is_effect(event, specific[:_COMPARED], symptoms[:_COMPARED], chained)]
    found = _group(own)
    found += _promoted(standing, found, symptoms)
    roots = [one for one in found if not any(_explains(other, one) for other in found if other is not one)] or found
    kept = {event for root in roots for event in root.events}
    ranked = sorted(roots, key=lambda one: _priority(one, roots, symptoms))
    return ranked, [event for event in failures if event not in kept]


def is_aftermath(event: LogEvent) -> bool:
    """Whether it is an exception that the loss of another process causes."""
    return _class_of(event) in _AFTERMATH


def _group(events: Sequence[LogEvent], inferred: bool = False) -> list[Candidate]:
    groups = grouped(events, lambda event: event.cause or "")
    return [Candidate(cause, tuple(members), inferred) for cause, members in groups.items()]


def _class_of(event: LogEvent) -> str:
    return event.trace.exception.rpartition(".")[2]


def _is_slip(event: LogEvent) -> bool:
    return _class_of(event) in _SLIPS


def _is_effect(
    event: LogEvent,
    specific: list[LogEvent],
    symptoms: list[LogEvent],
    chained: dict[tuple[int, int], list[LogEvent]],
) -> bool:
    """Whether a failure merely follows from, or wraps, something else in the log."""
    if has(event.cause, Trait.ENDING):
        return event.role != "proof" and any(_ends(symptom, event) for symptom in symptoms)
    if event.role != "exception" or not event.trace:
        return False
    for other in chained.get((event.file, event.trace.chain), ()):
        if other.role != "exit" and other.position < event.position:
            return True
        if other.position > event.position and (other.cause or _class_of(event) in _CONTROL_FLOW):
            return not has(other.cause, Trait.ENDING)
    later = [other for other in specific if other.role != "exit" and precedes(event, other) and not other.handled]
    if event.vague and any(other.role != "exit" and other.file == event.file for other in specific):
        return True
    # The process was still alive afterwards, so it had caught the exception.
    if not event.trace.uncaught and any(_is_independent(other) and same_process(event, other) for other in later):
        return True
    if is_aftermath(event) and any(not other.vague or other.role == "peer" for other in specific):
        return True
    earlier = (other for other in symptoms if precedes(other, event) and not _died_alone(other, event))
    return not _is_slip(event) and any(other.sticky or _leads_up_to(other, event) for other in earlier)


def _leads_up_to(symptom: LogEvent, exception: LogEvent) -> bool:
    """Whether the process had just reported the trouble that it now raises."""
    supervisor = symptom.role == "exit" and symptom.pid is not None and symptom.pid == exception.pid
    return not symptom.handled and (supervisor or not symptom.vague) and _close(symptom, exception)


def _died_alone(victim: LogEvent, exception: LogEvent) -> bool:
    """Whether a process had died of a lost connection, so that a later traceback is some other process's."""
    lost = victim.role == "peer" and has(victim.suspects[0], Trait.LOST)
    return lost and victim.trace.uncaught and not same_chain(victim, exception)


def _is_independent(event: LogEvent) -> bool:
    """Whether this is a failure that another process's exception cannot bring about."""
    if event.cause is None:
        return event.role == "relay" and bool(event.trace)
    return event.family in ("data", "kernels", "memory", "installation")


def _close(earlier: LogEvent, later: LogEvent) -> bool:
    lines = (later.evidence.line or 0) - earlier.last_line - 2 * len(later.trace.stack)
    return earlier.file == later.file and same_process(earlier, later) and lines <= _UNRELATED_LINES


def _ends(symptom: LogEvent, ending: LogEvent) -> bool:
    """Whether a crash or a stop came only after the job had already failed or hung."""
    earlier = precedes(symptom, ending) or (symptom.file == ending.file and when(symptom) < when(ending))
    if not earlier:
        return False
    if symptom.role == "exit":
        return has(ending.cause, Trait.STOP) and ending.vague and not symptom.vague
    if symptom.role == "relay":
        return not symptom.handled
    # A crash breaks its peers' connections before the launcher gets to report it. A timeout is nobody's echo.
    timed_out = not has(symptom.suspects[0], Trait.LOST | Trait.OOM_KILL)
    if has(ending.cause, Trait.CRASH):
        return timed_out and not symptom.handled and same_process(symptom, ending)
    return has(ending.cause, Trait.STOP) and not symptom.handled and (timed_out or ending.vague)


def _promoted(standing: Standing, found: list[Candidate], symptoms: list[LogEvent]) -> list[Candidate]:
    """The warnings that explain the failure, or that are the failure."""
    known = {candidate.cause for candidate in found}
    vague_only = all(has(cause, Trait.GENERIC) and not has(cause, Trait.BAD_ACCESS) for cause in known)
    suspected = {cause for event in (*symptoms, *standing.failures) for cause in _suspected_by(event)}
    fitting = [event for event in standing.hints if event.cause in suspected and vague_only and _is_fresh(event)]
    if has_any(known, Trait.CRASH):  # Most machines lack some optional library, whether or not a program crashes.
        fitting = [event for event in fitting if not re.search(r"dlopen|\.so\b|\.dll\b", event.evidence.text)]
    unexplained = not found and not any(event.role == "relay" or not event.vague for event in symptoms)
    peers = [event for event in symptoms if event.role == "peer"]
    for alarm in standing.alarms:
        leads_to = catalogue.get(alarm.cause or "").leads_to
        installed = alarm.family == "installation"
        if (
            unexplained
            or (not found and (installed or _is_deserter(alarm, peers)))
            or known & set(leads_to)
            or (vague_only and (alarm.cause in suspected or any(alarm.cause in one.suspects for one in peers)))
        ):
            fitting.append(alarm)
        elif len(known) == 1 and has_any(known, Trait.EXCEPTION) and not any(map(_is_slip, found[0].events)):
            # Without a driver, programs run on the CPU and fail there in their own ways.
            near = _close(alarm, found[0].first) and not has(alarm.cause, Trait.CPU_FALLBACK)
            related = near or (installed and names_the_gpu(found[0].first))
            fitting += [alarm] if related else []
    return [one for one in _group(sorted(fitting, key=when), inferred=True) if one.cause not in known]


def _is_deserter(alarm: LogEvent, peers: list[LogEvent]) -> bool:
    """Whether the rank that warned then fell silent, and only others complain."""
    return bool(peers) and not any(same_process(alarm, peer) for peer in peers)


def _suspected_by(event: LogEvent) -> tuple[str, ...]:
    if event.role == "exit" and event.vague:
        return ()
    return event.suspects if event.role == "relay" or event.vague or event.sticky else event.suspects[:2]


def _is_fresh(hint: LogEvent) -> bool:
    """A warning about the network says nothing about a failure that comes after the job has run for a while."""
    return not (hint.went_on and hint.family in ("cluster", "processes"))


def _explains(cause: Candidate, effect: Candidate) -> bool:
    one, other = cause.first, effect.first
    if _is_stale(one, other) or _is_stale(other, one):
        return False
    if has(cause.cause, Trait.LASTING):
        return has(effect.cause, Trait.STOP)
    if _is_echo(effect, cause) or _is_echo(cause, effect):
        return _is_echo(effect, cause)
    if effect.cause in catalogue.get(cause.cause).leads_to:
        return not (cause.inferred and cause.first.role == "hint") and not _long_before(other, one)
    if cause.cause in catalogue.get(effect.cause).leads_to and _explains(effect, cause):
        return False
    if has(effect.cause, Trait.ENDING):
        return not precedes(other, one) and (not has(cause.cause, Trait.ENDING) or precedes(one, other))
    if has(effect.cause, Trait.EXCEPTION):
        return all(_breaks(cause, event) for event in effect.events[:_COMPARED])
    if has(cause.cause, Trait.EXCEPTION):
        return _ignored_by(effect, one)
    # Nothing that a process reports after its context has died is news.
    return precedes(one, other) and (same_chain(one, other) or (one.sticky and same_process(one, other)))


def _is_echo(effect: Candidate, death: Candidate) -> bool:
    """Whether a failed transfer is what a peer sees of another rank's own death."""
    if death.inferred or not all(has_any(event.suspects, Trait.LOST) for event in effect.events):
        return False
    died, seen = death.first, effect.first
    if has(death.cause, Trait.EXCEPTION):
        own = _class_of(died) in (*_SLIPS, "ValueError", "AttributeError") and not same_process(died, seen)
    else:
        own = died.family in ("data", "kernels", "memory")
    ended = any(event.sticky or event.trace.uncaught for event in death.events)
    one_rank = seen.evidence.rank is not None and seen.evidence.rank == died.evidence.rank
    earlier = precedes(seen, died) and (one_rank or seen.sticky or bool(seen.evidence.time and died.evidence.time))
    return own and ended and not earlier


def _is_stale(one: LogEvent, later: LogEvent) -> bool:
    """Whether `one` belongs to some earlier job. The kernel's log spans many; a job's own may span days."""
    if one.file == later.file and not all("NVRM" in event.evidence.text for event in (one, later)):
        return False
    return bool(one.seconds and later.seconds and one.seconds + _UNRELATED_SECONDS < later.seconds)


def _long_before(one: LogEvent, other: LogEvent) -> bool:
    stamped = one.evidence.time and other.evidence.time and one.file == other.file
    return bool(stamped and one.seconds and other.seconds and one.seconds + 600 < other.seconds)


def _breaks(cause: Candidate, exception: LogEvent) -> bool:
    """Whether the exception is one more effect of the cause."""
    if precedes(exception, cause.first):
        # Assertions are flushed late, and the kernel's and the scheduler's reports come later still.
        late = cause.first.sticky or has(cause.cause, Trait.OOM_KILL)
        return late and not cause.first.trace and not _is_slip(exception)
    return precedes(cause.first, exception) and not _ignored_by(cause, exception)


def _ignored_by(cause: Candidate, raised: LogEvent) -> bool:
    """Whether the program carried on past a logged error, and died of an exception of its own."""
    if any(event.sticky or event.role == "proof" or event.trace.uncaught for event in cause.events):
        return False
    if not (raised.trace.stack and precedes(cause.first, raised)) or has(cause.cause, Trait.ENDING):
        return False
    optional = cause.first.family == "installation" and not cause.first.trace
    optional &= not (cause.inferred and names_the_gpu(raised))
    slip = _is_slip(raised)
    return (optional and slip) or ((optional or slip) and not any(_close(event, raised) for event in cause.events))


def _priority(one: Candidate, roots: list[Candidate], symptoms: list[LogEvent]) -> tuple[object, ...]:
    first = one.first
    # The first process that the launcher saw fail.
    blamed = next((event.evidence.rank for event in symptoms if event.role == "exit" and event.pid), None)
    return (
        any(_is_stale(first, other.first) for other in roots),
        has(one.cause, Trait.LASTING) and not first.trace,  # The job went on with it, and ended of something else.
        one.inferred
        and first.role == "hint"
        and any(not has(other.cause, Trait.CRASH) for other in roots if not other.inferred),
        sum(precedes(other.first, first) for other in roots),
        blamed is None or first.evidence.rank != blamed,
        first.role != "proof",
        has(one.cause, Trait.EXCEPTION),
        catalogue.IDS.index(one.cause),
    )
