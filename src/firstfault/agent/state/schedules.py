"""Follows the optimizers' schedulers, whenever the job makes them."""

from __future__ import annotations

import functools
import sys
import weakref
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ..portable import portable
from ..steps import COUNTER
from . import host
from .layout import owner_of


class _Pace(NamedTuple):
    """At a scheduler's latest step."""

    steps: int = -1
    """Its optimizer's."""
    epoch: int = -1
    is_per_update: bool = False


class Schedules:
    def __init__(self) -> None:
        self._known: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._paces: dict[int, _Pace] = {}
        """By a scheduler's address."""

    def meet(self, schedulers: Iterable[Any]) -> None:
        """Those that exist. A later one is met when it steps, which most do as they are made."""
        self._known.update({id(each): each for each in schedulers})
        library = sys.modules["torch"].optim.lr_scheduler
        kinds: list[Any] = [each for each in vars(library).values() if isinstance(each, type) and "step" in vars(each)]
        kinds += map(type, self._known.values())
        for kind in kinds:
            if not hasattr(kind.step, "_firstfault"):
                kind.step = noticed(kind.step)

    def stepped(self, scheduler: Any, optimizers: Sequence[Any]) -> bool:
        """Whether it belongs to one of these."""
        self._known[id(scheduler)], owner = scheduler, owner_of(scheduler)
        steps, epoch = COUNTER.steps.get(id(owner), 0), getattr(scheduler, "last_epoch", -1)
        has_kept_up = self._paces.get(id(scheduler), _Pace())[:2] == (steps - 1, epoch - 1)
        self._paces[id(scheduler)] = _Pace(steps, epoch, epoch == steps or (has_kept_up and epoch < steps))
        return any(owner is each for each in optimizers)

    def states(self, optimizers: Sequence[Any]) -> list[dict[str, Any]]:
        """In the order of their optimizers, and then of their age."""
        known = list(self._known.values())
        chained = {id(inner) for each in known for inner in host.chained(each)}
        owned = [(each, owner_of(each)) for each in known if id(each) not in chained]
        return [
            {**host.schedule(each), "owner": index, "behind": self._is_behind(each, COUNTER.steps.get(id(owner), 0))}
            for index, optimizer in enumerate(optimizers)
            for each, owner in owned
            if owner is optimizer
        ]

    def _is_behind(self, scheduler: Any, steps: int) -> bool:
        """Whether it has stepped once after each update but the last."""
        pace = self._paces.get(id(scheduler), _Pace())
        return pace.is_per_update and pace.steps == steps - 1


def noticed(step: Any) -> Any:
    """For a class: a member of the scheduler itself would end up in its `state_dict()`."""
    is_tracing, module = sys.modules["torch"].compiler.is_dynamo_compiling, f"{__package__}.tracker"

    @functools.wraps(step)
    @portable
    def wrapper(scheduler: Any, /, *arguments: Any, **named: Any) -> Any:
        result = step(scheduler, *arguments, **named)
        if not is_tracing() and (agent := sys.modules.get(module)):
            agent.COUNTER.listener.scheduled(scheduler)
        return result

    wrapper._firstfault = True  # type: ignore[attr-defined]
    return wrapper
