"""The agent's side of recorder/operators, which shows the checks each operator without running any Python."""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from typing import Any

from ..uncompiled import never_compile
from . import library, reporting
from .check import Check, lapse, stop_if_found
from .operators import Operator, Trait, describe, new_operator
from .places import STACKS

READ, WRITTEN, STORED = 1, 2, 4  # enum role

_Tensor = import_module("torch").Tensor
_library = library.load()


class Observer:
    """It is called only about what is new, as recorder/operators/agent.h says, and answers with an integer."""

    def __init__(self, checks: Sequence[Check]) -> None:
        self._checks = checks

    def describe(self, name: bytes, overload: bytes) -> int:
        try:
            return ctypes.addressof(describe(name.decode(errors="replace"), overload.decode()))
        except Exception:  # noqa: BLE001 - `lapse` shows it.
            lapse(self._checks, name.decode(errors="replace"))
            return ctypes.addressof(new_operator("", Trait.IDLE))

    def number_stack(self) -> int:
        return STACKS.number(sys._getframe().f_back, _library.firstfault_forget_stacks)

    def covered(self, check: str) -> int:
        reporting.send(check, {"covered": True})
        return True

    def alarm(self) -> int:
        stop_if_found(self._checks)
        return 0


def show(operator: Operator, values: Iterable[tuple[object, int]], work: Callable[[], Any]) -> Any:
    """Does work that passes no dispatcher. Each value comes with its roles, and only tensors count."""
    given = [(value, roles) for value, roles in values if isinstance(value, _Tensor)]
    tensors = (ctypes.c_void_p * len(given))(*[value._cdata for value, _ in given])
    roles = bytes([roles for _, roles in given])
    try:
        _library.firstfault_work_begins(tensors, ctypes.byref(operator), roles, ctypes.c_size_t(len(given)))
        return work()
    finally:
        _library.firstfault_work_ended(tensors)


def watch_printing() -> None:
    """Every tensor's text comes from one function, and what that tests the tensor for is no sign from the job."""
    printing: Any = sys.modules["torch._tensor_str"]
    to_text, prints = printing._str, new_operator("", Trait.OPAQUE | Trait.TO_HOST)

    @functools.wraps(to_text)
    def _str(tensor: Any, *arguments: Any, **named: Any) -> Any:
        return show(prints, [(tensor, READ)], functools.partial(to_text, tensor, *arguments, **named))

    printing._str = _str


never_compile(Observer, show, nor_callees=True)
