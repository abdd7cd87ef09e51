"""From the ledger's shared memory to its facts. The process may be writing to it all the while."""

import contextlib
import heapq
import mmap
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from firstfault.core.grouping import grouped
from firstfault.recording import layout
from firstfault.recording.arenas import Arena, Missing
from firstfault.recording.facts import PENDING
from firstfault.recording.stacks import Stacks
from firstfault.recording.watcher_notes import Notes
from firstfault.sources.memory import layout as shape
from firstfault.sources.memory.facts import Alive, Device, Failure, Ledger, Misuse, Site, Stack, Tally, When

_NOW, _PEAK, _AT_FAILURE = (16 + tally * shape.TALLY_WORDS for tally in range(3))
"""Where each tally starts among a site's fields."""
_KIND = 3
_KEPT_SITES = {_NOW: 16, _PEAK: 16, _AT_FAILURE: 64}
"""Of each sort, by each tally."""
_INNER_FRAMES, _OUTER_FRAMES = 32, 16


class SharedLedger:
    """Decodes each stack once."""

    def __init__(self, memory: mmap.mmap | bytes, executable: str) -> None:
        """Raises ValueError for memory of another format."""
        self._memory, self._notes = memory, Notes({"executable": executable})
        self._arena_end = -1
        self._decoded: dict[int, Stack] = {}
        if shape.HEADER.unpack_from(memory)[0] != shape.VERSION:
            raise ValueError("it has the ledger of another firstfault release")

    def read(self, pid: int, host: str) -> Ledger:
        """All that the process itself knows."""
        header = shape.HEADER.unpack_from(self._memory)
        _, sites, rank, pools, started, _, devices, time, work, pinned, failures, self._python = header
        live = shape.LIVE.unpack_from(self._memory, shape.LIVE_AT)
        return Ledger(
            pid,
            host,
            started / 1e9,
            rank=rank if rank >= 0 else None,
            active=_when(time, work),
            pools=tuple(name for bit, name in enumerate(shape.POOLS) if pools >> bit & 1),
            devices=tuple(self._device(number) for number in range(shape.DEVICES) if devices >> number & 1),
            sites=tuple(map(self._site, self._telling_sites(min(sites, shape.SITES)))),
            failure=self._failure(),
            failures=failures,
            misuses=tuple(sorted(self._misuses(), key=lambda misuse: (misuse.at.time, misuse.at.work))),
            handles=tuple(Alive(shape.kind_name(code), count) for code, count in enumerate(live) if count),
            pinned=pinned,
        )

    def _slice(self, at: int, size: int) -> bytes:
        return self._memory[at : at + size]

    def _arena(self) -> Stacks:
        end = min(shape.HEADER.unpack_from(self._memory)[5], shape.STACKS_SIZE)
        if end != self._arena_end:
            self._arena_end = end
            self._stacks = Stacks(Arena([(0, self._slice(shape.STACKS_AT, end))]), self._python, self._notes)
        return self._stacks

    def _stack(self, offset: int) -> Stack:
        if offset and not self._decoded.get(offset):
            frames = _without_repeats(self._arena().at(offset))
            self._decoded[offset] = frames[:_INNER_FRAMES] + frames[_INNER_FRAMES:][-_OUTER_FRAMES:]
        return self._decoded.get(offset, ())

    def _library(self, offset: int) -> str:
        with contextlib.suppress(Missing):
            return self._arena().library(offset)
        return ""

    def _device(self, number: int) -> Device:
        at = shape.DEVICES_AT + number * shape.DEVICE_SIZE
        data = self._slice(at, shape.DEVICE_SIZE)
        while shape.DEVICE.unpack_from(data)[2] != shape.DEVICE.unpack_from(self._memory, at)[2]:
            data = self._slice(at, shape.DEVICE_SIZE)  # Its buckets were widened meanwhile.
        raw_uuid, total, width, filled, *now = shape.DEVICE.unpack_from(data)
        buckets = list(shape.LEVEL.iter_unpack(data[shape.DEVICE.size :]))[: max(filled, 1)]
        driver, reserved, low, high = zip(*buckets, strict=True)
        gpu = f"GPU-{uuid.UUID(bytes=raw_uuid)}"
        return Device(number, gpu, total, max(width / 1e9, 1e-6), driver, reserved, low, high, tuple(now))

    def _telling_sites(self, count: int) -> list[tuple[int, ...]]:
        rows = shape.SITE.iter_unpack(self._slice(shape.SITES_AT, count * shape.SITE.size))
        kept: dict[tuple[int, ...], None] = {}
        for alike in grouped(rows, lambda row: shape.MEMORY_KINDS.get(row[_KIND], "handles")).values():
            for tally, most in _KEPT_SITES.items():
                largest = heapq.nlargest(most, alike, key=lambda row: row[tally])
                kept.update(dict.fromkeys(row for row in largest if row[tally]))
        return list(kept)

    def _site(self, row: Sequence[int]) -> Site:
        stack, library, device, kind, _, sizes, _, _, first_size, last_size, *doubled = row[:_NOW]
        return Site(
            shape.kind_name(kind),
            device,
            self._stack(stack),
            self._library(library),
            sizes,
            first_size,
            last_size,
            tuple(map(_when, doubled[::2], doubled[1::2])),
            *(_tally(row[at : at + shape.TALLY_WORDS]) for at in (_NOW, _PEAK, _AT_FAILURE)),
        )

    def _failure(self) -> Failure | None:
        fields: tuple[Any, ...] = shape.FAILURE.unpack_from(self._memory, shape.FAILURE_AT)
        time, work, stack, library, size, free, total, driver, reserved, used = fields[:10]
        device, refuser, recovered, status, call = fields[10:]
        if refuser not in shape.REFUSERS:
            return None
        return Failure(
            _when(time, work),
            shape.REFUSERS[refuser],
            device,
            layout.text(call),
            size,
            self._stack(stack),
            self._library(library),
            status % 2**32,
            bool(recovered),
            free if total else None,
            total,
            driver,
            reserved,
            used,
        )

    def _misuses(self) -> Iterator[Misuse]:
        for fields in shape.MISUSE.iter_unpack(self._slice(shape.MISUSES_AT, shape.MISUSES * shape.MISUSE.size)):
            time, work, handle, stack, made, gone, count, result, own_device, device, problem, kind, call = fields
            if problem in shape.PROBLEMS:
                yield Misuse(
                    _when(time, work),
                    shape.PROBLEMS[problem],
                    shape.kind_name(kind),
                    layout.text(call),
                    handle,
                    None if result == PENDING else result % 2**32,
                    count,
                    self._stack(stack),
                    self._stack(made),
                    self._stack(gone),
                    own_device,
                    device,
                )


def _without_repeats(stack: Stack) -> Stack:
    """Each nested module adds the same frames of PyTorch's. Only the outermost tell anything."""
    last = {frame: index for index, frame in enumerate(stack)}
    return tuple(frame for index, frame in enumerate(stack) if last[frame] == index or "/torch/" not in frame.file)


def _when(nanoseconds: int, work: int) -> When:
    return When(round(nanoseconds / 1e9, 3), work)


def _tally(words: Sequence[int]) -> Tally:
    size, count, entries, _, pause, since_time, since_work, grew_time, grew_work = words
    return Tally(size, count, entries, pause, _when(since_time, since_work), _when(grew_time, grew_work))
