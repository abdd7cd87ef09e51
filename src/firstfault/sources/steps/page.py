"""Reads the memory in which a process shows its steps: see `firstfault.agent.step_page`. It outlives the process."""

import contextlib
import zlib
from struct import Struct

from firstfault.core.typed import from_json
from firstfault.recording.shared_memory import mapped
from firstfault.sources.steps.facts import Edge, Notes, Update

UPDATES = 2048
EDGE = Struct("<3Q2I")
UPDATE = Struct(f"<3Q2d{EDGE.size}s{EDGE.size}s")
NOTES_AT, NOTES_SIZE = UPDATES * UPDATE.size, 64 << 10
_NOTES_HEAD = Struct("<II")


class Page:
    """A read-only view. Reading takes no lock, so the job never waits for it."""

    def __init__(self, descriptor: int) -> None:
        """Takes the descriptor over. Raises ValueError for memory that is too small."""
        self._memory = mapped(descriptor, NOTES_AT + NOTES_SIZE)
        self._notes = Notes()

    def updates(self, after: int = 0) -> list[Update]:
        """Those that the ring still holds, with a number above `after`, oldest first."""
        entries = sorted(each for each in UPDATE.iter_unpack(self._memory[:NOTES_AT]) if each[0] > after and each[3])
        return [Update(*each[:5], _edge(each[5]), _edge(each[6])) for each in entries]  # type: ignore[call-arg]

    def notes(self) -> Notes:
        """The last that were read whole."""
        size, checksum = _NOTES_HEAD.unpack_from(self._memory, NOTES_AT)
        text = self._memory[NOTES_AT + _NOTES_HEAD.size : NOTES_AT + _NOTES_HEAD.size + size]
        if text and zlib.crc32(text) == checksum:
            with contextlib.suppress(ValueError):
                self._notes = from_json(Notes, text)
        return self._notes


def _edge(data: bytes) -> Edge | None:
    launches, elsewhere, sequence, stream, past_mark = EDGE.unpack(data)
    return Edge(launches, elsewhere, sequence, stream, past_mark and sequence + 1 - past_mark) if launches else None
