"""Samples one rank, and gathers the samples into windows of whole steps."""

import time
from collections import Counter, deque

from firstfault.recording import layout
from firstfault.recording.process import Watched
from firstfault.sources.ranks import agent_link
from firstfault.sources.ranks.tracked_process import Tracked
from firstfault.sources.steps.facts import Training
from firstfault.sources.stragglers.facts import RankTiming, Window
from firstfault.sources.stragglers.gpu_state import GpuProbe

_SAMPLES, _STEPS, _WINDOWS = 30, 2, 60
_SLACK_SECONDS = 2.0


class Sampler:
    """`watched` is the recording of a rank that trains on a GPU. Any other rank is asked."""

    def __init__(self, tracked: Tracked, watched: Watched | None, training: Training) -> None:
        self._tracked, self._watched = tracked, watched
        self._probe = GpuProbe(watched.memory) if watched else None
        self._windows: deque[Window] = deque(maxlen=_WINDOWS)
        self._counts: Counter[str] = Counter()
        self._step, self._since = training.position.step, time.monotonic()
        self._stepped_at, self._latest = self._since, self._step
        self._is_paused = False
        tracked.on_sample = lambda is_waiting: self._counts.update(["waiting" if is_waiting else "on_host"])

    @property
    def gpu(self) -> str | None:
        """Of a process that has one."""
        used = [*layout.gpus(self._watched.raw_header()).values()] if self._watched else []
        return used[0] if len(used) == 1 else None

    def timing(self) -> RankTiming:
        return RankTiming(self._tracked.facts.rank or 0, self._tracked.process.pid, tuple(self._windows), self.gpu)

    def sample(self) -> None:
        if self._is_paused:
            return
        if self._watched and self._probe:
            with self._watched.lock:
                if not self._watched.closed and not self._watched.lacks_marks():
                    self._counts[self._probe.state()] += 1
        elif self._tracked.line:
            self._tracked.line.ask(agent_link.SAMPLE)

    def advance(self, training: Training, throttled: tuple[str, ...]) -> bool:
        """Whether a window was added. One that holds a pause, as to evaluate or save, is dropped."""
        now, step, pace = time.monotonic(), training.position.step, training.pace or 0.0
        if step != self._latest:
            self._latest, self._stepped_at = step, now
        self._is_paused = now - self._stepped_at > 3 * pace + _SLACK_SECONDS
        steps, seconds, counts = step - self._step, now - self._since, self._counts
        is_whole = steps >= _STEPS and counts.total() >= _SAMPLES
        if is_whole or self._is_paused or steps < 0:
            self._step, self._since, self._counts = step, now, Counter()
        if not is_whole or seconds > 1.5 * (steps + 1) * pace:
            return False
        window = Window(steps, round(seconds, 3), counts["waiting"], counts["on_host"], counts["on_gpu"], throttled)
        self._windows.append(window)
        return True
