"""Megatron's indexed data sets: the tokens of all sequences in PREFIX.bin, and where each one lies in PREFIX.idx."""

import os
import struct
from collections.abc import Iterator
from functools import partial

import numpy as np

from firstfault.core.errors import FirstfaultError
from firstfault.preflight.datasets.pieces import Field, Flaw, Lengths, Part, Source, cut_short, first_true
from firstfault.preflight.datasets.plan import Plan
from firstfault.preflight.datasets.readers.elements import Element
from firstfault.preflight.datasets.readers.extents import Extent
from firstfault.preflight.datasets.readers.nesting import Nesting
from firstfault.preflight.datasets.readers.records import Record, Slot

_HEADER = struct.Struct("<9sQBQQ")
"""Magic, version, the tokens' type, and the counts of sequences and of document boundaries. Three arrays follow:
each sequence's length in tokens (i4), its offset in bytes (i8), and the boundaries (i8)."""
_TYPES = {1: "u1", 2: "i1", 3: "<i2", 4: "<i4", 5: "<i8", 6: "<f8", 7: "<f4", 8: "<u2"}
_SEQUENCES = 1 << 18
_REBUILD = "Make the pair again, and check that both files come from the same run of the preprocessing."


def is_index(path: str) -> bool:
    """RecordIO and FAISS have files that end in `.idx` too. An empty one may be anyone's."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(7) == b"MMIDIDX"


def open_megatron(prefix: str) -> Source:
    index, path = f"{prefix}.idx", f"{prefix}.bin"
    with open(index, "rb") as file:
        _, version, code, count, boundaries = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size, b"\xff"))
    if (size := os.path.getsize(index)) < _HEADER.size + 12 * count + 8 * boundaries:
        flaw = cut_short(f"its {size:,} bytes are too few for what its header lists, so {path} was not checked")
        return Source(index, size, [Field("tokens", "integer", "unknown")], flaws=[flaw], packed=True)
    if version != 1 or code not in _TYPES:
        raise FirstfaultError(
            f"{index} has version {version} and token type {code}; only version 1, types 1 to 8, is known"
        )
    token, data = Record.packed(Slot("tokens", Element.of(_TYPES[code]))), Extent.of_file(path)
    return Source(path, data.size, token.fields, partial(_parts, index, count, token, data), packed=True)


def _parts(index: str, count: int, token: Record, data: Extent, plan: Plan) -> Iterator[Part]:
    (field,), end = token.fields, 0
    for row in range(0, count, _SEQUENCES):
        lengths = np.fromfile(index, "<i4", min(_SEQUENCES, count - row), offset=_HEADER.size + 4 * row)
        offsets = np.fromfile(index, "<i8", len(lengths), offset=_HEADER.size + 4 * count + 8 * row)
        sizes = lengths.astype(np.int64) * token.size
        if (misplaced := (offsets != end + np.cumsum(sizes) - sizes) | (sizes < 0)).any():
            first = row + first_true(misplaced)
            summary = f"has an index in which sequence {first:,} does not follow the one before, so not all was checked"
            yield [Flaw(summary, (_REBUILD,))]
            return
        start, end = end, end + int(sizes.sum())
        if plan.wants(field):
            yield [Lengths(field, lengths, Nesting(row).place)]
            yield from token.parts(data.part(start, end - start), plan, Nesting(row).inside(lengths).place)
    if end > data.size:
        yield [cut_short(f"its index lists {end:,} bytes, and {data.size:,} are there")]
    elif end < data.size:
        summary = f"has {data.size - end:,} bytes more than its index lists, which a job never reads"
        yield [Flaw(summary, (_REBUILD,), proven=False)]
