"""`stragglers.ffpart`: how one watcher's ranks spent their time, by samples."""

from __future__ import annotations

from firstfault.core.values import value_type

KIND, VERSION = "stragglers", 1


@value_type
class Window:
    """The samples of a few steps in a row."""

    steps: int
    seconds: float
    waiting: int
    """In a collective, with nothing else to run."""
    on_host: int
    """The GPU had no work, or there is none."""
    on_gpu: int
    throttled: tuple[str, ...] = ()
    """Why its GPU's clock was held down."""

    @property
    def samples(self) -> int:
        return self.waiting + self.on_host + self.on_gpu


@value_type
class RankTiming:
    rank: int
    pid: int
    windows: tuple[Window, ...]
    """The latest, oldest first."""
    gpu: str | None = None


@value_type
class Timings:
    host: str
    ranks: tuple[RankTiming, ...]
    source: str = ""
