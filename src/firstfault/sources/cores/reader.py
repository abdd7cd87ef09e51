"""From a dump's tables to its exceptions."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from struct import Struct

from firstfault.core.grouping import grouped
from firstfault.host.elf import Corrupt, Elf, Section
from firstfault.sources.cores import tables
from firstfault.sources.cores.code import Code
from firstfault.sources.cores.facts import CoreDump, GpuException
from firstfault.sources.cores.files import DRIVERS_NAME, contents
from firstfault.sources.cores.salvage import salvage

MOST_EXCEPTIONS = 8
_MOST_CALLS = 64
_CUT_SHORT = "it is cut short"
_WANTED = (*range(tables.IMAGE, tables.THREADS + 1), tables.METADATA, tables.STRINGS)

Entry = tuple[int, ...]
Grids = dict[tuple[int, int], Entry]
"""By device and id."""


def read_core_dump(path: str) -> CoreDump:
    """Never fails: damage shortens the answer."""
    named = DRIVERS_NAME.fullmatch(os.path.basename(path))
    host, pid = filter(None, named.groups()) if named else (None, None)
    dump = CoreDump(path, host=host, pid=int(pid) if pid else None)
    problem = None
    try:
        with contents(path) as (data, problem):
            elf = Elf(data)
            read = _Tables(elf).read(dump) if elf.is_whole else None
            if read is None or (read.damage and not read.exceptions):
                code, faults = salvage(elf)
                damage = "it is corrupt" if read else _CUT_SHORT
                read = replace(read or dump, exceptions=_exceptions(faults, code, {}), damage=damage)
            return replace(read, damage=problem or read.damage)
    except OSError as error:
        return replace(dump, damage=f"it can't be read ({error.strerror or error})")
    except Corrupt:
        return replace(dump, damage=problem or _CUT_SHORT)


class _Tables:
    """A table's `link` is its parent's section, and its `info` the parent's entry."""

    def __init__(self, elf: Elf) -> None:
        self._elf, self._is_damaged = elf, False
        self._allowance = 2 * elf.size  # Sections that overlap must not multiply the work.
        self._sections: dict[int, dict[int, Section]] = defaultdict(dict)
        for index, section in elf.sections(_WANTED):
            if section.size:
                self._sections[section.type][index] = section

    def read(self, dump: CoreDump) -> CoreDump:
        code = Code(self._images())
        grids = {(section.info, each[0]): each for section, each in self._all(tables.GRIDS, tables.GRID)}
        faults = [*self._thread_faults(), *self._processor_faults()]
        owners = [each[0] for _, each in self._all(tables.CONTEXTS, tables.CONTEXT)]
        for _, (major, minor, time) in self._all(tables.METADATA, tables.META):
            dump = replace(dump, driver=f"{major}.{minor}" if major else None, time=time or None)
        kernels = (code.kernel_at(grid[1]) for grid in list(grids.values())[:_MOST_CALLS])
        return replace(
            dump,
            exceptions=_exceptions(faults, code, grids),
            running=tuple(dict.fromkeys(filter(None, kernels))),
            host_threads=tuple(dict.fromkeys([*owners, *(grid[8] for grid in grids.values())])),
            gpu_name=self._gpu_name(faults[0].device if faults else 0),
            damage="it is corrupt" if self._is_damaged or not self._sections[tables.PROCESSORS] else None,
        )

    def _entries(self, section: Section, layout: Struct) -> list[Entry]:
        """Fields that an older driver did not write are zero."""
        size = section.entry_size or section.size
        self._allowance -= section.size
        if section.offset + section.size > self._elf.size or section.size % size or size < 8 or self._allowance < 0:
            self._is_damaged = True
            return []
        data = self._elf.read(section.offset, section.size)
        return [
            layout.unpack(data[at : at + size][: layout.size].ljust(layout.size, b"\0"))
            for at in range(0, len(data), size)
        ]

    def _all(self, kind: int, layout: Struct) -> Iterator[tuple[Section, Entry]]:
        for section in self._sections[kind].values():
            yield from ((section, entry) for entry in self._entries(section, layout))

    def _parent(self, section: Section, kind: int, layout: Struct) -> tuple[Section, Entry]:
        parent = self._sections[kind].get(section.link)
        if parent is None or (section.info + 1) * parent.entry_size > parent.size or not parent.entry_size:
            raise Corrupt
        data = self._elf.read(parent.offset + section.info * parent.entry_size, min(parent.entry_size, layout.size))
        return parent, layout.unpack(data.ljust(layout.size, b"\0"))

    def _images(self) -> Iterator[Elf]:
        for section in self._sections[tables.IMAGE].values():
            try:
                self._allowance -= min(section.size, self._elf.size)
                if self._allowance < 0:
                    raise Corrupt
                yield self._elf.inner(section.offset, section.size)
            except Corrupt:
                self._is_damaged = True

    def _thread_faults(self) -> Iterator[GpuException]:
        calls = {(section.link, section.info): section for section in self._sections[tables.CALL_STACK].values()}
        for index, section in self._sections[tables.THREADS].items():
            failed = [(place, each) for place, each in enumerate(self._entries(section, tables.THREAD)) if each[6]]
            if not failed:
                continue
            place, thread = failed[0]
            try:
                warps, (error_at, is_known) = self._parent(section, tables.WARPS, tables.WARP)
                blocks, (grid, *block_index) = self._parent(warps, tables.BLOCKS, tables.BLOCK)
                processors, _ = self._parent(blocks, tables.PROCESSORS, tables.PROCESSOR)
            except Corrupt:
                self._is_damaged = True
                continue
            returns = self._entries(calls[index, place], tables.CALL)[:_MOST_CALLS] if (index, place) in calls else []
            yield replace(
                tables.thread_fault(thread[6], thread[0], error_at if is_known else None),
                device=processors.info,
                grid_id=grid,
                block_index=tuple(block_index),
                thread_index=thread[3:6],
                threads=len(failed),
                callers=tuple(address for address, _ in sorted(returns, key=lambda call: call[1])),
            )

    def _processor_faults(self) -> Iterator[GpuException]:
        for section, (_, number, is_known, address) in self._all(tables.PROCESSORS, tables.PROCESSOR):
            if number:
                yield GpuException(number, address if is_known else None, bool(is_known), section.info)

    def _gpu_name(self, device: int | None) -> str | None:
        names = [entry[0] for _, entry in self._all(tables.DEVICES, tables.DEVICE)]
        with suppress(Corrupt, IndexError, StopIteration):
            return self._elf.string(next(iter(self._sections[tables.STRINGS].values())), names[device or 0]) or None
        return None


