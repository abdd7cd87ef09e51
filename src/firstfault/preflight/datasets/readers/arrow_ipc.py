"""Arrow's file format (Feather) and its stream format, which Hugging Face's `datasets` saves.

PyArrow reads a whole batch at once, and a table that was written in one call is one batch. So a file of large,
uncompressed batches is mapped, and its pages are let go as the scan passes them.
"""

from __future__ import annotations

import mmap
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa

from firstfault.core.errors import FirstfaultError
from firstfault.core.wording import reason
from firstfault.preflight.datasets.pieces import Field, Part, Source
from firstfault.preflight.datasets.plan import Plan
from firstfault.preflight.datasets.readers.arrow_columns import ERRORS, batch_pieces, damage, schema_leaves

_MAGIC = b"ARROW1"
_SLICE_BYTES = 4 << 20
_LARGE_BATCH = 32 << 20
_SLICES_HELD = 8


def open_arrow(path: str, size: int) -> Source:
    with pa.OSFile(path) as file:
        try:
            columns = schema_leaves(_reader(file, None).schema)
        except ERRORS as error:
            raise FirstfaultError(f"{path} is cut short, damaged or not Arrow: {reason(error)}") from None
    return Source(path, size, [field for column in columns for field in column], partial(_parts, path, size, columns))


def _reader(file: Any, included: list[int] | None) -> Any:
    has_footer = file.read(6) == _MAGIC
    file.seek(0)
    options = pa.ipc.IpcReadOptions(included_fields=included, use_threads=False)
    return (pa.ipc.open_file if has_footer else pa.ipc.open_stream)(file, options=options)


def _parts(path: str, size: int, columns: list[list[Field]], plan: Plan) -> Iterator[Part]:
    if included := [index for index, column in enumerate(columns) if any(map(plan.wants, column))]:
        wanted = {field.name: field for column in columns for field in column if plan.wants(field)}
        yield _read(path, size, included, wanted)


def _read(path: str, size: int, included: list[int], wanted: dict[str, Field]) -> Part:
    row = done = 0
    mapped = _Mapped.if_large(path, size, included)
    with mapped.reader() if mapped else pa.OSFile(path) as file:
        try:
            for read, position in _batches(file, size, None if mapped else included):
                batch = read.select(included) if mapped else read  # Asked for some columns, the reader copies them.
                batch.validate(full=True)  # The reader trusts a list's offsets, and bad ones would crash the process.
                step = max(1, batch.num_rows * _SLICE_BYTES // max(1, batch.nbytes))
                starts = range(0, batch.num_rows, step)
                for left, start in zip(range(len(starts), 0, -1), starts, strict=True):
                    yield from batch_pieces(batch.slice(start, step), row + start, wanted)
                    yield (share := (position - done) // left)
                    done += share
                    if mapped and (left - 1) % _SLICES_HELD == 0:
                        mapped.release(batch)
                row += batch.num_rows
        except ERRORS as error:
            yield damage(path, error, f"is cut short or damaged, and nothing from row {row:,} on was checked")


def _batches(file: Any, size: int, included: list[int] | None) -> Iterator[tuple[Any, int]]:
    """Each batch, and about how far into the file it ends."""
    reader = _reader(file, included)
    if isinstance(reader, pa.ipc.RecordBatchFileReader):
        count = reader.num_record_batches
        return ((reader.get_batch(index), size * (index + 1) // count) for index in range(count))
    return ((batch, file.tell()) for batch in reader)


class _Mapped:
    """A file in memory, from which PyArrow takes batches without copying them."""

    def __init__(self, path: str) -> None:
        with open(path, "rb") as file:
            self._mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._buffer = pa.py_buffer(self._mapping)
        self._released = 0

    @classmethod
    def if_large(cls, path: str, size: int, included: list[int]) -> _Mapped | None:
        """Going by the first batch. Whatever is wrong with the file is left for the scan to report."""
        if size > _LARGE_BATCH and hasattr(mmap, "MADV_DONTNEED"):
            with suppress(*ERRORS, StopIteration):
                mapped = cls(path)
                # A file is a stream in a frame, and as a stream only the included columns are decompressed.
                stream = pa.BufferReader(mapped._buffer[8:] if mapped._mapping[:6] == _MAGIC else mapped._buffer)
                batch = _reader(stream, included).read_next_batch()
                if stream.tell() > _LARGE_BATCH and mapped._span(batch):
                    return mapped
        return None

    def reader(self) -> Any:
        return pa.BufferReader(self._buffer)

    def release(self, batch: Any) -> None:
        """Takes the batch, and what lies between it and the last, out of our memory. It can still be read."""
        if span := self._span(batch):
            start = min(self._released, span.start) // mmap.PAGESIZE * mmap.PAGESIZE
            self._mapping.madvise(mmap.MADV_DONTNEED, start, span.stop - start)
            self._released = span.start

    def _span(self, batch: Any) -> range:
        """Where its buffers lie in the file. Those that were decompressed lie elsewhere."""
        buffers = [buffer for column in batch.columns for buffer in column.buffers() if buffer]
        places = [(buffer.address - self._buffer.address, buffer.size) for buffer in buffers]
        inside = [(start, start + size) for start, size in places if 0 <= start < self._buffer.size]
        return range(min(start for start, _ in inside), max(end for _, end in inside)) if inside else range(0)
