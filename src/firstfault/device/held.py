"""The memory of a job that is held at its fault, or hangs."""

import logging
import os
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager

from firstfault.device.memory import CHUNK, DeviceMemory, Unreadable, split
from firstfault.device.reader_process import ReaderProcess
from firstfault.recording.channel import MAX_DESCRIPTORS, Call
from firstfault.recording.facts import Allocation, Memory, Recording

DIAGNOSIS_SECONDS = 30.0
"""For all the reads of one diagnosis."""
HOLD_SECONDS = 600.0
"""The recorder lets the job go after this long, whatever the watcher is doing."""
_STUCK_SECONDS = 25.0
"""For any one request. Other jobs' faults have stalled a driver for 17 s. The recorder waits 30 for a sign of life."""
_RENEWAL_SECONDS = 1.0

_logger = logging.getLogger(__name__)


class HeldMemory(DeviceMemory, AbstractContextManager["HeldMemory"]):
    """Starts a reader process at the first read, so the driver is never loaded here. Any thread may read.

    Reading prolongs the hold, for `seconds` in all. `held` is None for a job that only hangs, whose mapped memory is
    then out of reach. Close this before `held`.
    """

    def __init__(
        self,
        recording: Recording,
        held: Call | None,
        driver: str | None,
        environment: Mapping[str, str],
        seconds: float = DIAGNOSIS_SECONDS,
    ) -> None:
        live = sorted((each for each in recording.allocations if not each.died), key=lambda each: each.base)
        self._live = [(each.base, each.size, each) for each in live]
        self._gpus, self._pid, self._held = recording.gpus, recording.pid, held
        used = sorted({self._gpus[each.device] for each in live if each.device in self._gpus})
        self._reader = ReaderProcess(driver or "libcuda.so.1", used, environment)
        self._seconds, self._renewed = seconds, time.monotonic()
        self._deadline = self._renewed + seconds
        self._opened: dict[int, str | None] = {}
        """By base: why the allocation could not be opened, or None."""
        self._lock = threading.Lock()

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the reader. Later reads fail."""
        with self._lock:
            self._reader.close()

    def read_into(self, address: int, buffer: memoryview) -> None:
        parts = split(self._live, address, buffer)
        if parts is None:
            raise Unreadable("the tensor is not in a live GPU allocation")
        with self._lock:
            self._open([allocation for allocation, _, _ in parts if allocation.kind != Memory.PINNED])
            for allocation, offset, part in parts:
                if allocation.kind == Memory.PINNED:
                    self._read_host(allocation.base + offset, part)
                    continue
                for start in range(0, len(part), CHUNK):
                    size = min(len(part) - start, CHUNK)
                    window = self._reader.ask(("copy", allocation.base, offset + start, size), self._patience())
                    with memoryview(window) as copied:
                        part[start : start + size] = copied[:size]

    def _patience(self) -> float:
        """How long the next request may take. The job is told to wait for it."""
        now = time.monotonic()
        if now >= self._deadline:
            raise Unreadable(f"reading took more than {self._seconds:g} seconds")
        if self._held and now - self._renewed >= _RENEWAL_SECONDS:
            self._held.prolong()
            self._renewed = now
        return min(self._deadline - now, _STUCK_SECONDS)

    def _open(self, allocations: Sequence[Allocation]) -> None:
        if any(each.kind != Memory.MAPPED and not each.ipc_handle for each in allocations):
            raise Unreadable("its allocator's memory can't be opened from another process")
        new = [each for each in allocations if each.base not in self._opened]
        for start in range(0, len(new), MAX_DESCRIPTORS):
            self._open_batch(new[start : start + MAX_DESCRIPTORS])
        if problem := next(filter(None, (self._opened[each.base] for each in allocations)), None):
            raise Unreadable(problem)

    def _open_batch(self, allocations: Sequence[Allocation]) -> None:
        mapped = [each.slot for each in allocations if each.kind == Memory.MAPPED]
        descriptors = self._held.export(mapped) if mapped and self._held else {}
        try:
            for each in allocations:
                self._opened[each.base] = self._try_to_open(each, descriptors.get(each.slot))
        finally:
            for descriptor in descriptors.values():
                os.close(descriptor)

    def _try_to_open(self, allocation: Allocation, descriptor: int | None) -> str | None:
        base, gpu, began = allocation.base, self._gpus.get(allocation.device, ""), time.monotonic()
        try:
            if descriptor is not None:
                self._reader.ask(("map", base, gpu, allocation.offset, allocation.size), self._patience(), descriptor)
            elif allocation.kind != Memory.MAPPED and allocation.ipc_handle:
                self._reader.ask(("open", base, gpu, allocation.ipc_handle.hex()), self._patience())
            else:
                return "the driver would not export the job's mapped memory"
        except Unreadable as problem:
            return str(problem)
        _logger.debug("opened the allocation at %#x in %.3f s", base, time.monotonic() - began)
        return None

    def _read_host(self, address: int, buffer: memoryview) -> None:
        try:
            with open(f"/proc/{self._pid}/mem", "rb") as file:
                file.seek(address)
                count = file.readinto(buffer)
        except OSError as error:
            raise Unreadable(f"the job's pinned memory is out of reach ({error.strerror})") from None
        if count < len(buffer):
            raise Unreadable("the job has ended")
