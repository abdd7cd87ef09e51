"""The memory that a recorded process shares with the watcher. It outlives the process."""

import mmap
import os

from firstfault.recording import layout
from firstfault.recording.snapshot import Snapshot

RECENT_RECORDS = 8192
"""How far back a routine copy reaches: several times the driver's launch queue."""
_LONGEST_NAME = 1 << 14
_ORIGIN_AND_GAP = 2048 + 4096


def mapped(descriptor: int, size: int) -> mmap.mmap:
    """A read-only view of a process's memory. Takes the descriptor over. Raises ValueError if it is too small."""
    try:
        return mmap.mmap(descriptor, size, prot=mmap.PROT_READ)
    finally:
        os.close(descriptor)


class SharedMemory:
    """A read-only view. Copying takes no lock, so the job never waits for it."""

    def __init__(self, descriptor: int) -> None:
        """Takes the descriptor over. Raises ValueError for memory of another format."""
        self._memory = mapped(descriptor, layout.SHARED_SIZE)
        if self.header().version != layout.VERSION:
            raise ValueError("it has the recorder of another firstfault release")

    def close(self) -> None:
        """Let the memory go."""
        self._last_streams = self.stream_table()
        self._memory.close()

    def stream_table(self) -> tuple[bytes, bytes]:
        """The streams and their slots, which are quick to copy. After `close`, as they were then."""
        if self._memory.closed:
            return self._last_streams
        count = min(self.header().streams, layout.STREAMS)
        slots = self._read(layout.SLOTS_AT, 4 * count)
        return self._read(layout.STREAMS_AT, count * layout.STREAM.size), slots

    def records_after(self, sequence: int, most: int) -> bytes:
        """Oldest first. The newest may be half written."""
        newest = self.header().sequence
        return self._records(newest, min(newest - sequence, most))

    def name_entry(self, offset: int) -> bytes:
        """The content of one entry of the names' arena."""
        at = layout.NAMES_AT + offset % layout.NAMES_SIZE
        size, _ = layout.ENTRY.unpack(self._read(at, layout.ENTRY.size))
        return self._read(at + layout.ENTRY.size, min(size, _LONGEST_NAME)) if offset else b""

    def raw_header(self) -> bytes:
        """The header, which changes whenever anything is recorded."""
        return self._read(layout.HEADER_AT, layout.HEADER_SIZE)

    def header(self) -> layout.Header:
        """The header's plain fields."""
        return layout.Header.parse(self.raw_header())

    def snapshot(self, *, whole: bool) -> Snapshot:
        """A copy. Slots are read first, so that no mark in it is newer than the records."""
        slots = self._read(layout.SLOTS_AT, 4 * layout.SLOTS)
        raw_header = self.raw_header()
        header = layout.Header.parse(raw_header)
        records = self._records(header.sequence, min(header.sequence, layout.RECORDS if whole else RECENT_RECORDS))
        oldest_detail = 0 if whole else _oldest_detail(records, header.details_end)
        names = self._ring(layout.NAMES_AT, layout.NAMES_SIZE, header.names_end, header.names_end)
        details = self._ring(
            layout.DETAILS_AT, layout.DETAILS_SIZE, header.details_end, header.details_end - oldest_detail
        )
        streams = self._read(layout.STREAMS_AT, min(header.streams, layout.STREAMS) * layout.STREAM.size)
        allocations = self._read(
            layout.ALLOCATIONS_AT, min(header.allocations, layout.ALLOCATIONS) * layout.ALLOCATION.size
        )
        journal, kept = self._journal(layout.JournalCounts.parse(raw_header)) if whole else (b"", b"")
        now = self.header()
        return Snapshot(
            raw_header,
            slots,
            streams,
            allocations,
            records,
            journal,
            kept,
            names=[_still_valid(names, header.names_end, now.names_end - layout.NAMES_SIZE)],
            details=[_still_valid(details, header.details_end, now.details_end - layout.DETAILS_SIZE)],
        )

    def _records(self, newest: int, count: int) -> bytes:
        size = layout.RECORD.size
        return self._ring(layout.RECORDS_AT, layout.RECORDS * size, (newest + 1) * size, count * size)

    def _journal(self, counts: layout.JournalCounts) -> tuple[bytes, bytes]:
        """The ring and what was kept aside. They fit together only once the process has stopped recording."""
        size, held = layout.JOURNAL.size, counts.journal_end - counts.journal_retired
        ring = self._ring(layout.JOURNAL_AT, layout.JOURNAL_ENTRIES * size, counts.journal_end * size, held * size)
        kept = self._read(layout.KEPT_AT, min(counts.kept, layout.KEPT_ENTRIES) * layout.KEPT.size)
        outlived = self._read(layout.OUTLIVED_AT, min(counts.outlived, layout.OUTLIVED_ENTRIES) * layout.KEPT.size)
        return ring, kept + outlived

    def _read(self, at: int, size: int) -> bytes:
        return self._memory[at : at + size]

    def _ring(self, at: int, capacity: int, end: int, size: int) -> bytes:
        """The last bytes that were written to a ring, oldest first."""
        size = max(min(size, capacity), 0)
        start = (end - size) % capacity
        head = self._read(at + start, min(size, capacity - start))
        return head + self._read(at, size - len(head))


def _oldest_detail(records: bytes, end: int) -> int:
    """A launch's origin is written just before its arguments, but for a gap of their size at the ring's end."""
    from firstfault.recording.facts import Record  # Only a job that uses a GPU needs to wait for this.

    details = (Record._make(fields).detail for fields in layout.RECORD.iter_unpack(records))
    return max(next(filter(None, details), end) - _ORIGIN_AND_GAP, 0)


def _still_valid(data: bytes, end: int, overwritten_until: int) -> tuple[int, bytes]:
    """Without what the job overwrote while it was being copied."""
    start = end - len(data)
    cut = max(overwritten_until - start, 0)
    return start + cut, data[cut:]
