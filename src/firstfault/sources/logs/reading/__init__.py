"""Reads logs into facts, in one pass and in flat memory."""

import os
import time
from collections.abc import Iterator, Sequence
from itertools import chain

from firstfault.core.errors import FirstfaultError
from firstfault.core.files import Damaged
from firstfault.sources.logs.facts import LogFacts
from firstfault.sources.logs.reading import job, own_report, scalars, tracebacks
from firstfault.sources.logs.reading.blocks import cut_into_blocks
from firstfault.sources.logs.reading.details import rank_of_path
from firstfault.sources.logs.reading.entries import Log
from firstfault.sources.logs.reading.event_table import EventTable
from firstfault.sources.logs.reading.inputs import EmptyLog, NotALog, Source, find_sources, read_text
from firstfault.sources.logs.reading.line_filter import Sieve
from firstfault.sources.logs.reading.matching import signatures_by_text
from firstfault.sources.logs.reading.reader import Reader


def searched_texts() -> list[str]:
    """Every text that makes a line worth a closer look."""
    return sorted({*signatures_by_text(), *tracebacks.TEXTS, *job.TEXTS, *own_report.TEXTS, *scalars.TEXTS})


def read_logs(paths: Sequence[str], *, allow_empty: bool = False) -> LogFacts:
    """Reads files, folders and `-`, which is standard input.

    Raises `FirstfaultError` for a path that does not exist and, unless `allow_empty`, when no path holds a log.
    """
    table, facts, sieve = EventTable(), job.Job(), Sieve(searched_texts())
    read: list[Source] = []
    refusal = None
    for source in find_sources(paths):
        chunks = read_text(source)
        try:
            head = next(chunks, b"")
        except (NotALog, Damaged) as trouble:
            if source.is_expected or isinstance(trouble, Damaged):
                refusal = refusal or f"{source.name}: {trouble}"
                if not isinstance(trouble, EmptyLog):
                    table.note_gap(source.name, None, str(trouble))
            continue
        blocks = cut_into_blocks(_up_to_damage(chain([head], chunks), source, table))
        Reader(Log(source.name, len(read), rank_of_path(source.path)), table, facts).read(sieve.sift(blocks))
        read.append(source)
    if not read and not allow_empty:
        raise FirstfaultError(refusal or (f"{paths[0]}: holds no logs" if paths else "no logs given"))
    return table.close(facts, _year_of(read))


def _up_to_damage(chunks: Iterator[bytes], source: Source, table: EventTable) -> Iterator[bytes]:
    try:
        yield from chunks
    except Damaged as damage:
        table.note_gap(source.name, None, str(damage))


def _year_of(sources: list[Source]) -> int:
    """The year for stamps that give none: that in which the first log was last written."""
    try:
        return time.gmtime(os.path.getmtime(sources[0].path)).tm_year
    except (IndexError, OSError):
        return time.gmtime().tm_year
