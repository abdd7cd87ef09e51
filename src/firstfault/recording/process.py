"""A process that the recorder is in, as the watcher follows it."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from firstfault.host.processes import Process
from firstfault.recording import layout
from firstfault.recording.shared_memory import SharedMemory
from firstfault.recording.snapshot import Snapshot

if TYPE_CHECKING:
    from firstfault.recording.facts import Recording


@dataclass(eq=False)
class Watched:
    """One recorded process."""

    process: Process
    memory: SharedMemory
    name: str
    notes: dict[str, object]
    directory: str
    started: float
    copied_header: bytes = b""
    closed: bool = False
    """Its last snapshot has been taken, or is being taken."""
    closed_at: float = 0.0
    """When that snapshot was taken, by the monotonic clock. Zero until it is saved."""
    snapshot: Snapshot | None = None
    """That last snapshot, kept here only if it has a fault: the disk may be full."""
    examined: threading.Event = field(default_factory=threading.Event)
    lock: threading.RLock = field(default_factory=threading.RLock)

    def raw_header(self) -> bytes:
        """The recording's header as it is now."""
        with self.lock:
            return self.copied_header if self.closed else self.memory.raw_header()

    def has_fault(self) -> bool:
        """Whether the process has met a sticky error."""
        return layout.has_fault(self.raw_header())

    def lacks_marks(self) -> bool:
        """Whether some were left out of a short launch queue. The GPU may then get on with its work unseen."""
        from firstfault.recording.facts import Condition

        return bool(layout.Header.parse(self.raw_header()).conditions & Condition.SHORT_QUEUE)

    def copy(self, *, whole: bool = False) -> Snapshot | None:
        """As it is now or, once it is closed, as it was at its fault."""
        with self.lock:
            return self.snapshot if self.closed else replace(self.memory.snapshot(whole=whole), notes=self.notes)

    def recording(self, *, whole: bool = False, source: object = None) -> Recording | None:
        """The facts in that copy. `source` is the file that they are to cite."""
        from firstfault.recording.reader import parse_snapshot  # A healthy job never needs it.

        return parse_snapshot(snapshot, str(source or self.name)) if (snapshot := self.copy(whole=whole)) else None
