"""The memory that a training process shares with the watcher: the twin of `firstfault.agent.state.journal`."""

import contextlib
import os
import socket
import struct
import zlib
from typing import TypeVar

from firstfault.core.typed import from_json
from firstfault.device.memory import DeviceMemory, Unreadable
from firstfault.sources.state.facts import Layout, Refusal, ScheduleRecord, StepRecord

HEAD, REQUEST, REPLY = struct.Struct("<II"), struct.Struct("<ciQQ"), struct.Struct("<i")
LAYOUT_AT, FREED_AT = 0, 255 << 20
WINDOW_AT, WINDOW_SIZE = 256 << 20, 16 << 20
LOOKED_AT = WINDOW_AT + WINDOW_SIZE
STEPS_AT, STEPS, STEP_SIZE = 512 << 20, 1024, 4 << 20
_ANSWER_SECONDS = 20

_T = TypeVar("_T")


class Journal:
    """Takes over the three descriptors that the agent sent. Its records outlast the process."""

    def __init__(self, shared: int, channel: int, memory: int) -> None:
        self.shared, self.channel, self.memory = shared, socket.socket(fileno=channel), memory
        self.channel.settimeout(_ANSWER_SECONDS)

    def close(self) -> None:
        self.channel.close()
        os.close(self.shared)
        os.close(self.memory)

    def layout(self) -> Layout:
        """Raises `Refusal`."""
        if (layout := self._record(Layout, LAYOUT_AT)) is None or layout.problem:
            raise Refusal(layout.problem if layout else "the job failed while it was saying where its state lies")
        return layout

    def ask_to_look(self) -> bool:
        """For changes to the weights since its last update. False if the process has gone."""
        with contextlib.suppress(OSError):
            return bool(self.channel.send(b"L", socket.MSG_NOSIGNAL))
        return False

    def has_looked(self) -> bool:
        return os.pread(self.shared, 1, LOOKED_AT) == b"\1"

    def freed(self, layout: Layout) -> bytes:
        """A byte for each entry, which is 0 while its memory is its own."""
        return os.pread(self.shared, len(layout.entries), FREED_AT)

    def step(self, number: int) -> tuple[StepRecord, ScheduleRecord]:
        """What the host held after this update. Raises `Refusal`."""
        at = STEPS_AT + number % STEPS * STEP_SIZE
        step, schedule = self._record(StepRecord, at), self._record(ScheduleRecord, at + STEP_SIZE // 2)
        if not step or not schedule or {step.number, schedule.number} != {number}:
            raise Refusal("what the host held at the last finished step is not known")
        return step, schedule

    def _record(self, shape: type[_T], at: int) -> _T | None:
        size, checksum = HEAD.unpack(os.pread(self.shared, HEAD.size, at))
        data = os.pread(self.shared, min(size, FREED_AT), at + HEAD.size)
        with contextlib.suppress(ValueError):
            return from_json(shape, data) if data and zlib.crc32(data) == checksum else None
        return None


class HostMemory(DeviceMemory):
    """The process's ordinary memory, for as long as it lives."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    def read_into(self, address: int, buffer: memoryview) -> None:
        with contextlib.suppress(OSError):
            if os.preadv(self._journal.memory, [buffer], address) == len(buffer):
                return
        raise Unreadable("the process has ended")


class ServedMemory(DeviceMemory):
    """A GPU's memory as the process itself copies it, for as long as its context lives."""

    def __init__(self, journal: Journal, device: int) -> None:
        self._journal, self._device = journal, device

    def read_into(self, address: int, buffer: memoryview) -> None:
        channel = self._journal.channel
        for start in range(0, len(buffer), WINDOW_SIZE):
            part = buffer[start : start + WINDOW_SIZE]
            try:
                channel.send(REQUEST.pack(b"R", self._device, address + start, len(part)), socket.MSG_NOSIGNAL)
                (result,) = REPLY.unpack(channel.recv(REPLY.size))
            except (OSError, struct.error):
                channel.close()  # A late answer must not pass for that to the next request.
                raise Unreadable("the process does not answer") from None
            if result:
                raise Unreadable(f"the process's own copy failed with error {result}")
            os.preadv(self._journal.shared, [part], WINDOW_AT)
