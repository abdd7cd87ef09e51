"""Finds which rank failed, where the line that shows the cause does not say."""

from collections.abc import Sequence

from firstfault.catalogue import Trait, has, has_any
from firstfault.sources.logs.causality import Candidate
from firstfault.sources.logs.facts import LogEvent
from firstfault.sources.logs.order import when


def witness_of(root: Candidate, symptoms: list[LogEvent]) -> LogEvent | None:
    """The first symptom that must come from the failing process itself, and names its rank."""
    if has(root.cause, Trait.STOP):
        return None
    first = root.first
    ranked = [event for event in symptoms if event.evidence.rank is not None]
    nearby = [
        event for event in ranked if first.evidence.host in (None, event.evidence.host) or not event.evidence.host
    ]
    own = [event for event in nearby if event.file == first.file and (event.sticky or event.role == "relay")]
    peers = [event for event in nearby if event.role == "peer"]
    quoting = [event for event in peers if _quotes(event, first)]
    in_cluster = first.family == "cluster"
    failed = [event for event in peers if root.cause in event.suspects[:3] and (in_cluster or _is_own_error(event))]
    return next(iter(quoting + own + failed), None) or first_to_exit(nearby)


def _quotes(error: LogEvent, warning: LogEvent) -> bool:
    """PyTorch ends its message about an NCCL error with the last warning of the same process."""
    below = error.file == warning.file and 0 < (warning.evidence.line or 0) - (error.evidence.line or 0) <= 3
    return below and any("Last error:" in text for text in warning.evidence.before[-1:])


def _is_own_error(event: LogEvent) -> bool:
    """Whether an NCCL call failed in this very process, and not for want of a peer."""
    return event.vague and not has_any(event.suspects[:3], Trait.LATE_RANK | Trait.LOST)


def first_to_exit(symptoms: Sequence[LogEvent]) -> LogEvent | None:
    """A launcher's report of the first rank to fail. A rank that lost a connection or timed out is a victim."""
    victims = {event.evidence.rank for event in symptoms if event.role == "peer" and not event.vague}
    exits = (event for event in symptoms if event.role == "exit" and not has(event.suspects[0], Trait.STOP))
    return min((event for event in exits if event.evidence.rank not in {None, *victims}), key=when, default=None)
