"""Reads what it can of a dump without its section table, which comes last and so is lost when a dump is cut short."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from firstfault.host.elf import MAGIC, SECTION, Corrupt, Elf
from firstfault.sources.cores import tables
from firstfault.sources.cores.code import Code
from firstfault.sources.cores.facts import GpuException

_CUDA = 190
_NO_BYTES = 8
_MOST_IMAGES = 20_000
_WINDOW = 256 << 20
"""How far after the last image the tables are looked for."""
_EXCEPTIONS = 64
_FEWEST_PROCESSORS = 8
_ENTRY_SIZES = (48, 40, 24)
_NUMBER_AT = 32


def salvage(dump: Elf) -> tuple[Code, list[GpuException]]:
    """Images are known by their headers, and the processors' table by its ids, which count up."""
    images, end = _images(dump)
    code = Code(images)
    rest = dump.read(end, min(dump.size - end, _WINDOW))
    faults = list(_processor_faults(rest))
    for number in {fault.number for fault in faults if fault.address is None}:
        if fault := _thread_with(number, rest, code):
            faults.insert(0, fault)
    return code, faults


def _images(dump: Elf) -> tuple[list[Elf], int]:
    images: list[Elf] = []
    at = end = 0
    for _ in range(_MOST_IMAGES):
        if (at := dump.find(MAGIC, max(at + 1, end))) < 0:
            break
        with suppress(Corrupt):
            image = dump.inner(at, dump.size)
            if image.machine == _CUDA and image.is_whole:
                sections = map(image.section, range(image.count))
                ends = (each.offset + each.size for each in sections if each.type < _NO_BYTES)
                images.append(image)
                end = min(at + max(image.table_offset + image.count * SECTION.size, *ends), dump.size)
    return images, end


def _processor_faults(data: bytes) -> Iterator[GpuException]:
    for size in _ENTRY_SIZES:
        first = b"".join(
            rb"\x%02x\0{7}.\0{3}[\0\1]\0{3}.{%d}" % (each, size - 16) for each in range(1, _FEWEST_PROCESSORS)
        )
        for found in re.finditer(first, data, re.DOTALL):
            starts = range(found.start() - size, len(data) - tables.PROCESSOR.size + 1, size)
            for wanted, at in enumerate(starts if found.start() >= size else ()):
                identity, number, is_known, address = tables.PROCESSOR.unpack_from(data, at)
                if identity != wanted or number >= _EXCEPTIONS or is_known > 1:
                    break
                if number:
                    yield GpuException(number, address if is_known else None, bool(is_known))


def _thread_with(number: int, data: bytes, code: Code) -> GpuException | None:
    """A thread's entry has its address and also its offset in the function, and those must agree."""
    for tries, found in enumerate(
        re.finditer(rb"[\0-\x1f]\0{3}(?:..\0\0){3}(?=\x%02x\0{3})" % number, data, re.DOTALL)
    ):
        at = found.end() - _NUMBER_AT
        if tries > 10_000 or not 0 <= at <= len(data) - tables.THREAD.size:
            break
        address, offset, _, *index, _, _ = tables.THREAD.unpack_from(data, at)
        function = code.function_at(address) if 0 < offset < 1 << 28 < address else None
        if function and address - offset == function.start:
            return replace(tables.thread_fault(number, address, None), thread_index=tuple(index))
    return None
