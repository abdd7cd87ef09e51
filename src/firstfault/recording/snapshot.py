"""A recording file: a copy of one process's shared memory, in checksummed chunks, with the watcher's notes.

Numbers are little-endian. `MAGIC` and the format as a uint32 come first, and then the chunks. Each is a `_CHUNK`, whose
position is the payload's place in its table or arena, and a zlib payload. After a bad chunk, reading goes on at the
next marker. Unknown tags and keys are ignored. The structures are those of recorder/proxy/format.h. Format 1 lacks the
journal, and the last 8 bytes of `ff_arguments` and `ff_origin`.

    head        `ff_header`: counters, the first sticky error, the latest other errors, GPU UUIDs and peer access
    strm        `ff_stream` entries
    slot        uint32s. Slot i has the low bits of the last mark that ran on stream i; from 4,096 on they are graphs'
    recs        `ff_record` entries: one for each launch, copy, memset, mark and wait
    name        a piece of the names arena: kernel names, code objects, libraries, stacks and graphs. Under
                `--save replay`, an `ff_replay` follows a kernel's name
    dets        a piece of the details arena: arguments, operators' operands, autograd nodes and the job's notes
    allo        `ff_allocation` entries
    jrnl, kept  `ff_journal` and `ff_kept` entries: allocations, frees and host waits, in one order with the records
    note        a JSON object, which `watcher_notes` reads
    end.        empty; its position counts the chunks before it

An arena is a ring of entries, each an `ff_entry` and its content, padded to 8 bytes, with gaps between some. They refer
to each other by offsets that only grow, so an offset outside the pieces at hand is known to be lost. A Python frame is
a code entry, which holds CPython's own line table, and an instruction offset.
"""

import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from struct import Struct

from firstfault.core.errors import FirstfaultError
from firstfault.recording import MAGIC, layout

FILE_LIMIT = 48 << 20

_START = Struct("<8sI")
_CHUNK = Struct("<4s4sQII")  # marker, tag, position, size of what follows, CRC-32 of tag, position and what follows
_MARKER = b"\xfachk"
_RECORDS_PER_CHUNK = 4096
_ARENA_PIECE = 1 << 20
_INFLATED_LIMIT = 64 << 20
_SEARCH_LIMIT = 1000


@dataclass
class Snapshot:
    """The parts of a recording, still as bytes. An arena is a list of pieces, each with its offset."""

    header: bytes = b""
    slots: bytes = b""
    streams: bytes = b""
    allocations: bytes = b""
    records: bytes = b""
    journal: bytes = b""
    kept: bytes = b""
    names: list[tuple[int, bytes]] = field(default_factory=list)
    details: list[tuple[int, bytes]] = field(default_factory=list)
    notes: dict[str, object] = field(default_factory=dict)
    damage: list[str] = field(default_factory=list)


def encode(snapshot: Snapshot) -> bytes:
    """The file's bytes. What a diagnosis needs most comes first, so that a cut file is still of use."""
    chunks = [
        (b"head", 0, snapshot.header),
        (b"strm", 0, snapshot.streams),
        (b"slot", 0, snapshot.slots),
        (b"note", 0, json.dumps(snapshot.notes).encode()),
    ]
    records = _split(b"recs", [(0, snapshot.records)], _RECORDS_PER_CHUNK * layout.RECORD.size)
    details = _split(b"dets", snapshot.details, _ARENA_PIECE)
    chunks += [*records[:1], *_split(b"name", snapshot.names, _ARENA_PIECE), *details[:1]]
    chunks += [(b"allo", 0, snapshot.allocations), *records[1:], *details[1:]]
    chunks += [(b"jrnl", 0, snapshot.journal), (b"kept", 0, snapshot.kept)]
    chunks.append((b"end.", len(chunks), b""))
    return _START.pack(MAGIC, layout.VERSION) + b"".join(_pack(*chunk) for chunk in chunks)