def _exceptions(faults: list[GpuException], code: Code, grids: Grids) -> tuple[GpuException, ...]:
    """One for each instruction. A processor repeats its threads' exception, and keeps it when they have exited."""
    placed = {(fault.device, fault.number) for fault in faults if fault.address is not None}
    telling = (fault for fault in faults if fault.address is not None or (fault.device, fault.number) not in placed)
    groups = grouped(telling, lambda fault: (fault.device, fault.number, fault.address))
    ordered = sorted(groups.values(), key=lambda group: (not group[0].is_exact, -len(group)))
    return tuple(_exception(group, code, grids) for group in ordered[:MOST_EXCEPTIONS])


def _exception(group: list[GpuException], code: Code, grids: Grids) -> GpuException:
    fault = min(group, key=lambda each: (not each.thread_index, each.block_index[::-1], each.thread_index[::-1]))
    addresses = [] if fault.address is None else [fault.address, *(address - 1 for address in fault.callers)]
    grid = grids.get((fault.device or 0, fault.grid_id)) if fault.grid_id is not None else None
    kernel = (grid and code.kernel_at(grid[1])) or next(filter(None, map(code.kernel_at, reversed(addresses))), None)
    if grid is None and kernel:
        alike = [
            each for (device, _), each in grids.items() if device == fault.device and code.kernel_at(each[1]) == kernel
        ]
        grid = alike[0] if len(alike) == 1 else None
    stack = tuple(frame for address in addresses for frame in code.frames_at(address))
    named = replace(fault, kernel=kernel, stack=stack, threads=sum(each.threads for each in group))
    return replace(named, grid=grid[2:5], block=grid[5:8]) if grid else named
