"""Lists what can lie behind symptoms, when no line states a cause."""

import re
from collections.abc import Sequence

from firstfault import catalogue
from firstfault.catalogue import Trait, has, has_any
from firstfault.sources.logs.facts import LogEvent
from firstfault.sources.logs.order import precedes, when
from firstfault.sources.logs.recovery import Standing

_COMPARED = 50
_OTHER_PROCESSES = (
    r"(?i)rank|(?<!DataLoader )worker|child|actor|engine|executor|processes|\btasks?\b"
    r"|\bnodes?\b|srun|slurm|mpi|launch|distributed"
)
# These frameworks' kernels clamp or skip a bad index, so it does not kill their context.
_NEVER_ASSERTS = r"onnxruntime|tensorflow|jaxlib|\bxla\b"


def by_weight(symptoms: Sequence[LogEvent]) -> list[LogEvent]:
    """The symptoms, those nearest to the cause first."""
    timeouts = [when(event) for event in symptoms if not event.vague and has_any(event.suspects[:3], Trait.LATE_RANK)]
    first_timeout = min(timeouts, default=None)
    victims = {event.evidence.rank for event in symptoms if event.role == "peer" and not event.vague}

    def is_apart(event: LogEvent) -> bool:
        """Whether other ranks wait for a peer or lost one, and this one does not."""
        return bool(victims) and None not in victims and event.evidence.rank not in {None, *victims}

    def distance(event: LogEvent) -> int:
        if event.role == "relay":
            return 0 if event.sticky else 2 if event.vague else 1
        if event.role == "peer":
            if has(event.suspects[0], Trait.GPU_CONTENTION) and is_apart(event):
                return 3
            return 6 if event.handled else 5 if event.vague else 4
        # A signal tells how a rank died, unless a watchdog had given up first. An abort follows any error.
        telling = is_apart(event) if has(event.suspects[0], Trait.CRASH) else not event.vague
        if telling and (first_timeout is None or when(event) < first_timeout):
            return 3
        return 7 if not event.vague else 9 if has(event.suspects[0], Trait.STOP) else 8 if not event.trace else 10

    ordered = sorted(symptoms, key=lambda event: (distance(event), when(event)))
    # Where the logs do not tell which rank spoke first, a lost connection says the least.
    nearest = [event for event in ordered[:_COMPARED] if distance(event) == distance(ordered[0])]
    firsts = [event for event in nearest if not any(precedes(other, event) for other in nearest)] or nearest
    lead = min(firsts, key=lambda event: has_any(event.suspects[:1], Trait.LOST), default=None)
    return sorted(ordered, key=lambda event: event is not lead)


def is_one_process(standing: Standing) -> bool:
    """Whether no error speaks of ranks, workers or a launcher."""
    events = (*standing.failures, *standing.symptoms)
    return not any(
        event.evidence.rank is not None or event.role == "peer" or re.search(_OTHER_PROCESSES, event.evidence.text)
        for event in events
    )


def suspects_of(event: LogEvent, *, alone: bool) -> list[str]:
    """The event's suspects, with those that its traceback points to moved up. A process `alone` has no peers."""
    suspects = [cause for cause in event.suspects if not (alone and has(cause, Trait.LATE_RANK | Trait.LOST))]
    losses = (text for text in event.evidence.before if "loss" in text.lower())
    context = "\n".join((event.evidence.text, *event.trace.places, *losses))
    clamps = bool(re.search(_NEVER_ASSERTS, context, re.IGNORECASE))

    def has_clue(cause: str) -> bool:
        clues = catalogue.get(cause).clues
        return bool(clues and re.search(clues, context, re.IGNORECASE))

    return sorted(suspects, key=lambda cause: (clamps and bool(catalogue.get(cause).element), not has_clue(cause)))
