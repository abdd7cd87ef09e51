"""Cuts a stream into blocks of whole lines, without colours, so that memory stays flat."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, pairwise

MAX_LINE_BYTES = 1 << 20
_KEPT = 1 << 15

ESCAPES = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)|[()][0-9A-B]|[@-Z\\-_=>78])"


class Block:
    """Whole lines. Carriage returns stay inside their line, unless it is longer than a block."""

    def __init__(self, data: bytes, is_cut: bool = False) -> None:
        self.data = data
        self.is_cut = is_cut
        """Its first line was too long, and only the start and the end of that are left."""
        self.first = 1
        """The number of its first line. The line filter sets it, as it counts lines anyway."""
        self.ends: list[int] | None = None
        """Where each of the texts that we look for ends, if a scan has found that."""
        self.picked: dict[int, bytes] = {}
        """Lines that were found without splitting the block, by their index."""

    def line(self, index: int) -> bytes:
        return self.picked.get(index) or self.lines[index]

    @cached_property
    def lines(self) -> list[bytes]:
        return self.data.removesuffix(b"\n").split(b"\n") if self.data else []


class Window:
    """A block with its neighbours. Indexes count the block's lines, and may run past either end."""

    def __init__(self, previous: Block, block: Block, following: Block) -> None:
        self._previous, self.block, self._following = previous, block, following

    def before(self, index: int, count: int) -> list[bytes]:
        """Up to `count` lines before this one, in order."""
        own = self.block.lines[max(index - count, 0) : index]
        return own if len(own) == count else self._previous.lines[len(own) - count :] + own

    def after(self, index: int, count: int) -> list[bytes]:
        """Up to `count` lines after this one."""
        own = self.block.lines[index + 1 : index + 1 + count]
        return own if len(own) == count else own + self._following.lines[: count - len(own)]


def windows(blocks: Iterator[Block]) -> Iterator[Window]:
    """Each block with its neighbours."""
    previous = Block(b"")
    for block, following in pairwise(chain(blocks, [Block(b"")])):
        yield Window(previous, block, following)
        previous = block


def cut_into_blocks(chunks: Iterator[bytes]) -> Iterator[Block]:
    """A block for each chunk that ends a line."""
    rest, cutting = b"", False
    for chunk in chunks:
        end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r") + 1
        if end:
            data = b"".join((rest, memoryview(chunk)[:end])) if rest else chunk[:end]
            yield Block(_cleaned(data), cutting)
            rest, cutting = chunk[end:], False
        elif cutting or len(rest) + len(chunk) > MAX_LINE_BYTES:
            rest, cutting = rest[:_KEPT] + b" [...] " + chunk[-_KEPT:], True
        else:
            rest += chunk
    if rest:
        yield Block(_cleaned(rest), cutting)


def count_lines(data: bytes) -> int:
    """Three times as fast as `bytes.count`, which compares byte by byte where this uses memchr."""
    return len(data) - len(data.replace(b"\n", b""))


def count_many_lines(data: bytes) -> int:
    """Twice as fast again, and beside other threads. Only a very long log repays the import."""
    import numpy as np

    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def _cleaned(data: bytes) -> bytes:
    if b"\x1b" in data:
        data = re.sub(ESCAPES.encode(), b"", data)
    if b"\0" in data:
        data = data.replace(b"\0", b"")
    if b"\xc2" in data:
        data = data.replace(b"\xc2\xa0", b" ")
    return data
