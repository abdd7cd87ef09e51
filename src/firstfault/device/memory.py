"""The one interface to a job's GPU memory."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import TypeVar

CHUNK = 16 << 20
"""The most that `stream` holds at a time."""
_T = TypeVar("_T")
Block = tuple[int, int, _T]
"""The base and size of a range of addresses that is stored in one piece, and where."""


class Unreadable(Exception):
    """The message completes "GPU memory was not read"."""


class DeviceMemory(ABC):
    """Addresses are the job's own. A read gives every byte that was asked for, or raises `Unreadable`."""

    @abstractmethod
    def read_into(self, address: int, buffer: memoryview) -> None:
        """Fill a buffer of bytes."""

    def read(self, address: int, size: int) -> bytearray:
        """All at once."""
        buffer = bytearray(size)
        self.read_into(address, memoryview(buffer))
        return buffer

    def stream(self, address: int, size: int) -> Iterator[bytearray]:
        """In pieces of `CHUNK` bytes, and a shorter last one."""
        for start in range(0, size, CHUNK):
            yield self.read(address + start, min(CHUNK, size - start))


def split(blocks: Iterable[Block[_T]], address: int, buffer: memoryview) -> list[tuple[_T, int, memoryview]] | None:
    """The store of each block under a read, the offset into it, and its share of the buffer. None if they leave a gap.

    `blocks` are sorted by base.
    """
    parts = []
    for base, size, store in blocks:
        if len(buffer) and base <= address < base + size:
            rest = base + size - address
            parts.append((store, address - base, buffer[:rest]))
            address, buffer = address + rest, buffer[rest:]
    return None if len(buffer) else parts
