"""Finds where this PyTorch's C++ objects keep things, from objects whose contents are known."""

from __future__ import annotations

import ctypes
import os
from typing import Any

WORD = ctypes.sizeof(ctypes.c_uint64)
TENSOR_WORDS = 26  # PyTorch asserts that a TensorImpl is no longer.


def loaded(torch: Any, name: str) -> ctypes.CDLL:
    """Raises OSError unless this library of PyTorch's is."""
    path = os.path.join(os.path.dirname(torch.__file__), "lib", name)
    return ctypes.CDLL(path if os.path.exists(path) else name, os.RTLD_NOLOAD)


def offset_of(values: dict[int, int], words: int) -> ctypes.c_size_t:
    """The first place at which each C++ object, by its address, holds its known value. Nothing past it is read."""
    for offset in range(0, words * WORD, WORD):
        if all(ctypes.c_uint64.from_address(address + offset).value == value for address, value in values.items()):
            return ctypes.c_size_t(offset)
    raise LookupError


def keys_of(torch: Any, *names: str) -> list[int]:
    """The bits of each dispatch key."""
    return [bits_of(torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, name))) for name in names]


def bits_of(keys: object) -> int:
    """A DispatchKeySet is one word. Before PyTorch 2.5 it has no method that gives it."""
    return ctypes.c_uint64.from_address(wrapped(keys)).value


def wrapped(binding: object) -> int:
    """The address of the C++ object behind a Python one."""
    return ctypes.c_uint64.from_address(id(binding) + object.__basicsize__).value
