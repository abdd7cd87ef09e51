"""Reads the files' parts on a few threads, and adds up what they hold."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain

from firstfault.core.files import Damaged, reading
from firstfault.preflight.datasets.pieces import COPY_AGAIN, WORKERS, Field, Flaw, Part, Source
from firstfault.preflight.datasets.plan import Plan
from firstfault.preflight.datasets.tally import Tally

Progress = Callable[[int, int], None]
"""Told how many more bytes are done, and how many there are in all. Several threads may call it at once."""


@dataclass
class Totals:
    """All that a scan saw. A file is known by its index among the sources."""

    tallies: dict[str, Tally] = field(default_factory=dict)
    flaws: list[tuple[int, Flaw]] = field(default_factory=list)

    def tally(self, column: Field, plan: Plan) -> Tally:
        if column.name not in self.tallies:
            self.tallies[column.name] = Tally(column, plan.bounds(column))
        return self.tallies[column.name]

    def merge(self, other: Totals, plan: Plan) -> None:
        self.flaws += other.flaws
        for tally in other.tallies.values():
            self.tally(tally.column, plan).merge(tally)


def scan(sources: Sequence[Source], plan: Plan, progress: Progress) -> Totals:
    totals, stop, size = Totals(), threading.Event(), sum(source.size for source in sources)
    # Parsing text holds the interpreter's lock, so more threads would only use more memory.
    workers = 1 if any(source.text for source in sources) else WORKERS
    pending: deque[Future[Totals]] = deque()

    def read(file: int, part: Part) -> Totals:
        found, pieces = Totals(), iter(part)
        with reading(sources[file].path):
            try:
                while not stop.is_set() and (piece := next(pieces, None)) is not None:
                    if isinstance(piece, int):
                        progress(piece, size)
                    elif isinstance(piece, Flaw):
                        found.flaws.append((file, piece))
                    else:
                        found.tally(piece.field, plan).add(piece, file)
            except Damaged as damage:
                found.flaws.append((file, Flaw(str(damage), (COPY_AGAIN,))))
        return found

    with ThreadPoolExecutor(workers) as pool:
        try:
            for file, source in enumerate(sources):
                with reading(source.path):
                    for part in chain([source.flaws], source.parts(plan)):
                        pending.append(pool.submit(read, file, part))
                        if len(pending) > 4 * workers:
                            totals.merge(pending.popleft().result(), plan)
            while pending:
                totals.merge(pending.popleft().result(), plan)
        finally:
            stop.set()
    return totals
