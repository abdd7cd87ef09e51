"""One process that trains, while the watcher follows it."""

from __future__ import annotations

import os
import threading
import time
from collections import deque
from dataclasses import replace
from typing import TYPE_CHECKING

from firstfault.host.processes import Process
from firstfault.recording.facts import Stream
from firstfault.recording.reader import parse_streams
from firstfault.sources.steps.checkpoint_file import Finder
from firstfault.sources.steps.facts import Training, Update
from firstfault.sources.steps.page import UPDATES, Page
from firstfault.sources.steps.position import pace_of, position_of

if TYPE_CHECKING:
    from firstfault.recording.process import Watched


class Trainer:
    """One such process."""

    def __init__(self, pid: int, descriptor: int) -> None:
        self.process, self._page, self._started = Process.find(pid), Page(descriptor), time.time()
        self._updates: deque[Update] = deque(maxlen=UPDATES)
        self._lock, self._finder = threading.Lock(), Finder()

    def read(self, watched: Watched | None) -> Training:
        """As it is now. `watched` is its recording, if it has one."""
        with self._lock:
            ended = not self.process.is_alive()
            # Before the updates: an update that the GPU is seen to have begun is then among them.
            streams = _streams(watched)
            if self._updates:
                self._updates.pop()  # It may not have ended then.
            self._updates += self._page.updates(after=self._updates[-1].number if self._updates else 0)
            updates = list(self._updates)
            return Training(
                self.process.pid,
                os.uname().nodename,
                self._started,
                time.time(),
                position_of(updates, {each.id: each.finished for each in streams}),
                self._page.notes(),
                pace_of(updates),
                ended,
            )

    def located(self, training: Training) -> Training:
        """With its last checkpoint that still exists, where that is by now."""
        notes = training.notes
        found = notes.checkpoint and self._finder.find(notes.checkpoint, *notes.earlier)
        return replace(training, notes=replace(notes, checkpoint=found, earlier=()))


def _streams(watched: Watched | None) -> list[Stream]:
    if watched is None:
        return []
    with watched.lock:
        return list(parse_streams(*watched.memory.stream_table()))
