"""Follows one process's ledger, and adds what only the watcher sees: the host, the GPU's other users, the sources."""

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise

import psutil

from firstfault.core.frame import Frame
from firstfault.core.sites import user_frame
from firstfault.host.gpu_memory import GpuMemory
from firstfault.host.processes import Process, stat_of
from firstfault.recording.shared_memory import mapped
from firstfault.recording.stacks import own_name, without_launch_stubs
from firstfault.sources.launches.source_lines import native_symbols, with_source_lines
from firstfault.sources.memory.facts import Device, Ledger, Neighbour, Sample, Stack
from firstfault.sources.memory.layout import SHARED_SIZE
from firstfault.sources.memory.ledger_reader import SharedLedger

_SAMPLES = 128
_NEIGHBOURS = 8
_CONTEXT_BYTES = 3 << 30
"""The most that a context and its kernels are taken to add to a process's allocations."""

Look = Callable[[str], GpuMemory | None]


class Series:
    """Readings over any length of time in bounded space. Each point is the highest of those that it stands for."""

    def __init__(self) -> None:
        self.samples: list[Sample] = []
        self._stride, self._readings = 1, 0

    def add(self, sample: Sample) -> None:
        """The next reading."""
        if len(self.samples) == _SAMPLES and self._readings % self._stride == 0:
            self.samples = list(map(_higher, self.samples[::2], self.samples[1::2]))
            self._stride *= 2
        self.samples.append(_higher(self.samples.pop(), sample) if self._readings % self._stride else sample)
        self._readings += 1


def _higher(first: Sample, second: Sample) -> Sample:
    return Sample(first.time, max(first.bytes, second.bytes))


class _Neighbours:
    """The other processes on one GPU."""

    def __init__(self) -> None:
        self._others = Series()
        self._last: dict[int, Neighbour] = {}
        self._ids_are_ours = False
        self._free: int | None = None

    def added_to(self, device: Device, memory: GpuMemory | None, ledger: Ledger) -> Device:
        if memory:
            found = self._neighbours(device, memory, ledger)
            if ledger.ended:  # Other ranks may have been stopped with it.
                self._last = found | self._last | {pid: each for pid, each in found.items() if self._has_grown(each)}
            else:
                self._last, self._free = found, memory.free
            self._others.add(Sample(ledger.seen, sum(each.bytes for each in self._last.values())))
        largest = sorted(self._last.values(), key=lambda each: -each.bytes)[:_NEIGHBOURS]
        return replace(device, others=tuple(self._others.samples), neighbours=tuple(largest), free=self._free)

    def _has_grown(self, neighbour: Neighbour) -> bool:
        return neighbour.bytes > self._last.get(neighbour.pid, neighbour).bytes

    def _neighbours(self, device: Device, memory: GpuMemory, ledger: Ledger) -> dict[int, Neighbour]:
        sizes, pid = dict(memory.processes), ledger.pid
        self._ids_are_ours |= pid in sizes
        if not self._ids_are_ours:  # In a container the process can be told only by its size.
            fitting = [other for other, size in sizes.items() if 0 <= size - device.now[0] <= _CONTEXT_BYTES]
            if not fitting and not ledger.ended:
                return {}  # Any of them can be this one, as when a stream-ordered pool keeps what was freed.
            pid = min(fitting, key=sizes.__getitem__, default=pid)
        sizes.pop(pid, None)
        return {pid: Neighbour(pid, size, _name(pid) if self._ids_are_ours else "") for pid, size in sizes.items()}


def _name(pid: int) -> str:
    try:
        return psutil.Process(pid).name()
    except psutil.Error:
        return ""


class FollowedLedger:
    """Not thread-safe."""

    def __init__(self, descriptor: int, process: Process, greeting: bytes) -> None:
        """Takes the descriptor over. Raises ValueError for memory of another format."""
        self._memory = mapped(descriptor, SHARED_SIZE)
        self.process = process
        executable, _, self._directory = os.fsdecode(greeting[1:]).partition("\0")
        self._shared = SharedLedger(self._memory, executable)
        self._started = process.started() if process.start_ticks else time.time()
        self._resident = Series()
        self._neighbours: dict[int, _Neighbours] = {}
        self._named: dict[Stack, Stack] = {(): ()}

    def close(self) -> None:
        """Let the memory go."""
        self._memory.close()

    def read(self, look: Look) -> Ledger:
        """The ledger now, with one more reading of the host and the GPUs. Its stacks are as the process gave them."""
        ended = not self.process.is_alive()
        ledger = self._shared.read(self.process.pid, os.uname().nodename)
        seen = max(round(time.time() - ledger.started, 3), ledger.active.time)
        ledger = replace(ledger, ended=ended, seen=seen)
        if not ended and (stat := stat_of(self.process.pid)) and stat.resident:
            self._resident.add(Sample(seen, stat.resident))
        devices = tuple(
            self._neighbours.setdefault(device.number, _Neighbours()).added_to(device, look(device.gpu), ledger)
            for device in ledger.devices
        )
        return replace(ledger, devices=devices, resident=tuple(self._resident.samples))

    def with_names(self, ledger: Ledger, *, native: bool) -> Ledger:
        """With source lines and, if `native`, symbols: those can take seconds to find."""
        wanted = {stack for stack in _stacks(ledger) if stack not in self._named}
        self._named |= {stack: stack for stack in wanted if not user_frame(stack)}  # all of it the framework's
        self._name([stack for stack in wanted if stack not in self._named and (native or stack[0].line)])

        def named(stack: Stack) -> Stack:
            return self._named.get(stack, stack)

        return replace(
            ledger,
            sites=tuple(replace(site, stack=named(site.stack)) for site in ledger.sites),
            failure=ledger.failure and replace(ledger.failure, stack=named(ledger.failure.stack)),
            misuses=tuple(
                replace(each, stack=named(each.stack), made=named(each.made), destroyed=named(each.destroyed))
                for each in ledger.misuses
            ),
        )

    def _name(self, stacks: list[Stack]) -> None:
        symbols = native_symbols(frame for stack in stacks for frame in stack)
        expanded = tuple(
            _without_stubs(tuple(e for frame in stack for e in _expand(frame, symbols))) for stack in stacks
        )
        sites = set(filter(None, map(user_frame, expanded)))
        self._named.update(zip(stacks, with_source_lines(expanded, sites, self._directory, self._started), strict=True))


def _expand(frame: Frame, symbols: dict[str, dict[str, list[tuple[str, int | None, str]]]]) -> list[Frame]:
    offsets = symbols.get(frame.file) if frame.line is None else None
    named = offsets.get(str(int(frame.function, 16))) if offsets else None
    return [Frame(*fields) for fields in named] if named else [frame]


def _without_stubs(stack: Stack) -> Stack:
    """The host function that nvcc writes for a kernel is called by the launching line, and calls a stub of its name."""
    for stub, caller in pairwise(stack):
        name = own_name(caller.function)
        if "__device_stub_" in stub.function and "__device_stub_" not in name and name in stub.function:
            return without_launch_stubs(stack, caller.function)
    return stack


def _stacks(ledger: Ledger) -> Iterator[Stack]:
    yield from (site.stack for site in ledger.sites)
    if ledger.failure:
        yield ledger.failure.stack
    for misuse in ledger.misuses:
        yield from (misuse.stack, misuse.made, misuse.destroyed)
