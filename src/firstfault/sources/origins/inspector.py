"""Questions that only the job's machine can answer, and only while the job is held.

The analysis runs twice. At the fault, an inspector looks, and notes each answer. For a report, another gives those
answers again. They are verdicts, digests and single values, and never a tensor's contents.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

import numpy as np

from firstfault.core.frame import Frame
from firstfault.device.arrays import read_array
from firstfault.device.memory import DeviceMemory, Unreadable
from firstfault.recording.digest import digest
from firstfault.recording.tensors import Tensor
from firstfault.sources.origins.access import Role, access_to
from firstfault.sources.origins.assignments import Assignment, SourceFile
from firstfault.sources.origins.xids import PAGE

_logger = logging.getLogger(__name__)
_TENSOR_LIMIT = 64 << 20
_TOTAL_LIMIT = 512 << 20
_QUESTION_LIMIT = 2000

_ODDS = 10
"""Against any of a tensor's wild values fitting the faulting address by chance."""

ABSENT, WILD = 0, 1 << 20
Wanted = int | Literal["nan", "-inf"]
"""`nan` includes plus infinity. Minus infinity is ordinary in masks."""


@dataclass
class Answers:
    """Field names are those of `origins-PID.ffpart`: only add to them."""

    recording: str = ""
    """Its file's name."""
    memory: dict[str, int] = field(default_factory=dict)
    assignments: dict[str, list[Assignment]] = field(default_factory=dict)
    source: str = ""


class Inspector:
    """Without `memory` and `read_source` it knows only `answers`. Every answer is None where it is not known."""

    def __init__(
        self, answers: Answers, memory: DeviceMemory | None = None, read_source: Callable[[str], str] | None = None
    ) -> None:
        self._answers, self._memory = answers, memory
        self._room = _TOTAL_LIMIT
        self._parsed = cache(lambda path: SourceFile(read_source(path))) if read_source else None

    def find(self, tensor: Tensor, wanted: Wanted) -> int | None:
        """The address of the first such element, or `ABSENT`."""
        question = f"find {wanted} {tensor.address:#x} {tensor.dtype} {tensor.shape} {tensor.strides}"
        return self._ask(question, tensor.span, lambda memory: _find(memory, tensor, wanted))

    def integer(self, address: int, dtype: str) -> int | None:
        """One element."""
        one = Tensor(address, dtype, (1,), (1,))
        return self._ask(f"integer {address:#x} {dtype}", 0, lambda memory: int(read_array(memory, one)[0]))

    def extreme(self, tensor: Tensor, distances: Sequence[int] = ()) -> int | None:
        """The integer that is farthest from zero; or a wild one that, times a stride, is one of the distances."""
        question = f"extreme {tensor.address:#x} {tensor.dtype} {tensor.shape} {tensor.strides}"
        return self._ask(question, tensor.span, lambda memory: _extreme(memory, tensor, distances))

    def digest(self, address: int, size: int) -> int | None:
        """As the recorder takes it."""
        return self._ask(f"digest {address:#x} {size}", 0, lambda memory: digest(memory.read, address, size))

    def assignments(self, frame: Frame) -> list[Assignment]:
        """The statements of its file that set the names which this line uses."""
        question = f"{frame.file}:{frame.line}"
        if question not in self._answers.assignments and frame.line and self._parsed:
            self._answers.assignments[question] = self._parsed(frame.file).assignments_for(frame.line)
        return self._answers.assignments.get(question, [])

    def _ask(self, question: str, size: int, look: Callable[[DeviceMemory], int]) -> int | None:
        known = self._answers.memory
        if question not in known and self._memory and size <= min(_TENSOR_LIMIT, self._room):
            self._room -= max(size, _TOTAL_LIMIT // _QUESTION_LIMIT)
            try:
                known[question] = look(self._memory)
            except Unreadable as problem:
                _logger.debug("no answer to '%s': %s", question, problem)
        return known.get(question)


def _find(memory: DeviceMemory, tensor: Tensor, wanted: Wanted) -> int:
    array = np.atleast_1d(read_array(memory, tensor))
    if isinstance(wanted, int):
        hits = array == wanted
    else:
        hits = np.isneginf(array) if wanted == "-inf" else np.isnan(array) | np.isposinf(array)
    if not hits.any():
        return ABSENT
    return access_to(tensor, Role.READS).address_of(tuple(map(int, np.unravel_index(hits.argmax(), hits.shape))))


def _extreme(memory: DeviceMemory, tensor: Tensor, distances: Sequence[int]) -> int:
    array = read_array(memory, tensor)
    wild = np.unique(array[(array >= WILD) | (array <= -WILD)]) if distances else array.ravel()[:0]
    for distance in map(float, distances):
        strides = np.round(distance / wild)
        tolerances = np.maximum(strides, PAGE) + PAGE
        is_rare = _ODDS * len(wild) * len(distances) * 2 * tolerances < abs(wild.astype(float))
        for value in wild[(strides > 0) & is_rare & (abs(distance - wild * strides) < tolerances)][:1]:
            return int(value)
    return max(int(array.min()), int(array.max()), key=abs)
