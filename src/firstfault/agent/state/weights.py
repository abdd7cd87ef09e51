"""Notices what a job does to its weights outside the optimizers, by their addresses and PyTorch's version counters.

A write through `.data` shows in neither: see `aliases`.
"""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

from .layout import parameters_of
from .shards import is_kind, modules_of


class Marks(NamedTuple):
    """Of each weight, at one moment."""

    addresses: list[int]
    versions: list[int]


class _Slot(NamedTuple):
    module: weakref.ref[Any]
    key: str
    name: str


class Weights:
    """It refers to no tensor, not even weakly: `swap_tensors` would refuse that."""

    def __init__(self, models: Sequence[Any] = ()) -> None:
        modules = [pair for model in models for pair in modules_of(model)]
        self.are_swapped = any(is_kind(each, "FSDPModule", "FullyShardedDataParallel") for _, each in modules)
        """FSDP puts other tensors in their place during a pass. Then only the optimizers' own are looked at."""
        self._parameters = [] if self.are_swapped else _slots(modules, "_parameters")
        self._buffers = _slots(modules, "_buffers")

    def marks(self, optimizers: Sequence[Any]) -> Marks:
        if self.are_swapped:
            return Marks([], [each._version for one in optimizers for each in parameters_of(one)])
        weights = _tensors(self._parameters, "_parameters")
        return Marks(_addresses(weights), [0 if each is None else each._version for each in weights])

    def buffers(self) -> list[int]:
        """Their addresses."""
        return _addresses(_tensors(self._buffers, "_buffers"))

    def first_changed(self, before: Marks, now: Marks) -> str | None:
        """Its name."""
        if now == before:
            return None
        if self.are_swapped:
            return "a weight"
        rows = zip(self._parameters, zip(*before, strict=True), zip(*now, strict=True), strict=True)
        return next(slot.name for slot, old, new in rows if old != new)


def _slots(modules: Sequence[tuple[str, Any]], kind: str) -> list[_Slot]:
    return [
        _Slot(weakref.ref(module), key, prefix + key)
        for prefix, module in modules
        for key, tensor in getattr(module, kind).items()
        if key not in module._non_persistent_buffers_set
        and (kind == "_buffers" or (tensor is not None and not tensor.is_inference()))
    ]


def _tensors(slots: Sequence[_Slot], kind: str) -> list[Any]:
    """None for one that has gone."""
    return [held[key] if key in (held := getattr(module(), kind, {})) else None for module, key, _ in slots]


def _addresses(tensors: Sequence[Any]) -> list[int]:
    return [0 if each is None else each.data_ptr() for each in tensors]
