"""Where the job was when it called an operator: its stack, its module, its step and its autograd node."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable
from importlib import import_module
from types import CodeType, FrameType
from typing import NamedTuple

_MODULE_CALL = import_module("torch").nn.Module._call_impl.__code__
_AGENT = os.path.dirname(os.path.dirname(__file__))
_DEPTH = 128
_GENERATION = 1 << 15
_MAKES_GRADIENTS, _IS_COMPILING = 1 << 30, 1 << 29  # as in recorder/operators/agent.h
_FLAGS = {
    ("_make_grads", "__init__.py"): _MAKES_GRADIENTS,
    # The compiler folds constants and times kernels on real tensors, but those are not the job's.
    ("_compile", "convert_frame.py"): _IS_COMPILING,
    ("compile_fx_inner", "compile_fx.py"): _IS_COMPILING,
}
_FLAGGED = {name for name, _ in _FLAGS}

Stack = tuple[tuple[CodeType, int], ...]


class Place(NamedTuple):
    stack: Stack
    module: int
    """The address of the innermost one that is running, or 0."""
    step: int | None = None
    node: str | None = None
    """In a backward pass."""
    forward: Place | None = None


class Stacks:
    """There is one, `STACKS`. It has two generations of them, and works out their lines only for a report."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[int, ...], int] = {}
        self._young: dict[int, Place] = {}
        self._old: dict[int, Place] = {}
        self._count = itertools.count()

    def number(self, frame: FrameType | None, forget: Callable[[], object]) -> int:
        """`forget` is called when a generation ends, so that a stack still in use is numbered again."""
        frames: list[tuple[CodeType, int]] = []
        module = flags = 0
        while frame:
            frames.append((code := frame.f_code, frame.f_lasti))
            if code is _MODULE_CALL and not module:
                module = id(frame.f_locals["self"])
            if code.co_name in _FLAGGED:
                flags |= _FLAGS.get((code.co_name, os.path.basename(code.co_filename)), 0)
            frame = frame.f_back
        if flags & _IS_COMPILING:
            return _IS_COMPILING
        key = (module, *[id(code) << 24 | offset for code, offset in frames[:_DEPTH]])
        if key not in self._numbers and len(self._young) >= _GENERATION:
            self._numbers, self._young, self._old = {}, {}, self._young
            forget()
        if not (number := self._numbers.get(key)):
            number = next(self._count) % (_IS_COMPILING - 1) + 1 | flags
            self._young[number], self._numbers[key] = Place(tuple(frames[:_DEPTH]), module), number
        return number

    def place(self, number: int, module: int) -> Place | None:
        """Where the recorder knows the module, it comes here only once for all that share a stack."""
        found = self._young.get(number) or self._old.get(number)
        return found and Place(found.stack, module or found.module)


STACKS = Stacks()


def frames_of(stack: Stack) -> list[dict[str, object]]:
    """Without our own."""
    return [
        {"file": code.co_filename, "line": _line_of(code, offset), "function": code.co_name}
        for code, offset in stack
        if not code.co_filename.startswith(_AGENT)
    ]


def _line_of(code: CodeType, offset: int) -> int | None:
    return next((line for start, end, line in code.co_lines() if start <= offset < end), None)
