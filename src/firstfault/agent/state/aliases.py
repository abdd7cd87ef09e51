"""Notices writes to the state through `.data`, on any device and by any operator.

Each `.data` is a new tensor with a version counter of its own, which the weight's never hears of. So we keep that
counter, in a tensor without the memory.
"""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ..guard import guarded
from ..scalars import library

_FEW = 256


class _Alias(NamedTuple):
    counter: Any
    version: int
    storage: int
    tensor: weakref.ref[Any]
    """A view of it keeps it alive too."""


class Aliases:
    """Until the first update has shown which memory is the state's, it follows them all."""

    def __init__(self, torch: Any, is_updating: Callable[[], bool]) -> None:
        self._torch, self._is_updating = torch, is_updating
        self._names: Mapping[int, str] | None = None
        self._aliases: list[_Alias] = []
        self._written: str | None = None
        self._room, self._nothing = _FEW, torch.empty(0, device="cpu")

    def listen(self) -> None:
        hear, header = ctypes.py_object(self._hear), ctypes.c_size_t(object.__basicsize__)
        ctypes.pythonapi.Py_IncRef(hear)
        library().firstfault_overhear_data(ctypes.py_object(vars(self._torch._C.TensorBase)["data"]), header, hear)

    def restart(self, names: Mapping[int, str]) -> None:
        """After an update. `names` are the state's, by each storage's `_cdata`."""
        living = (each for each in self._aliases if each.storage in names and each.tensor() is not None)
        self._aliases = [each._replace(version=each.counter._version) for each in living]
        self._names, self._written = names, None

    def written(self) -> str | None:
        """The name of something that has been written to since the last update."""
        names = self._names or {}
        changed = (each.storage for each in self._aliases if each.counter._version != each.version)
        return self._written or next((names[storage] for storage in changed if storage in names), None)

    def _hear(self, _: object, alias: Any) -> None:
        if self._names is not None and self._is_updating():  # Many optimizers do all their work through `.data`.
            return
        with guarded():
            core = self._torch._C
            if core._get_tracing_state() or core._are_functorch_transforms_active():
                return
            with core.DisableTorchFunction(), core._DisableTorchDispatch():
                self._follow(alias)

    def _follow(self, alias: Any) -> None:
        torch = self._torch
        local = alias._local_tensor if type(alias).__name__ == "DTensor" else alias
        if type(local) is not torch.Tensor or local.layout != torch.strided or not (local.is_cpu or local.is_cuda):
            return
        if local.is_nested or local.is_quantized or alias.is_inference():
            return
        storage = local.untyped_storage()._cdata
        if self._names is not None and storage not in self._names:
            return
        counter = alias.detach()
        counter.data = self._nothing
        if len(self._aliases) >= self._room:
            living = [each for each in self._aliases if each.tensor() is not None]
            self._written, self._aliases, self._room = self.written(), living, 2 * len(living) + _FEW
        self._aliases.append(_Alias(counter, counter._version, storage, weakref.ref(alias)))
