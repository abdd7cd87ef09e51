"""NumPy's `.npy` and `.npz`. An array of Python objects is a pickle, and is never loaded."""

import lzma
import math
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib.format import read_array_header_1_0, read_array_header_2_0, read_magic

from firstfault.core.errors import FirstfaultError
from firstfault.core.files import Damaged
from firstfault.core.wording import reason
from firstfault.preflight.datasets.pieces import Field, Flaw, Source
from firstfault.preflight.datasets.readers.elements import Element
from firstfault.preflight.datasets.readers.extents import Extent
from firstfault.preflight.datasets.readers.records import LARGEST_RECORD, Record, Slot
from firstfault.preflight.datasets.readers.tensors import archive, table, tensor

_LARGEST_HEADER = 1 << 20
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError)
_PICKLED = "holds pickled Python objects, which are never loaded; save ragged lists as Parquet or JSON lines"


def open_npy(path: str, size: int) -> Source:
    with open(path, "rb") as file:
        array = _array(path, os.path.basename(path).removesuffix(".npy"), "", file, Extent.of_file(path))
        if array is None:
            raise FirstfaultError(f"{path} {_PICKLED}")
        if extra := size - file.tell() - array.size:
            summary = (
                f"has {extra:,} bytes after its array, which were not checked; numpy.load does not read them either"
            )
            array = replace(array, flaws=[Flaw(summary, harmless=True)])
    return replace(array, path=path, size=size)


def open_npz(path: str, _: int) -> Source:
    arrays: dict[str, Source | None] = {}
    try:
        with zipfile.ZipFile(path) as zipped:
            members = [member for member in zipped.infolist() if member.filename.endswith(".npy")]
            for member in members:
                name = member.filename.removesuffix(".npy")
                extent = Extent(partial(_open_member, path, name), 0, member.file_size, plain=False)
                with zipped.open(member) as file:
                    arrays[name] = _array(f"{member.filename} in {path}", name, f"{name}.", file, extent)
    except (*_ZIP_ERRORS, RuntimeError) as error:
        raise FirstfaultError(f"{path} is cut short or damaged: {reason(error)}") from None
    if not arrays:
        raise FirstfaultError(
            f"{path} is a zip archive with no .npy arrays in it; save a spreadsheet as CSV, "
            "and a PyTorch file, which is a pickle and is never loaded, as safetensors"
        )
    if not any(arrays.values()):
        raise FirstfaultError(f"{path} {_PICKLED}")
    unpacked = sum(member.file_size for member in members)
    return archive(path, unpacked, [array or _pickled(name) for name, array in arrays.items()], [])


def _pickled(name: str) -> Source:
    flaw = Flaw(f"has an array, {name}, that was not checked: it {_PICKLED}", harmless=True)
    return Source(name, 0, [Field(name, "other", "pickled objects")], flaws=[flaw])


@contextmanager
def _open_member(path: str, name: str) -> Iterator[IO[bytes]]:
    try:
        with zipfile.ZipFile(path) as zipped, zipped.open(f"{name}.npy") as file:
            yield file
    except _ZIP_ERRORS as error:
        raise Damaged(f"is damaged in its array {name}: {reason(error)}") from error


def _array(where: str, name: str, prefix: str, file: IO[bytes], whole: Extent) -> Source | None:
    """The array that `file` starts with, or None for a pickle."""
    try:
        dtype, shape, fortran = _header(file)
    except (ValueError, SyntaxError, TypeError, KeyError, IndexError, RecursionError, TokenError) as error:
        raise FirstfaultError(f"{where} has a header that is cut short or damaged: {reason(error)}") from None
    if dtype.hasobject:
        return None
    extent = whole.part(file.tell(), math.prod(shape) * dtype.itemsize)
    if dtype.names is None:
        return tensor(name, Element.of(dtype), shape, extent, fortran=fortran)
    if fortran or not 0 < dtype.itemsize <= LARGEST_RECORD:
        raise FirstfaultError(f"{where}: a structured array must be in C order, with records of up to 16 MiB")
    return table(name, Record(list(_slots(dtype, prefix, 0)), dtype.itemsize), shape, extent)


def _header(file: IO[bytes]) -> tuple[np.dtype[Any], tuple[int, ...], bool]:
    """Version 3 is version 2 with its names in UTF-8, and NumPy has no public reader of its own for it."""
    major, _ = read_magic(file)
    read = {1: read_array_header_1_0, 2: read_array_header_2_0, 3: read_array_header_2_0}[major]
    shape, fortran, dtype = read(file, max_header_size=_LARGEST_HEADER)
    if min(shape, default=0) < 0 or math.prod(shape) >= 1 << 62:
        raise ValueError(f"the shape is {shape}")
    if major == 3 and dtype.names:
        dtype.names = tuple(name.encode("latin-1").decode() for name in dtype.names)
    return dtype, shape, fortran and len(shape) > 1


def _slots(dtype: Any, prefix: str, offset: int) -> Iterator[Slot]:
    for name in dtype.names:
        member, start = dtype.fields[name][:2]
        if member.names:
            yield from _slots(member, f"{prefix}{name}.", offset + start)
        else:
            yield Slot(prefix + name, Element.of(member.base), member.shape, offset + start)
