"""Notices a GPU that has work and finishes none. It only reads the recorder's memory."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from firstfault.recording import layout

if TYPE_CHECKING:
    from firstfault.core.report import Launch
    from firstfault.recording.process import Watched
    from firstfault.recording.snapshot import Snapshot


@dataclass
class Stall:
    """Follows one recorded process."""

    watched: Watched
    seconds: float = 0.0
    """For how long work has been queued and no mark has run."""
    _header: bytes = b""
    _slots: bytes | None = None
    _since: float = 0.0
    _idle: bool = False

    @property
    def position(self) -> object:
        """Changes when the process launches anything, or its GPU finishes anything."""
        return self._since, self._idle

    def sample(self) -> None:
        """Costs next to nothing while the process launches work, and once its GPU has been seen idle."""
        header, now = self.watched.raw_header(), time.monotonic()
        if header != self._header or self.watched.closed:
            self._header, self._slots, self._since, self._idle, self.seconds = header, None, now, False, 0.0
        elif not self._idle and (snapshot := self._snapshot()):
            if self._slots not in (None, snapshot.slots):
                self._since = now
            self._slots, self._idle = snapshot.slots, not _may_have_work(snapshot)
            self.seconds = 0.0 if self._idle else now - self._since

    def unfinished(self) -> tuple[tuple[Launch, ...], str | None]:
        """What is proven to be unfinished or to hold that back, and on which GPU."""
        from firstfault.recording.reader import parse_snapshot
        from firstfault.sources.launches.examination import save_surroundings
        from firstfault.sources.ranks.kernels import unfinished_launches

        snapshot = self._snapshot() if self.seconds else None
        if snapshot is None or snapshot.header != self._header or snapshot.slots != self._slots:
            return (), None
        save_surroundings(self.watched, snapshot)
        found = unfinished_launches(parse_snapshot(snapshot, self.watched.name))
        if not found[0]:
            self._idle, self.seconds = True, 0.0
        return found

    def _snapshot(self) -> Snapshot | None:
        with self.watched.lock:
            return None if self.watched.closed else self.watched.copy()


def _may_have_work(snapshot: Snapshot) -> bool:
    """A mark that was queued and has not run, or a call that has not returned."""
    from firstfault.recording.facts import PENDING, Record
    from firstfault.recording.reader import parse_streams

    if any(each.last_mark > each.finished for each in parse_streams(snapshot.streams, snapshot.slots)):
        return True
    return any(Record._make(each).result == PENDING for each in layout.RECORD.iter_unpack(snapshot.records[-1024:]))
