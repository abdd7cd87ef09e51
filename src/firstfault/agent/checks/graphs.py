"""Tells the checks of CUDA graphs, and has them look when the job has waited for the GPU."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from ..uncompiled import never_compile
from .check import Check, lapse, stop_if_found
from .observer import show
from .operators import Trait, new_operator

_torch = import_module("torch")


def watch_graphs(checks: Sequence[Check]) -> None:
    """A replay passes no dispatcher, and a job may do nothing else but wait."""
    kind = _torch.cuda.CUDAGraph
    begin, end, replay = kind.capture_begin, kind.capture_end, kind.replay
    unwatched = new_operator("", Trait.OPAQUE)  # Both write the generator's seed, each on its own stream, harmlessly.

    def tell(event: str, *arguments: object) -> None:
        try:
            for check in checks:
                getattr(check, event)(*arguments)
        except Exception:  # noqa: BLE001
            lapse(checks, "a CUDA graph")

    def capture_begin(graph: Any, pool: object = None, *arguments: Any, **named: Any) -> None:
        tell("capture_begins", graph, pool)
        try:
            show(unwatched, (), functools.partial(begin, graph, pool, *arguments, **named))
        except BaseException:
            tell("capture_ended", graph)
            raise

    def capture_end(graph: Any) -> None:
        try:
            end(graph)
        finally:
            tell("capture_ended", graph)

    def checked_replay(graph: Any) -> None:
        tell("replays", graph)
        stop_if_found(checks)
        show(unwatched, (), functools.partial(replay, graph))

    @functools.wraps(synchronize := _torch._C.__dict__.get("_cuda_synchronize", int))
    def checked_synchronize() -> None:
        synchronize()
        stop_if_found(checks)

    never_compile(capture_begin, capture_end, checked_replay, checked_synchronize, nor_callees=True)
    _torch._C._cuda_synchronize = checked_synchronize
    kind.capture_begin, kind.capture_end, kind.replay = capture_begin, capture_end, checked_replay
