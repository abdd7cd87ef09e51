"""Notes each streak of NaN or infinite losses and gradient norms among the values that the job itself reads back."""

from __future__ import annotations

import ctypes
import functools
import linecache
import math
import sys
from types import FrameType, MethodDescriptorType
from typing import TYPE_CHECKING, Any

from .guard import guarded
from .proxy import beside_proxy
from .scalar_names import is_read_only_when_bad, name_of
from .uncompiled import never_compile

if TYPE_CHECKING:
    from .steps import Counter

_LIBRARY = "libfirstfault_scalars.so"
_PATIENCE = 1000
"""In steps: how long a lone bad value waits for the next reading of its name."""


@functools.cache
def library() -> ctypes.PyDLL:
    return ctypes.PyDLL(beside_proxy(_LIBRARY))


def install(counter: Counter) -> None:
    """From here on, `recorder/scalars` calls `_Listener.hear` with each value that is not finite."""
    torch = sys.modules["torch"]
    flag = ctypes.c_bool.in_dll(library(), "firstfault_hear_finite")
    hear = ctypes.py_object(_Listener(counter, torch, flag).hear)
    ctypes.pythonapi.Py_IncRef(hear)
    never_compile(_Listener, nor_callees=True)
    for name in ("item", "__float__", "tolist"):
        if type(method := vars(torch._C.TensorBase)[name]) is MethodDescriptorType:
            header = ctypes.c_size_t(object.__basicsize__)
            library().firstfault_overhear(ctypes.py_object(method), name.encode(), header, hear)


class _Streak:
    """Bad readings of one name, at a steady interval. A job may read its loss only to warn of a batch that it skips."""

    def __init__(self, kind: str, name: str, value: float, step: int, frame: FrameType) -> None:
        file, line = frame.f_code.co_filename, frame.f_lineno
        source = linecache.getline(file, line).strip()[:200] or None
        site = {"file": file, "line": line, "function": frame.f_code.co_name, "source": source}
        self.fixed = {"kind": kind, "name": name, "is_nan": math.isnan(value), "site": site}
        self.first = self.last = step
        self.count, self.interval = 1, 0
        self.iteration: object = None
        self._is_warning = is_read_only_when_bad(file, line)

    def is_due(self, step: int) -> bool:
        if self._is_warning:  # Its silence means a good batch. A bad one may come at the same place in each epoch.
            return step - self.last <= 1
        return step - self.last <= (self.interval + 1 if self.count > 1 else _PATIENCE)

    def is_early(self, step: int) -> bool:
        return 0 < step - self.last < self.interval - 1

    def extend(self, step: int) -> None:
        self.count, self.interval, self.last = self.count + 1, max(self.interval, step - self.last), step


class _Listener:
    def __init__(self, counter: Counter, torch: Any, hears_finite: ctypes.c_bool) -> None:
        self._counter, self._torch, self._hears_finite = counter, torch, hears_finite
        self._streaks: dict[str, _Streak] = {}
        self._finite_in: dict[str, object] = {}

    def hear(self, tensor: object, value: float) -> None:
        with guarded():
            page, caller = self._counter.page, sys._getframe().f_back
            if not page or not self._torch.is_grad_enabled():  # Evaluation has losses of its own.
                return
            if named := name_of(tensor, caller):
                self._take(value, *named)
            elif self._streaks:
                step = self._counter.steps.get(self._counter.latest, 0)
                self._streaks = {name: each for name, each in self._streaks.items() if each.is_due(step)}
            if named or bool(self._streaks) != self._hears_finite.value:
                self._hears_finite.value = bool(self._streaks)
                streaks = self._streaks.values()
                page.note(streaks=[{**s.fixed, "first": s.first, "last": s.last, "count": s.count} for s in streaks])

    def _take(self, value: float, kind: str, name: str, frame: FrameType) -> None:
        """One finite value clears its kind: a helper may read the loss and other metrics under one name."""
        nodes = self._torch.autograd._get_sequence_nr()
        # A value that is read after a new forward pass belongs to the step that is still to come.
        step = self._counter.steps.get(self._counter.latest, 0) + (nodes != self._counter.nodes)
        iteration = (step, nodes)
        if math.isfinite(value):
            for key, each in list(self._streaks.items()):
                if each.fixed["kind"] == kind and each.first == step and each.iteration != iteration:
                    each.count = 1  # Under gradient accumulation, a bad batch is still in this step's gradients.
                elif each.fixed["kind"] == kind:
                    del self._streaks[key]
            self._finite_in[kind] = iteration
        elif self._finite_in.get(kind) != iteration:
            streak = self._streaks.get(name)
            if not streak or not streak.is_due(step) or streak.is_early(step):
                streak = self._streaks[name] = _Streak(kind, name, value, step, frame)
            elif streak.iteration != iteration:
                streak.extend(step)
            streak.iteration = iteration
