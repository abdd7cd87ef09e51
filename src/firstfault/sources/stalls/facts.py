"""`stalls.ffpart`: what one watcher's processes were doing while they made no progress."""

from __future__ import annotations

from typing import Literal

from firstfault.core.values import value_type
from firstfault.sources.ranks.facts import Member

KIND, VERSION = "stalls", 1


@value_type
class Wait:
    """A process that should be working."""

    pid: int
    on: Literal["loader", "file", "other"]
    is_sure: bool
    """It is in the middle of its training loop, where nothing healthy takes this long."""
    path: str | None = None
    phase: str | None = None
    """What `phase_of` says, of a pause that has outlasted all patience."""
    is_spinning: bool = False


@value_type
class Standstill:
    """A stall if it has `waits`, unless another watcher's `is_excused`."""

    host: str
    seen: float
    seconds: float = 0.0
    pace: float | None = None
    waits: tuple[Wait, ...] = ()
    is_excused: bool = False
    """Something here works, compiles, evaluates, saves or waits in a collective, and others may be waiting for it."""
    members: tuple[Member, ...] = ()
    notes: tuple[str, ...] = ()
    source: str = ""
