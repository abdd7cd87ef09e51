"""Keeps the watcher told where each tensor of the state lies, since when, and whether its memory has been freed."""

from __future__ import annotations

import functools
import os
import sys
import weakref
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any, NamedTuple

from ..guard import guarded
from . import journal
from .layout import OPTIMIZER, Entry, Parts, entries_of, is_replica, is_small, named_parameters
from .shards import Unsupported, is_kind, modules_of

_PLAIN_TENSORS = ("Tensor", "Parameter", "FlatParameter")


class _Known(NamedTuple):
    described: dict[str, Any]
    storage: weakref.ref[Any]


class Addresses:
    """The layout record of the journal."""

    def __init__(self, descriptor: int) -> None:
        self.devices: list[int] = []
        self.has_moved = self.has_lost_any = False
        """Whether memory has been freed: some that is needed, or any."""
        self.names: dict[int, str] = {}
        """Of what is needed, by the `_cdata` of its storage."""
        self._descriptor, self._pid = descriptor, os.getpid()
        self._known: dict[object, _Known] = {}
        self._record: dict[str, Any] = {}
        self._is_large: list[bool] = []
        self._large: list[int] = []

    def are_those_of(self, values: Sequence[Any]) -> bool:
        """Whether the optimizers' tensors are still the same objects."""
        return len(values) == len(self._is_large) and [*map(id, compress(values, self._is_large))] == self._large

    def small(self, values: Sequence[Any]) -> list[Any]:
        """Those that the host keeps."""
        return [value for value, is_large in zip(values, self._is_large, strict=True) if not is_large]

    def renew(self, parts: Parts, optimizers: Sequence[Any], number: int) -> None:
        """After this update. Raises `Unsupported`."""
        values, distributed = values_of(optimizers), sys.modules["torch"].distributed
        self._is_large = [not is_small(each) for each in values]
        self._large = [*map(id, compress(values, self._is_large))]
        is_rank = distributed.is_available() and distributed.is_initialized()
        self._record = {
            "small": _small(parts, optimizers),
            "optimizers": [type(each).__name__ for each in optimizers],
            "rank": distributed.get_rank() if is_rank else None,
            "world": distributed.get_world_size() if is_rank else 1,
            "is_replica": all(map(is_replica, parts.models)),
            "unsaved": _unsaved(parts),
            "doubts": [*dict.fromkeys(_doubts(optimizers, parts.wrappers))],
        }
        self._publish(self._located(parts, optimizers, number))

    def follow(self, parts: Parts, optimizers: Sequence[Any], number: int) -> None:
        """At a failure. Buffers are taken as they are, and other tensors whose memory was freed may only have moved."""
        found = self._located(parts, optimizers, number)
        kept = {key: each for key, each in found.items() if not each[0]["is_needed"]}
        for key, (described, reference) in self._known.items():
            if not described["is_needed"]:
                continue
            if (storage := reference()) is not None:
                kept[key] = described, storage
            elif key in found and all(found[key][0][name] == described[name] for name in ("dtype", "shape")):
                kept[key] = found[key]
            else:
                return
        self._publish(kept)

    def lose_buffers_but(self, addresses: Sequence[int]) -> None:
        """The memory of one that was replaced may live on, as in a graph or a list."""
        self.has_lost_any, current = True, set(addresses)
        for place, (each, _) in enumerate(self._known.values()):
            if not each["is_needed"] and each["file"] != OPTIMIZER and each["address"] not in current:
                self._freed(place, False, None)

    def _located(
        self, parts: Parts, optimizers: Sequence[Any], number: int
    ) -> dict[object, tuple[dict[str, Any], Any]]:
        found: dict[object, tuple[dict[str, Any], Any]] = {}
        for entry in entries_of(parts, optimizers):
            tensor, key = entry.tensor, (entry.file, entry.shard.name, entry.shard.offsets)
            if type(tensor).__name__ not in _PLAIN_TENSORS or tensor.device.type not in ("cpu", "cuda"):
                raise Unsupported(f"{entry.shard.name} is a {type(tensor).__name__} on {tensor.device}")
            described, storage = {**_described(entry), "first": number, "since": number}, tensor.untyped_storage()
            if before := self._known.get(key):
                has_stayed = before.storage() is storage and before.described["address"] == described["address"]
                described = before.described if has_stayed else {**described, "first": before.described["first"]}
            found[key] = described, storage
        return found

    def _publish(self, found: dict[object, tuple[dict[str, Any], Any]]) -> None:
        self._known = {
            key: _Known(described, weakref.ref(storage, functools.partial(self._freed, place, described["is_needed"])))
            for place, (key, (described, storage)) in enumerate(found.items())
        }
        self.names = {storage._cdata: each["name"] for each, storage in reversed(found.values()) if each["is_needed"]}
        entries = [each.described for each in self._known.values()]
        self.devices = sorted({each["device"] for each in entries if each["device"] >= 0}) or self.devices
        self.has_moved = self.has_lost_any = False
        os.pwrite(self._descriptor, bytes(journal.HEAD.size), journal.LAYOUT_AT)
        os.pwrite(self._descriptor, bytes(len(entries)), journal.FREED_AT)
        journal.write(self._descriptor, journal.LAYOUT_AT, {**self._record, "entries": entries}, journal.LAYOUT_SIZE)

    def _freed(self, place: int, is_needed: bool, _: object) -> None:
        if self._pid == os.getpid() and not sys.is_finalizing():
            self.has_moved, self.has_lost_any = self.has_moved or is_needed, True
            with guarded():
                os.pwrite(self._descriptor, b"\1", journal.FREED_AT + place)


