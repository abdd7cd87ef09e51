"""Demangles C++ names with the C++ runtime that this machine has."""

import ctypes
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache

_RUNTIMES = ("libstdc++.so.6", "libc++abi.so.1", "libc++abi.dylib")
_LENGTH = re.compile(r"L?(\d{1,4})")


@lru_cache(maxsize=4096)
def demangle(name: str) -> str:
    """The readable name. Where the runtime is missing or gives up, as on very long names, only the qualified name."""
    if not name.startswith("_Z"):
        return name
    if runtime := _runtime():
        convert, free = runtime
        if address := convert(name.encode(errors="replace"), None, None, None):
            text = ctypes.string_at(address).decode(errors="replace")
            free(address)
            return text
    return _qualified_name(name) or name


@cache
def _runtime() -> tuple[Callable[..., int | None], Callable[[int], None]] | None:
    for path in _RUNTIMES:
        with suppress(OSError, AttributeError):
            library = ctypes.CDLL(path)
            convert, free = library["__cxa_demangle"], library.free
            convert.restype, convert.argtypes = ctypes.c_void_p, (ctypes.c_char_p, *[ctypes.c_void_p] * 3)
            free.restype, free.argtypes = None, (ctypes.c_void_p,)
            return convert, free
    return None


def _qualified_name(name: str) -> str:
    nested = name.startswith("_ZN")
    parts: list[str] = []
    at = 3 if nested else 2
    while (found := _LENGTH.match(name, at)) and (nested or not parts):
        at = found.end() + int(found[1])
        parts.append(name[found.end() : at])
    return "::".join(part for part in parts if not part.startswith("_GLOBAL__N"))
