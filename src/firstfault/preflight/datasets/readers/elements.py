"""How stored numbers become numbers that NumPy handles quickly."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from firstfault.preflight.datasets.pieces import Array, Kind, kind_of


@dataclass(frozen=True)
class Element:
    """A stored type. `decode` takes an array of it to the same values in a native type, copying only if it must."""

    name: str
    kind: Kind
    stored: np.dtype[Any]
    decode: Callable[[Array], Array]

    @staticmethod
    def of(stored: str | np.dtype[Any]) -> Element:
        dtype = np.dtype(stored)
        return Element("text" if dtype.kind in "SU" else dtype.name, kind_of(dtype), dtype, _native)

    @property
    def size(self) -> int:
        return self.stored.itemsize


def _native(array: Array) -> Array:
    if array.dtype.kind == "b":
        return array.view(np.uint8)
    if array.dtype.kind == "f" and array.dtype.itemsize == 2:
        return _float16_table()[array.view(np.dtype(np.uint16).newbyteorder(array.dtype.byteorder))]
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


@cache
def _float16_table() -> Array:
    """NumPy has no vector code for halves on most machines, and a lookup is quicker than its conversion."""
    with np.errstate(invalid="ignore"):
        return np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)


@cache
def _e4m3_table() -> Array:
    """A sign, four exponent bits with a bias of 7, and three more. It has no infinity, and all ones is NaN."""
    exponent, fraction = np.divmod(np.arange(128), 8)
    sizes = np.where(exponent > 0, (8 + fraction) * 2.0 ** (exponent - 10), fraction * 2.0**-9)
    sizes[-1] = np.nan
    return np.concatenate([sizes, -sizes]).astype(np.float32)


BFLOAT16 = Element("bfloat16", "float", np.dtype("<u2"), lambda bits: (bits.astype(np.uint32) << 16).view(np.float32))
FLOAT8_E5M2 = Element("float8_e5m2", "float", np.dtype("u1"), lambda bits: _float16_table()[::256][bits])
FLOAT8_E4M3 = Element("float8_e4m3", "float", np.dtype("u1"), lambda bits: _e4m3_table()[bits])
