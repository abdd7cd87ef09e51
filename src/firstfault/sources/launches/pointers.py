"""A launch's arguments, and the memory that they point to."""

import struct
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Literal, NamedTuple

from firstfault.core.report import Argument
from firstfault.recording.facts import Allocation, Condition, Flag, Kind, Memory, Recording, Risk, Work
from firstfault.recording.tensors import Tensor
from firstfault.sources.launches.kernel_names import parameter_types
from firstfault.sources.launches.progress import Suspect

ILLEGAL_ADDRESS = 700
_ADDRESSES = range(1 << 32, 1 << 57)
_PAGE_BITS = 28
_SHOWN_POINTERS = 6
_KINDS: dict[int, str] = {
    Memory.DEVICE: "an allocation",
    Memory.MAPPED: "a mapping",
    Memory.POOL: "a pool allocation",
    Memory.MANAGED: "managed memory",
    Memory.PINNED: "pinned host memory",
    Memory.IMPORTED: "another process's memory",
}


class Target(NamedTuple):
    """Where one pointer points."""

    text: str
    problem: Literal["null", "freed", "pageable-host", "other-gpu"] | None = None


def words_of(data: bytes) -> tuple[int, ...]:
    """Its 64-bit words."""
    return struct.unpack_from(f"<{len(data) // 8}Q", data)


def addresses_in(data: bytes) -> Iterator[int]:
    """The aligned words that could be addresses."""
    return (word for word in words_of(data) if word in _ADDRESSES)


class AddressSpace:
    """The allocations of one recording, over time."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._by_page: dict[int, list[Allocation]] = {}
        for allocation in recording.allocations:
            first, last = allocation.base >> _PAGE_BITS, (allocation.base + allocation.size) >> _PAGE_BITS
            for page in range(first, min(last, first + 4096) + 1):
                self._by_page.setdefault(page, []).append(allocation)

    def holding(self, address: int, sequence: int) -> Allocation | None:
        """The allocation that held the address at that launch, or else the last that had held it before."""
        near = self._by_page.get(address >> _PAGE_BITS, ())
        held = (each for each in near if 0 <= address - each.base < each.size and each.born <= sequence)
        return max(held, key=lambda each: (each.lives_at(sequence), each.died), default=None)

    def may_write(self, work: Work, tensor: Tensor, sequence: int) -> bool:
        """Whether the work could write to the tensor. A kernel's reach from a pointer is unknown: its allocation."""
        end = tensor.address + tensor.span
        if work.kind in (Kind.COPY, Kind.MEMSET) and len(work.data) == 24:
            destination, _, size = struct.unpack("<3Q", work.data)
            return not destination or (destination < end and tensor.address < destination + size)
        if work.kind != Kind.KERNEL or not work.data:
            return work.kind != Kind.OTHER and (work.kind != Kind.KERNEL or not work.grid or not _takes_nothing(work))
        start = self._region_start(tensor.address, sequence)
        return any(start <= address < end for address in addresses_in(work.data))

    def arguments(self, suspect: Suspect, code: int) -> tuple[Argument, ...]:
        """A kernel's parameters. Problems are flagged only for an illegal address, the one error that they cause."""
        work = suspect.work
        if work.kind != Kind.KERNEL or not work.data or suspect.record.flags & Flag.EDITED:
            return ()
        found, types = self._parameters(suspect)
        if code != ILLEGAL_ADDRESS:
            return tuple(replace(argument, problem=None) for argument in found)
        # cuBLAS, for one, passes on host pointers that its kernels never follow.
        survived = self._survived(work.name)
        found = [_excused(argument, survived) for argument in found]
        if not any(argument.problem for argument in found):
            found = [_excused(argument, survived) for argument in _with_nulls(found, types, work)]
        return tuple(found)

    def _parameters(self, suspect: Suspect) -> tuple[list[Argument], list[str]]:
        work = suspect.work
        types = parameter_types(work) or [""] * len(work.parameters)
        return [
            self._argument(index, work.data[start : start + size], types[index], suspect)
            for index, (start, size) in enumerate(work.parameters)
        ], types

    def _survived(self, kernel: str) -> set[tuple[int, str | None]]:
        """The flaws, by parameter, with which this kernel ran to its end the last time."""
        if not kernel or not (earlier := self._last_finished.get(kernel)):
            return set()
        found, types = self._parameters(earlier)
        return {(each.index, each.problem) for each in (*found, *_with_nulls(found, types, earlier.work))}

    @cached_property
    def _last_finished(self) -> dict[str, Suspect]:
        recording = self._recording
        latest = {
            record.subject: record
            for record in recording.records
            if record.kind == Kind.KERNEL
            and not record.result
            and (stream := recording.streams.get(record.stream))
            and record.sequence <= stream.finished
        }
        launches = (Suspect(record, recording.decoder.work(record)) for record in sorted(latest.values()))
        return {launch.work.name: launch for launch in launches if launch.work.data}

    def _region_start(self, address: int, sequence: int) -> int:
        """Adjacent mappings make up one segment of an allocator."""
        allocation = self.holding(address, sequence)
        while allocation and allocation.kind == Memory.MAPPED:
            before = self.holding(allocation.base - 1, sequence)
            if not before or before.kind != Memory.MAPPED:
                break
            allocation = before
        return allocation.base if allocation else 0

    def _argument(self, index: int, data: bytes, declared: str, suspect: Suspect) -> Argument:
        if len(data) > 8:
            return self._structure(index, data, suspect)
        value = int.from_bytes(data, "little")
        if "*" in declared or (len(data) == 8 and value in _ADDRESSES and not _is_number(declared)):
            target = self._target(value, suspect) if value else None
            if target is None and value and "*" in declared:
                target = Target("no allocation that was recorded")
            return Argument(index, len(data), hex(value), *(target or ()))
        return Argument(index, len(data), _scalar(data, declared))

    def _structure(self, index: int, data: bytes, suspect: Suspect) -> Argument:
        """Padding holds stray host addresses, so only the driver's own allocations count here."""
        placed = ((address, self._target(address, suspect)) for address in dict.fromkeys(addresses_in(data)))
        targets = [(address, target) for address, target in placed if target and target.problem != "pageable-host"]
        targets.sort(key=lambda pair: pair[1].problem is None)
        shown = ", ".join(hex(address) for address, _ in targets[:_SHOWN_POINTERS])
        value = f"{len(data)} bytes" + (f", holding {shown}" if shown else "")
        if not targets:
            return Argument(index, len(data), value)
        address, target = targets[0]
        return Argument(index, len(data), value, f"{address:#x} is {target.text}", target.problem)

    def _target(self, address: int, suspect: Suspect) -> Target | None:
        recording, sequence = self._recording, suspect.record.sequence
        allocation = self.holding(address, sequence)
        sure = Condition.LOST_ALLOCATIONS not in recording.conditions
        if allocation is None:
            pageable = sure and any(start <= address < end for start, end in recording.notes.host_memory)
            return Target("host memory that is not pinned", "pageable-host") if pageable else None
        on_gpu = allocation.kind in (Memory.DEVICE, Memory.MAPPED, Memory.POOL) and allocation.device >= 0
        text = f"{address - allocation.base:,} bytes into {_KINDS.get(allocation.kind, 'memory')}"
        text += f" of {allocation.size:,} bytes" + (f" on GPU {allocation.device}" if on_gpu else "")
        if not allocation.lives_at(sequence):
            return Target(f"{text}, freed before this launch", "freed") if sure else None
        device = recording.streams[suspect.record.stream].device
        if not can_reach(recording, device, allocation):
            return Target(f"{text}, which GPU {device} has no access to", "other-gpu")
        return Target(text)


