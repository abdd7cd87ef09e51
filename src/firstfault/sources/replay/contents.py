"""Saves the memory that launches can reach, the most useful part first."""

import errno
import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from firstfault.core.wording import size_text
from firstfault.device.memory import DeviceMemory, Unreadable
from firstfault.device.saved import SavedMemory, save_range
from firstfault.sources.launches.progress import Suspect
from firstfault.sources.replay.draft import Draft
from firstfault.sources.replay.manifest import Piece, SavedLaunch, Span
from firstfault.sources.replay.reach import Extent, Reach, gaps, merged

_HEAD = 1 << 20
"""So much of every tensor is saved before the rest of any: indices, lengths and tables are small."""
_LARGEST_PIECE = 64 << 20
_TABLE_DEPTH = 3
_MOST_EXTENTS = 4096


class Contents:
    """Fills a draft with up to `limit` bytes."""

    def __init__(self, memory: DeviceMemory, reach: Reach, draft: Draft, limit: int) -> None:
        self._memory, self._reach, self._draft, self._room = memory, reach, draft, limit
        self.pieces: list[Piece] = []
        self._tried: list[Span] = []
        self._missing: list[tuple[Span, str]] = []

    def save(self, suspects: Sequence[Suspect]) -> list[list[Extent]]:
        """Returns what each can reach."""
        reached = [self._follow(suspect) for suspect in suspects]
        for extents in reached:
            for extent in sorted(extents, key=lambda each: each.end - each.start):
                self._save(extent.start, extent.end)
        return reached

    def with_memory(self, launch: SavedLaunch, extents: Sequence[Extent]) -> SavedLaunch:
        """With what was saved of all that it can reach, and a sentence for each reason why the rest was not."""
        spans = merged((each.start, each.end) for each in extents)
        pieces = (each.address for each in self.pieces if _overlap((each.address, each.address + each.size), spans))
        tensors = sorted({each.bounds for each in extents if each.bounds})
        sizes: Counter[str] = Counter()
        for span, reason in self._missing:
            sizes[reason] += _overlap(span, spans)
        said = [f"{size_text(size)} of its memory was not saved: {why}." for why, size in sizes.items() if size]
        if windows := [each.end - each.start for each in extents if each.is_window]:
            said.append(f"Its tensors' sizes are not known, so {size_text(max(windows))} was saved from each pointer.")
        if len(extents) >= _MOST_EXTENTS:
            said.append(f"Only its first {_MOST_EXTENTS:,} pointers were followed.")
        return replace(launch, pieces=tuple(pieces), tensors=tuple(tensors), left_out=tuple(said))

    def _follow(self, suspect: Suspect) -> list[Extent]:
        """Saves the head of each tensor, and goes on through the pointers in it."""
        found: dict[Extent, None] = {}
        pointers = self._reach.pointers_in(suspect.work.data)
        for _ in range(_TABLE_DEPTH + 1):
            extents = dict.fromkeys(self._reach.extent(pointer, suspect) for pointer in pointers[:_MOST_EXTENTS])
            new = [each for each in extents if each not in found][: _MOST_EXTENTS - len(found)]
            found.update(dict.fromkeys(new))
            heads = [each.bounds or (each.start, each.end) for each in new]
            heads = [(start + -start % 8, min(end, start + _HEAD)) for start, end in heads]
            for extent in new:
                self._save(extent.start, min(extent.end, extent.start + 2 * _HEAD))
            saved = SavedMemory(self._draft.path)
            pointers = sorted({pointer for head in heads for pointer in self._pointers_at(saved, *head)})
        return list(found)

    def _pointers_at(self, saved: SavedMemory, start: int, end: int) -> list[int]:
        try:
            return self._reach.pointers_in(bytes(saved.read(start, max(end - start, 0))))
        except Unreadable:
            return []

    def _save(self, start: int, end: int) -> None:
        for low, high in list(gaps(start, end, self._tried)):
            try:
                while low < high:
                    low += self._save_piece(low, min(high - low, _LARGEST_PIECE, self._room))
            except Unreadable as problem:
                self._missing.append(((low, high), str(problem)))
        self._tried = merged([*self._tried, (start, end)])

    def _save_piece(self, address: int, size: int) -> int:
        if size <= 0:
            raise Unreadable("it is past the limit on size")
        if (size := min(size, self._draft.room())) <= 0:
            raise Unreadable("the disk is too full")
        try:
            path = save_range(self._memory, address, size, self._draft.path)
        except OSError as error:
            if error.errno != errno.EFBIG:
                raise
            raise Unreadable("it is past the limit on a file's size") from None
        self.pieces.append(Piece(address, size, hashlib.sha256(path.read_bytes()).hexdigest()))
        self._room -= size
        return size


def _overlap(span: Span, others: Sequence[Span]) -> int:
    return sum(max(min(span[1], end) - max(span[0], start), 0) for start, end in others)
