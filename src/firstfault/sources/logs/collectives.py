"""Reads a timed-out collective: did the ranks disagree, or was one of them late?"""

import re
from collections import defaultdict
from collections.abc import Sequence

from firstfault.catalogue import Trait, has_any
from firstfault.core.values import value_type
from firstfault.sources.logs.facts import LogEvent

# Ranks may give these different sizes, and a send pairs with a receive.
_UNEVEN = ("SEND", "RECV", "COALESCED", "ALLTOALL", "GATHER", "SCATTER")
_BAR = r"(\d+)/(\d+) \[(?:(\d{1,4}):)?(\d\d):(\d\d)<"


@value_type
class Reading:
    """A cause that follows from several symptoms together."""

    cause: str
    summary: str
    events: tuple[LogEvent, ...]
    rank: int | None = None
    firm: bool = True


def read_timeouts(symptoms: Sequence[LogEvent], world_size: int | None) -> Reading | None:
    """What the watchdogs' numbers, and what was going on beside them, say about a timeout."""
    waits = [event for event in symptoms if event.role == "peer" and has_any(event.suspects, Trait.LATE_RANK)]
    return _disagreement(waits) or _laggard(waits) or _still_busy(waits) or _silent_rank(waits, world_size)


def _disagreement(waits: Sequence[LogEvent]) -> Reading | None:
    by_number: dict[int, dict[tuple[str, int | None], LogEvent]] = defaultdict(dict)
    for event in waits:
        work = event.collective
        if work and work.number is not None and work.operation and not work.operation.startswith(_UNEVEN):
            by_number[work.number].setdefault((work.operation, work.size), event)
    for number, calls in by_number.items():
        events = tuple(calls.values())
        if len({event.evidence.rank for event in events}) > 1:
            described = [
                f"{operation}{'' if size is None else f' of {size:,} elements'} on rank {event.evidence.rank}"
                for (operation, size), event in calls.items()
            ]
            return Reading("collective-mismatch", f"Collective {number} is {', but '.join(described[:2])}.", events)
    return None


def _laggard(waits: Sequence[LogEvent]) -> Reading | None:
    """A rank that has finished all that it enqueued, while others wait in a later collective."""
    groups: dict[str, list[tuple[int, bool, LogEvent]]] = defaultdict(list)
    for event in waits:
        work = event.collective
        if work and work.enqueued is not None and event.evidence.rank is not None:
            groups[work.group].append((work.enqueued, work.enqueued == work.completed, event))
    for members in groups.values():
        lowest, idle, late = min(members, key=lambda member: member[0])
        ahead = [
            event for enqueued, _, event in members if enqueued > lowest and event.evidence.rank != late.evidence.rank
        ]
        if idle and ahead:
            behind = {event.evidence.rank for enqueued, _, event in members if enqueued == lowest}
            rank = late.evidence.rank
            others = f" (nor did {len(behind) - 1} more)" if len(behind) > 1 else ""
            summary = f"Rank {rank} never started collective {max(lowest, 0) + 1}{others}, and the rest waited for it."
            return Reading("straggler", summary, (late, ahead[0]), rank)
    return None


def _still_busy(waits: Sequence[LogEvent]) -> Reading | None:
    """A progress bar that has been running for about as long as another rank has waited."""
    limits = (re.search(r"(?:after |Timeout\(ms\)=)(\d{4,12})", event.evidence.text) for event in waits)
    limit = next((int(found[1]) / 1000 for found in limits if found), None)
    for event in waits[:3] if limit else ():
        bars = re.findall(_BAR, " ".join((*event.evidence.before, event.evidence.text)))
        if not bars or limit is None:
            continue
        done, total, hours, minutes, seconds = bars[-1]
        elapsed = 3600 * int(hours or 0) + 60 * int(minutes) + int(seconds)
        if done != total and 0.85 * limit <= elapsed <= 1.1 * limit:
            waiter = "a rank" if event.evidence.rank is None else f"rank {event.evidence.rank}"
            summary = f"One process was still working, at {done} of {total}, when {waiter} gave up after {limit:.0f} s."
            return Reading("straggler", summary, (event,))
    return None


def _silent_rank(waits: Sequence[LogEvent], world_size: int | None) -> Reading | None:
    """The one rank that reports no timeout when all the others report the same."""
    timeouts = [event for event in waits if event.collective and event.collective.number is not None]
    ranks = {event.evidence.rank for event in timeouts if event.evidence.rank is not None}
    numbers = {event.collective.number for event in timeouts if event.collective}
    if not ranks or len(numbers) > 1 or (len(ranks) < 2 and world_size != 2) or numbers & {1, 2}:
        return None
    size = max(world_size or 0, max(ranks) + 1)
    if size - len(ranks) != 1:
        return None
    rank = next(rank for rank in range(size) if rank not in ranks)
    summary = (
        f"Every rank in the log but rank {rank} timed out in the same collective, so rank {rank} did not reach it."
    )
    return Reading("straggler", summary, tuple(timeouts[:2]), rank, firm=False)