def decode(data: bytes, source: str) -> Snapshot:
    """Whatever can be read; `damage` says what could not. Raises `FirstfaultError` for a newer format."""
    snapshot = Snapshot()
    magic, version = _START.unpack(data[: _START.size].ljust(_START.size, b"\0"))
    chunks = list(_chunks(data, snapshot.damage))
    header = next((payload for tag, _, payload in chunks if tag == b"head"), b"")
    # The header repeats the version under a checksum, which tells a newer file from a flipped bit.
    if magic == MAGIC and version > layout.VERSION and not 0 < int.from_bytes(header[:4], "little") <= layout.VERSION:
        raise FirstfaultError(f"{source} has recording format {version}; upgrade firstfault to read it")
    whole = {b"head": "header", b"strm": "streams", b"slot": "slots", b"allo": "allocations"}
    whole |= {b"jrnl": "journal", b"kept": "kept"}
    for tag, position, payload in chunks:
        if tag in whole:
            setattr(snapshot, whole[tag], payload)
        elif tag in (b"name", b"dets"):
            (snapshot.names if tag == b"name" else snapshot.details).append((position, payload))
        elif tag == b"note":
            snapshot.notes = _notes(payload, snapshot.damage)
    snapshot.records = b"".join(payload for tag, _, payload in sorted(chunks) if tag == b"recs")
    if not chunks or chunks[-1][0] != b"end.":
        snapshot.damage[-1:] = ["it is cut short"]
    elif chunks[-1][1] >= len(chunks) and not snapshot.damage:  # The last chunk's position counts those before it.
        snapshot.damage.append("a part of it is missing")
    return snapshot


def _split(tag: bytes, pieces: list[tuple[int, bytes]], size: int) -> list[tuple[bytes, int, bytes]]:
    """Newest first, and cut from the newest end so that the first is a full one."""
    return [
        (tag, position + max(end - size, 0), data[max(end - size, 0) : end])
        for position, data in reversed(pieces)
        for end in range(len(data), 0, -size)
    ]


def _checksum(tag: bytes, position: int, packed: bytes) -> int:
    return zlib.crc32(packed, zlib.crc32(tag + position.to_bytes(8, "little")))


def _pack(tag: bytes, position: int, payload: bytes) -> bytes:
    packed = zlib.compress(payload, 1)
    return _CHUNK.pack(_MARKER, tag, position, len(packed), _checksum(tag, position, packed)) + packed


def _chunks(data: bytes, damage: list[str]) -> Iterator[tuple[bytes, int, bytes]]:
    """After a bad chunk, reading goes on at the next marker."""
    at, room, searches = _START.size, _INFLATED_LIMIT, 0
    while 0 <= at < len(data) and searches < _SEARCH_LIMIT:
        chunk = _chunk_at(data, at, room)
        if chunk:
            yield chunk[:3]
            at, room = chunk[3], room - len(chunk[2])
            continue
        if not searches:
            damage.append(f"it is corrupt at byte {at:,}")
        at, searches = data.find(_MARKER, at + 1), searches + 1


def _chunk_at(data: bytes, at: int, room: int) -> tuple[bytes, int, bytes, int] | None:
    if at + _CHUNK.size > len(data):
        return None
    marker, tag, position, size, checksum = _CHUNK.unpack_from(data, at)
    end = at + _CHUNK.size + size
    if marker != _MARKER or end > len(data) or checksum != _checksum(tag, position, data[at + _CHUNK.size : end]):
        return None
    inflater = zlib.decompressobj()
    try:
        payload = inflater.decompress(data[at + _CHUNK.size : end], max(room, 1))
    except zlib.error:
        return None
    return (tag, position, payload, end) if inflater.eof else None


def _notes(payload: bytes, damage: list[str]) -> dict[str, object]:
    try:
        notes = json.loads(payload)
    except (ValueError, RecursionError):
        notes = None
    if isinstance(notes, dict):
        return notes
    damage.append("its notes are unreadable")
    return {}