def values_of(optimizers: Sequence[Any]) -> list[Any]:
    """All of their state."""
    return [value for each in optimizers for _, state in _states(each) for value in state.values()]


def _states(optimizer: Any) -> list[tuple[Any, dict[str, Any]]]:
    return [pair for pair in optimizer.state.items() if isinstance(pair[1], dict)]


def _small(parts: Parts, optimizers: Sequence[Any]) -> list[tuple[list[str], str, str]]:
    names = {
        (index, id(parameter)): [*dict.fromkeys(shard.name for shard in shards)]
        for index, parameter, shards, _ in named_parameters(parts.models, optimizers)
    }
    return [
        (names.get((index, id(parameter)), []), key, str(value.dtype) if hasattr(value, "is_cpu") else "")
        for index, optimizer in enumerate(optimizers)
        for parameter, state in _states(optimizer)
        for key, value in state.items()
        if is_small(value)
    ]


def _described(entry: Entry) -> dict[str, Any]:
    tensor, shard = entry.tensor, entry.shard
    return {
        "file": entry.file,
        "name": shard.name,
        "dtype": str(tensor.dtype).removeprefix("torch."),
        "shape": [*tensor.shape],
        "strides": tensor.stride(),
        "address": tensor.data_ptr(),
        "device": tensor.get_device(),
        "whole": shard.whole,
        "offsets": shard.offsets,
        "is_split": shard.is_split,
        "is_copy": shard.is_copy,
        "is_needed": entry.is_needed,
    }


def _unsaved(parts: Parts) -> list[str]:
    base = sys.modules["torch"].nn.Module.get_extra_state
    modules = (pair for model in parts.models for pair in modules_of(model))
    return [f"{prefix}_extra_state" for prefix, module in modules if type(module).get_extra_state is not base]


def _doubts(optimizers: Sequence[Any], wrappers: Sequence[Any]) -> Iterator[str]:
    """What an optimizer may keep outside its parameters' state."""
    for each in wrappers:
        yield f"the optimizer is wrapped in {type(each).__name__}, whose own state is not saved"
    for each in optimizers:
        kind = type(each).__name__
        for name, value in (pair for group in each.param_groups for pair in group.items()):
            if getattr(value, "is_cuda", False):
                yield f"the optimizer's {name} is a tensor on the GPU, and is not saved"
            elif name != "params" and _has_tensors(value):
                yield f"{kind} keeps tensors in a group's {name}, which is not saved"
        for name, member in vars(each).items():
            if is_kind(member, "Optimizer") and member.state is not each.state:
                yield f"{kind} keeps state in another optimizer, which is not saved"
            elif name not in ("state", "defaults") and _has_tensors(member):
                yield f"{kind} keeps tensors in {name}, which is not saved"
        for key, state in each.state.items():
            if not is_kind(key, "Tensor") or not isinstance(state, dict):
                yield f"{kind} keeps state that is not a parameter's own dict, and is not saved"


def _has_tensors(value: Any) -> bool:
    """But for parameters, and flags of one element."""
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else [value]
    return any(
        is_kind(each, "Tensor") and not each.requires_grad and not is_kind(each, "Parameter") and each.numel() > 1
        for each in items
    )
