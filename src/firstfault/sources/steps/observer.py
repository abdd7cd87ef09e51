"""Follows each process that trains, and keeps its `steps-PID.ffpart`."""

from __future__ import annotations

import threading
import time
from typing import TYPE_CHECKING

from firstfault.runs import part_file
from firstfault.sources.observer import LiveJob, Observer

if TYPE_CHECKING:
    from firstfault.recording.channel import Call
    from firstfault.sources.steps.facts import Training
    from firstfault.sources.steps.trainer import Trainer

_SAVE_SECONDS = 10.0
_KEPT_ENDED = 128


class StepObserver(Observer):
    """Does nothing, and imports nothing, until a process of the job calls an optimizer's `step`."""

    letters = b"S"

    def __init__(self, job: LiveJob) -> None:
        self._job = job
        self._trainers: dict[int, Trainer] = {}
        self._latest: dict[int, Training] = {}
        self._saved_at = 0.0
        self._lock = threading.RLock()

    def training(self, pid: int) -> Training | None:
        """Read now. None for a process that has made no step. At a fault it is final, as the GPU has stopped."""
        with self._lock:
            if trainer := self._trainers.get(pid):
                self._latest[pid] = trainer.read(self._job.recorded(pid))
            return self._latest.get(pid)

    def everyone(self) -> list[Training]:
        """As of the last round or `save`."""
        with self._lock:
            return list(self._latest.values())

    def living(self) -> list[Training]:
        return [each for each in self.everyone() if not each.ended]

    def hear(self, message: bytes, descriptors: list[int], call: Call) -> None:
        from firstfault.sources.steps.trainer import Trainer

        with self._lock:
            self._trainers[call.pid], self._saved_at = Trainer(call.pid, descriptors[0]), 0.0

    def round(self) -> None:
        self._refresh(save=time.monotonic() - self._saved_at >= _SAVE_SECONDS)

    def save(self) -> None:
        self._refresh(save=True)

    def when_asked(self) -> None:
        self.save()

    def _refresh(self, *, save: bool) -> None:
        if not self._trainers:
            return
        from firstfault.sources.steps.facts import KIND, VERSION

        with self._lock:
            for training in filter(None, map(self.training, list(self._trainers))):
                if save or training.ended:
                    self._job.save(f"{KIND}-{training.pid}", VERSION, self._trainers[training.pid].located(training))
                if training.ended:
                    del self._trainers[training.pid]
            for pid in [pid for pid, each in self._latest.items() if each.ended][:-_KEPT_ENDED]:
                del self._latest[pid]
                part_file.remove(self._job.folder, f"{KIND}-{pid}")
            self._saved_at = time.monotonic() if save else self._saved_at
