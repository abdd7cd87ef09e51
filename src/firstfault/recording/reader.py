"""From a recording's bytes to its facts."""

import struct
from collections.abc import Iterator, Sequence

from firstfault.core.errors import FirstfaultError
from firstfault.core.files import reading, start_of
from firstfault.recording import layout
from firstfault.recording.arenas import Arena, Cursor
from firstfault.recording.decoder import Decoder
from firstfault.recording.facts import Allocation, Condition, DriverError, Record, Recording, Stream
from firstfault.recording.journal import Journal
from firstfault.recording.snapshot import FILE_LIMIT, Snapshot, decode
from firstfault.recording.watcher_notes import Notes

WHOLE = 16
_ALL_CONDITIONS = sum(Condition)
_BULK = b"\xfachkrecs"


def read_recording(path: str) -> Recording:
    """Damage shortens the result, and is listed in it. Raises `FirstfaultError` when the file can't be opened."""
    with reading(path), open(path, "rb") as file:
        data = file.read(FILE_LIMIT + 1)
    if len(data) > FILE_LIMIT:
        raise FirstfaultError(f"{path} is larger than any recording ({FILE_LIMIT >> 20} MB)")
    return parse_snapshot(decode(data, path), path)


def read_recordings(paths: Sequence[str]) -> list[Recording]:
    """Of a large job, only the first `WHOLE` to fault are read whole. The rest have their fault, but no launches."""
    if len(paths) <= WHOLE:
        return list(map(read_recording, paths))
    outlines = list(map(_outline, paths))
    wanted = sorted(outlines, key=lambda each: (each.fault is None, each.fault.time if each.fault else 0))[:WHOLE]
    whole = {each.source: read_recording(each.source) for each in wanted}
    return [whole.get(each.source, each) for each in outlines]


def _outline(path: str) -> Recording:
    start = decode(start_of(path).partition(_BULK)[0], path)
    if not (start.header and start.notes):  # The full reader names what is wrong.
        return read_recording(path)
    return parse_snapshot(Snapshot(start.header, notes=start.notes), path)


def parse_snapshot(snapshot: Snapshot, source: str) -> Recording:
    """The facts in a snapshot."""
    raw_header = snapshot.header.ljust(layout.HEADER_SIZE, b"\0")
    header, notes = layout.Header.parse(raw_header), Notes(snapshot.notes)
    decoder = Decoder(Arena(snapshot.names), Arena(snapshot.details), header, notes, _slots(snapshot.slots))
    held = range(max(header.sequence - layout.RECORDS, 0) + 1, header.sequence + 1)
    records = [Record._make(row) for row in sorted(Cursor(snapshot.records).read_many(layout.RECORD)) if row[0] in held]
    return Recording(
        source=source,
        header=header,
        notes=notes,
        pid=notes.pid,
        host=notes.host,
        rank=header.rank if header.version and header.rank >= 0 else None,
        conditions=Condition(header.conditions & _ALL_CONDITIONS),
        first_sequence=_first_unbroken(records, header.sequence),
        records=tuple(records),
        streams={stream.id: stream for stream in parse_streams(snapshot.streams, snapshot.slots)},
        allocations=tuple(_allocations(snapshot.allocations)),
        gpus=layout.gpus(raw_header),
        peers=struct.unpack_from(f"<{layout.DEVICES}Q", raw_header, layout.PEERS_AT),
        fault=_fault(raw_header, header, records, decoder),
        decoder=decoder,
        journal=Journal(snapshot.journal, snapshot.kept, layout.JournalCounts.parse(raw_header), header.sequence),
        damage=(*snapshot.damage, *notes.damage),
    )


def parse_streams(streams: bytes, slots: bytes) -> Iterator[Stream]:
    """How far each stream had got."""
    ran = _slots(slots)
    for index, fields in enumerate(Cursor(streams).read_many(layout.STREAM)):
        number, flags, device, context, last_work, last_mark, synced, idle_until = fields
        # A slot holds the low 32 bits of the last mark that ran, which is never newer than the last one queued.
        marked = last_mark - (last_mark - ran[index]) % 2**32 if index < len(ran) else 0
        legacy, blocking = bool(flags & layout.LEGACY_STREAM), bool(flags & layout.BLOCKING_STREAM)
        yield Stream(number, device, context, legacy, blocking, last_work, max(marked, synced), last_mark, idle_until)


def _slots(data: bytes) -> memoryview:
    return memoryview(data[: len(data) // 4 * 4]).cast("I")


def _first_unbroken(records: Sequence[Record], newest: int) -> int:
    """The newest record may be torn, but then its call had not been made."""
    expected = newest if records and records[-1].sequence == newest else newest - 1
    for record in reversed(records):
        if record.sequence != expected:
            break
        expected -= 1
    return expected + 1


def _fault(raw_header: bytes, header: layout.Header, records: Sequence[Record], decoder: Decoder) -> DriverError | None:
    code, _, _, time, stack, context, call = layout.ERROR.unpack_from(raw_header, layout.FAULT_AT)
    if code:
        return DriverError(code, layout.text(call), time, context, decoder.stack(stack))
    return DriverError(header.mark_error, "", records[-1].time if records else 0) if header.mark_error else None


def _allocations(data: bytes) -> Iterator[Allocation]:
    for slot, fields in enumerate(Cursor(data).read_many(layout.ALLOCATION)):
        base, size, born, died, access, _, offset, kind, device, has_ipc, ipc = fields
        yield Allocation(slot, base, size, kind, device, born, died, access, offset, ipc if has_ipc else None)
