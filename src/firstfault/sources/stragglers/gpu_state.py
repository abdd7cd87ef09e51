"""What a rank's GPU is doing at this instant. It only reads the recorder's memory, so the job notices nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Literal

from firstfault.recording import layout
from firstfault.recording.facts import Kind, Record
from firstfault.recording.reader import parse_streams
from firstfault.recording.shared_memory import SharedMemory

State = Literal["waiting", "on_host", "on_gpu"]

_RECORDS = 4096
"""The host is never further ahead: the driver's queue is shorter."""
_STREAM_WORD, _WORDS = 12, layout.RECORD.size // 4


class GpuProbe:
    """Only a mark that has not run proves that a stream has work."""

    def __init__(self, memory: SharedMemory) -> None:
        self._memory = memory
        self._is_collective = lru_cache(4096)(lambda name: b"nccl" in memory.name_entry(name))

    def state(self) -> State:
        # Only these can hold another back. NCCL waits for a stream of its own that has nothing but waits, and no mark.
        streams = parse_streams(*self._memory.stream_table())
        busy = {each.id: each.finished for each in streams if each.last_mark > each.finished}
        if not busy:
            return "on_host"
        records = self._memory.records_after(min(busy.values()), _RECORDS)
        states = {_state_of(_until_mark(records, each, busy[each]), busy, self._is_collective) for each in busy}
        return "on_gpu" if "on_gpu" in states else "waiting" if "waiting" in states else "on_host"


def _until_mark(records: bytes, stream: int, finished: int) -> Iterator[Record]:
    """What a stream can be at: all from its last finished record to its next mark."""
    streams, at = memoryview(records).cast("I")[_STREAM_WORD::_WORDS].tolist(), -1
    for _ in range(streams.count(stream)):
        at = streams.index(stream, at + 1)
        record = Record._make(layout.RECORD.unpack_from(records, at * layout.RECORD.size))
        if record.sequence > finished:
            if record.kind == Kind.MARK:
                return
            yield record


def _state_of(run: Iterator[Record], finished: Mapping[int, int], is_collective: Callable[[int], bool]) -> State | None:
    """None for a stream that another holds back."""
    state: State | None = None
    for record in run:
        waits_for_another = record.kind == Kind.WAIT and record.number != record.stream
        if waits_for_another and finished.get(record.number, record.subject) < record.subject:
            return None
        if record.kind == Kind.KERNEL and is_collective(record.subject):
            return "waiting"
        state = "on_gpu" if record.is_work else state
    return state