def _excused(argument: Argument, survived: set[tuple[int, str | None]]) -> Argument:
    if not argument.problem or (argument.index, argument.problem) not in survived:
        return argument
    return replace(argument, problem=None, points_to=None if argument.problem == "null" else argument.points_to)


def can_reach(recording: Recording, device: int, allocation: Allocation) -> bool:
    """Whether that GPU may use the memory, as far as is known. A pool's access rights are not recorded."""
    is_elsewhere = allocation.kind in (Memory.DEVICE, Memory.MAPPED) and 0 <= allocation.device != device
    if not is_elsewhere or not 0 <= device < len(recording.peers):
        return True
    if allocation.kind == Memory.MAPPED:
        return bool(allocation.access >> device & 1)
    return bool(recording.peers[device] >> allocation.device & 1)


def _takes_nothing(work: Work) -> bool:
    return work.name.endswith("()")


def _is_number(declared: str) -> bool:
    return declared.removeprefix("unsigned ") in ("double", "long", "long long")


def _scalar(data: bytes, declared: str) -> str:
    if (declared, len(data)) in (("float", 4), ("double", 8)):
        return f"{struct.unpack('<f' if declared == 'float' else '<d', data)[0]:g}"
    value = int.from_bytes(data, "little", signed=not declared.startswith("unsigned"))
    return str(value) if declared or abs(value) < 1 << 24 else hex(int.from_bytes(data, "little"))


def _with_nulls(arguments: list[Argument], types: list[str], work: Work) -> Iterator[Argument]:
    """Libraries pass null for options, and Triton for the two scratch buffers that it adds, so those don't count."""
    from_triton = any("/triton/" in frame.file or "/_inductor/" in frame.file for frame in work.stack[:4])
    own = 0 if work.risk == Risk.PLAIN else len(arguments) - 2 * from_triton
    for argument, declared in zip(arguments, types, strict=True):
        if argument.index < own and argument.value == "0x0":
            yield replace(argument, problem="null")
        elif argument.index < own and argument.value == "0" and argument.size == 8 and not declared:
            yield replace(argument, problem="null", points_to="or a 64-bit zero: this kernel's name gives no types")
        else:
            yield argument
