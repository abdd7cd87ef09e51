"""One process that trains, while the watcher follows it."""

import os
import time
from collections import deque
from dataclasses import replace

from firstfault.host.processes import Process
from firstfault.recording.process import Watched
from firstfault.recording.reader import parse_streams
from firstfault.sources.steps.checkpoint_file import Finder
from firstfault.sources.steps.facts import Training, Update
from firstfault.sources.steps.page import UPDATES, Page
from firstfault.sources.steps.position import pace_of, position_of


class Trainer:
    """One thread at a time may use it."""

    def __init__(self, pid: int, descriptor: int) -> None:
        self._process, self._page, self._started = Process.find(pid), Page(descriptor), time.time()
        self._updates: deque[Update] = deque(maxlen=UPDATES)
        self._finder = Finder()

    def read(self, watched: Watched | None) -> Training:
        """As it is now. `watched` is its recording, if it has one."""
        ended, finished = not self._process.is_alive(), {}
        if watched:  # Before the updates: an update that the GPU is seen to have begun is then among them.
            with watched.lock:
                finished = {each.id: each.finished for each in parse_streams(*watched.memory.stream_table())}
        if self._updates:
            self._updates.pop()  # It may not have ended then.
        self._updates += self._page.updates(after=self._updates[-1].number if self._updates else 0)
        updates, host = list(self._updates), os.uname().nodename
        position, notes = position_of(updates, finished), self._page.notes()
        return Training(self._process.pid, host, self._started, time.time(), position, notes, pace_of(updates), ended)

    def located(self, training: Training) -> Training:
        """With its last checkpoint that still exists, where that is by now."""
        notes = training.notes
        found = notes.checkpoint and self._finder.find(notes.checkpoint, *notes.earlier)
        return replace(training, notes=replace(notes, checkpoint=found, earlier=()))
