"""`--check memory`: tells the recorder of graphs, and passes on what it finds."""

from __future__ import annotations

import ctypes
import itertools
import sys
import weakref
from typing import Any

from ..steps import COUNTER
from .check import Check
from .page import CLOCK, MEMORY_ALARM, Page


class MemoryCheck(Check):
    name = "memory"

    def __init__(self, torch: Any, recorder: ctypes.CDLL, page: Page) -> None:
        self._torch, self._recorder, self._page = torch, recorder, page
        recorder.firstfault_capture_begins.restype = ctypes.c_void_p
        self._graphs: weakref.WeakKeyDictionary[Any, ctypes.c_void_p] = weakref.WeakKeyDictionary()
        self._pools: dict[object, list[int]] = {}
        """By PyTorch's id, our number for a pool and how many graphs share it."""
        self._numbers = itertools.count(1)
        self._open: tuple[ctypes.c_void_p, list[int]] | None = None
        page.longs[CLOCK] = 1

    def found(self) -> dict[str, object] | None:
        if self._page.words[MEMORY_ALARM] and (violation := self._page.take_violation()):
            return {"violation": violation, "step": COUNTER.step() if COUNTER.updates else None}
        return None

    def capture_begins(self, graph: Any, pool: object) -> None:
        """`torch.compile` keeps its own books on the pool of its graphs, so that one stays with PyTorch."""
        shared = [0, 0] if _is_compilers_capture() else self._pools.get(pool) or [next(self._numbers), 0]
        if pool and shared[0]:
            self._pools[pool] = shared
        self._open = ctypes.c_void_p(self._recorder.firstfault_capture_begins(ctypes.c_uint64(shared[0]))), shared

    def capture_ended(self, graph: Any) -> None:
        self._recorder.firstfault_capture_ended()
        if self._open:
            (uses, shared), self._open = self._open, None
            self._graphs[graph] = uses
            shared[1] += 1
            weakref.finalize(graph, self._forget, uses, shared).atexit = False

    def replays(self, graph: Any) -> None:
        stream = ctypes.c_void_p(self._torch.cuda.current_stream().cuda_stream)
        self._recorder.firstfault_graph_replays(self._graphs.get(graph), stream)

    def _forget(self, uses: ctypes.c_void_p, shared: list[int]) -> None:
        shared[1] -= 1
        if not shared[1]:
            self._pools = {pool: each for pool, each in self._pools.items() if each is not shared}
        self._recorder.firstfault_graph_ended(uses, not shared[1])


def _is_compilers_capture() -> bool:
    frame: Any = sys._getframe()
    while frame and frame.f_globals.get("__name__") != "torch._inductor.cudagraph_trees":
        frame = frame.f_back
    return frame is not None
