"""Notes the last checkpoint that a training process has written whole, and the step that it holds."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import stat
import sys
from collections.abc import Callable
from itertools import islice
from time import time
from typing import Any

from .guard import guarded
from .steps import COUNTER
from .uncompiled import never_compile

_DEPTH, _WIDTH = 3, 32
_Destination = Callable[..., object]
"""Takes a writer's arguments, and gives the file or path if they are a checkpoint."""
_LATEST: list[dict[str, object]] = []
"""The notes of the last few checkpoints, newest first. The newest may be deleted, and an older one kept."""
_KEPT = 8


def install(module: Any) -> None:
    """Follow the writer in one of the modules that `parts` names."""
    torch = sys.modules["torch"]
    name, destination = _WRITERS[module.__name__.replace("lightning_fabric", "lightning.fabric")]
    original = getattr(module, name)
    setattr(module, name, _noting(original, destination, torch.compiler.is_dynamo_compiling))
    os.register_at_fork(after_in_child=_LATEST.clear)
    never_compile(_noting, nor_callees=True)
    if original is torch.serialization.save:
        torch.serialization.save = torch.save  # Pickle finds a function by its own module's name for it,
        torch.jit._builtins._register_builtin(torch.save, "aten::save")  # and TorchScript by its address.


def _noting(write: Any, destination: _Destination, is_tracing: Callable[[], bool]) -> Any:
    @functools.wraps(write)
    def save(*arguments: Any, **named: Any) -> Any:
        if is_tracing() or not COUNTER.page:
            return write(*arguments, **named)
        path = None
        with guarded():
            step = COUNTER.step()
            path = _path_of(destination(*arguments, **named)) if step else None
            if path and os.path.exists(path):  # Until it is whole again, it holds nothing.
                overwritten = path, os.stat(path).st_ino
                _note([each for each in _LATEST if (each["path"], each.get("inode")) != overwritten])
        result = write(*arguments, **named)
        with guarded():
            if path:
                _note([_written(path, step), *_LATEST])
        return result

    save.__signature__ = inspect.signature(write)  # type: ignore[attr-defined]
    return save


def _note(latest: list[dict[str, object]]) -> None:
    _LATEST[:] = latest[:_KEPT]
    if COUNTER.page:
        COUNTER.page.note(checkpoint=next(iter(_LATEST), None), earlier=_LATEST[1:])


def _written(path: str, step: int) -> dict[str, object]:
    """With what the watcher needs to know it again under another name."""
    note: dict[str, object] = {"path": path, "step": step, "time": time()}
    with contextlib.suppress(OSError):
        status = os.stat(path)
        note.update(inode=status.st_ino, size=status.st_size if stat.S_ISREG(status.st_mode) else None)
    return note


def _path_of(target: object) -> str | None:
    """None for a buffer in memory."""
    name = target if isinstance(target, str | bytes | os.PathLike) else getattr(target, "name", None)
    if isinstance(name, int) and os.path.isfile(link := f"/proc/self/fd/{name}"):  # As `tempfile.mkstemp` gives.
        name = os.readlink(link)
    if not isinstance(name, str | bytes | os.PathLike):
        return None
    path = os.fsdecode(name)
    return path if "://" in path else os.path.abspath(path)


def _holds_state(saved: object, depth: int) -> bool:
    """Whether a model or an optimizer is in it. Saved predictions and random states are no checkpoints."""
    torch = sys.modules["torch"]
    if isinstance(saved, torch.nn.Module | torch.optim.Optimizer):
        return True
    if type(saved) in (list, tuple):
        members = saved
    elif isinstance(saved, dict):
        if hasattr(saved, "_metadata") or "param_groups" in saved or _are_weights(saved):
            return True
        members = dict.values(saved)  # A subclass may load them only when asked.
    else:
        return False
    return depth > 0 and any(_holds_state(each, depth - 1) for each in islice(members, _WIDTH))  # type: ignore[call-overload]


def _are_weights(tensors: Any) -> bool:
    return any(isinstance(name, str) and name.rpartition(".")[2] == "weight" for name in islice(tensors, _WIDTH))


def _distributed_folder(
    *_: object, checkpoint_id: object = None, storage_writer: object = None, **__: object
) -> object:
    return checkpoint_id or getattr(storage_writer, "path", None)


_WRITERS: dict[str, tuple[str, _Destination]] = {
    "torch": ("save", lambda obj, f, *_, **__: _holds_state(obj, _DEPTH) and f),
    "safetensors.torch": ("save_file", lambda tensors, filename, *_, **__: _are_weights(tensors) and filename),
    "torch.distributed.checkpoint.state_dict_saver": ("save", _distributed_folder),
    "lightning.fabric.utilities.cloud_io": ("_atomic_save", lambda checkpoint, filepath, *_, **__: filepath),
}
