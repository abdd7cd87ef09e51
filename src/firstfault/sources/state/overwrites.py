"""Weights that the GPU was told to write between two steps. It needs no word from the process. No I/O."""

from bisect import bisect_right
from collections.abc import Sequence

from firstfault.recording.facts import Kind, Recording
from firstfault.sources.origins.access import Role
from firstfault.sources.origins.accesses import accesses_of
from firstfault.sources.state.facts import Entry
from firstfault.sources.steps.facts import Position


def overwritten(recording: Recording, position: Position, entries: Sequence[Entry]) -> Entry | None:
    """The first, by copies and elementwise kernels, as when an average of the weights is swapped in to evaluate."""
    ended, next_begins = position.finished and position.finished.last, next((e.first for e in position.pending), None)
    if not ended:
        return None
    needed = sorted((each for each in entries if each.is_needed and each.device >= 0), key=lambda each: each.address)
    for record in recording.records:
        is_between = record.number > ended.launches and not (next_begins and record.number > next_begins.launches)
        if record.kind >= Kind.GRAPH or not is_between:
            continue
        for access in accesses_of(recording.decoder.work(record)):
            below = bisect_right(needed, access.address, key=lambda each: each.address)
            entry = needed[below - 1] if below and access.role == Role.WRITES and access.layout else None
            if entry and access.address < entry.address + entry.span:
                return entry
    return None
