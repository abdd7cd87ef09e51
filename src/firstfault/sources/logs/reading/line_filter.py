"""Finds the few lines that hold any of the texts we look for.

Lines are compared by shape: lower case, without digits. A log repeats few shapes, so most lines cost one set look-up.
On a large log Hyperscan, where it is installed, skips the lines that cannot match. The result is the same.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import chain

from firstfault.core.grouping import grouped
from firstfault.sources.logs.reading.blocks import Block, Window, count_lines, count_many_lines, windows
from firstfault.sources.logs.reading.scanner import Scanner

HYPERSCAN_AFTER_BYTES = 200 << 10
MANY_LINES = 500_000
_DIRECT_BYTES = 48 << 10
_MAX_CACHED_BYTES = 8 << 20

_DIGITS = b"0123456789"
_LOWER = bytes(range(256)).lower()

Hit = tuple[int, bytes, tuple[str, ...]]
"""A line's index in its block, its shape, and the texts that it may hold."""


def shape_of(data: bytes) -> bytes:
    """What is left of a text without case and digits."""
    return data.translate(_LOWER, _DIGITS)


class Sieve:
    """Looks for texts, in any case. One sieve serves all the files of a job."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._texts = sorted(set(texts))
        self._by_shape = grouped(self._texts, lambda text: shape_of(text.encode()))
        self._cold: set[bytes] = set()
        self._hot: dict[bytes, tuple[str, ...]] = {}
        self._cached = self._seen = self._searched = 0

    def sift(self, blocks: Iterator[Block]) -> Iterator[tuple[Window, list[Hit]]]:
        """Each block with its lines that hold a text, and now and then one that differs from a text in its digits."""
        number = 1
        for window in windows(self._scanned_if_large(blocks)):
            indexes, shapes, count = _shapes(window.block, count_lines if number < MANY_LINES else count_many_lines)
            window.block.first, number = number, number + count
            yield window, self._hits(indexes, shapes) if shapes else []

    def _scanned_if_large(self, blocks: Iterator[Block]) -> Iterator[Block]:
        for number, block in enumerate(blocks):
            self._seen += len(block.data)
            if self._seen <= HYPERSCAN_AFTER_BYTES or not self._scanner:
                yield block
            elif number:
                yield from self._scanner.scanned(chain([block], blocks))
            else:  # A file of one block is not worth a thread.
                yield self._scanner.scan(block)

    @cached_property
    def _scanner(self) -> Scanner | None:
        return Scanner.if_available(self._texts)

    def _hits(self, indexes: Iterable[int], lines: list[bytes]) -> list[Hit]:
        distinct = set(lines)
        self._learn(distinct)
        hot = self._hot
        if hot.keys().isdisjoint(distinct):
            return []
        return [(index, shape, hot[shape]) for index, shape in zip(indexes, lines, strict=True) if shape in hot]

    def _learn(self, shapes: set[bytes]) -> None:
        if self._cached > _MAX_CACHED_BYTES:
            self._cold, self._hot, self._cached = set(), {}, 0
        fresh = {shape for shape in shapes - self._cold if shape not in self._hot}
        if not fresh:
            return
        joined = b"\n".join(fresh)
        self._cached += len(joined) + 100 * len(fresh)
        self._searched += len(joined)
        # Compiling the expression costs more than searching a small log text by text.
        direct = self._searched < _DIRECT_BYTES
        suspects = fresh if direct else [shape for shape in fresh if self._expression.search(shape)]
        joined = joined if direct else b"\n".join(suspects)
        present = [needle for needle in self._by_shape if needle in joined]
        for shape in suspects:
            if texts := tuple(text for needle in present if needle in shape for text in self._by_shape[needle]):
                self._hot[shape] = texts
        self._cold.update(shape for shape in fresh if shape not in self._hot)

    @cached_property
    def _expression(self) -> re.Pattern[bytes]:
        return re.compile(_trie(list(self._by_shape)))


def _shapes(block: Block, count: Callable[[bytes], int]) -> tuple[Iterable[int], list[bytes], int]:
    """The indexes and shapes of the lines in which matches end, or else of all, and the number of line breaks."""
    data = block.data
    if block.ends is None:
        shapes = shape_of(data).split(b"\n")
        return range(len(shapes)), shapes, len(shapes) - 1
    index = counted = 0
    for end in sorted(block.ends):
        start = data.rfind(b"\n", 0, end) + 1
        index, counted = index + count(data[counted:start]), start
        stop = data.find(b"\n", end)
        block.picked[index] = data[start : stop if stop >= 0 else None]
    return block.picked, list(map(shape_of, block.picked.values())), index + count(data[counted:])


def _trie(needles: list[bytes]) -> bytes:
    """An expression that shares the needles' common starts."""
    if b"" in needles:
        return b""
    if len(needles) == 1:
        return re.escape(needles[0])
    by_start = grouped(needles, lambda needle: needle[:1])
    branches = [re.escape(start) + _trie([each[1:] for each in alike]) for start, alike in by_start.items()]
    return branches[0] if len(branches) == 1 else b"(?:" + b"|".join(branches) + b")"
