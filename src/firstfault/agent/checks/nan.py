"""`--check nan`: stops the job when recorder/operators/nan.c has found a NaN or an infinity where it matters."""

from __future__ import annotations

import ctypes
import weakref
from typing import Any

from . import library, reporting
from .check import Check
from .ends import Ends
from .flow import Flow
from .page import NAN_ALARM, Page


class NanCheck(Check):
    name = "nan"

    def __init__(self, page: Page) -> None:
        self._page, self._library = page, library.load()
        self._flow = Flow(page, self._library)
        self._ends = Ends(self._flow)
        self._graphs: weakref.WeakKeyDictionary[Any, ctypes.c_void_p] = weakref.WeakKeyDictionary()

    def found(self) -> dict[str, object] | None:
        if not self._page.words[NAN_ALARM]:
            return None
        alarming = self._flow.alarming()
        try:
            return self._ends.at_alarm(alarming)
        finally:
            self._flow.dismiss(alarming)
            self._page.words[NAN_ALARM] = 0
            if self._flow.alarming():
                self._page.words[NAN_ALARM] = 1

    def finish(self) -> dict[str, object] | None:
        if message := self._ends.in_tests():
            reporting.send(self.name, message)
        return self._ends.in_gradients()

    def capture_begins(self, graph: Any, pool: object) -> None:
        own = self._graphs[graph] = ctypes.c_void_p(self._library.firstfault_flow_new_graph())
        weakref.finalize(graph, self._library.firstfault_flow_drop_graph, own).atexit = False
        self._library.firstfault_flow_captures(own)

    def capture_ended(self, graph: Any) -> None:
        self._library.firstfault_flow_captures(None)

    def replays(self, graph: Any) -> None:
        if own := self._graphs.get(graph):
            self._library.firstfault_flow_replays(own)
