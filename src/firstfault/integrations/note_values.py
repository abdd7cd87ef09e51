"""Turns a noted value into a line of JSON, without running its `repr` or touching a GPU."""

import json
import logging
import math
import sys
from itertools import islice
from typing import Any

import firstfault.core  # noqa: F401 - It keeps our log out of the job's.

_logger = logging.getLogger(__name__)

ITEM_LIMIT = 512
STRING_LIMIT = 300
LINE_LIMIT = 6000
_NAME_LIMIT = 40
_SAFE_TO_PRINT = (("pathlib", "PurePath"), ("uuid", "UUID"))

_dumps = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def encode(name: str, value: object) -> bytes:
    """One line, of at most `LINE_LIMIT` bytes. A list that is cut ends with how much is missing."""
    name = name[:_NAME_LIMIT]
    try:
        if type(value) is int and value.bit_length() <= 64:  # The commonest note, several times faster this way.
            return f"[{_dumps(name)},{value}]\n".encode()
        found = _items(value)
        return _list_line(name, *found) if found else _line(name, _scalar(value))
    except Exception:
        _logger.exception("the note %s is unreadable", name)
        return _line(name, _unread(value))


def shortened(text: str) -> str:
    """A string as the report has it: of a long one, the start and the end."""
    return text if len(text) <= STRING_LIMIT else f"{text[: STRING_LIMIT // 2]}…{text[-STRING_LIMIT // 2 :]}"


def _line(name: str, plain: object) -> bytes:
    return _dumps([name, plain]).encode() + b"\n"


def _list_line(name: str, items: list[Any], count: int) -> bytes:
    if set(map(type, items)) - {int}:
        items = [_scalar(item) for item in items]
    while len(line := _line(name, items + [f"<{count - len(items):,} more>"] * (count > len(items)))) > LINE_LIMIT:
        items = items[: len(items) * LINE_LIMIT // len(line) * 9 // 10]
    return line


def _items(value: Any) -> tuple[list[Any], int] | None:
    """The first items of a collection, and how many it has. An iterator is no collection: reading would use it up."""
    if isinstance(value, list | tuple | range | set | frozenset):
        return list(islice(value, ITEM_LIMIT)), len(value)
    if _is_host_array(value) and value.ndim:
        count = math.prod(value.shape)
        # Flattening may copy, so the array is first cut to a corner that holds its first items.
        corner = (slice(-(-ITEM_LIMIT // max(math.prod(value.shape[axis + 1 :]), 1))) for axis in range(value.ndim))
        array = value.detach() if _is(value, "torch", "Tensor") else value
        return array[tuple(corner)].flatten()[:ITEM_LIMIT].tolist(), count
    return None


def _scalar(value: Any) -> object:
    if _is_host_array(value) and not value.ndim:
        value = value.item()
    if isinstance(value, bytes):
        value = value[: STRING_LIMIT + 1].decode(errors="replace")
    elif any(_is(value, *place) for place in _SAFE_TO_PRINT):
        value = str(value)
    if isinstance(value, str):
        return shortened(value)
    if value is None or isinstance(value, float) or (isinstance(value, int) and value.bit_length() <= 256):
        return value
    return _unread(value)


def _unread(value: Any) -> str:
    on_gpu = _is(value, "torch", "Tensor") and value.is_cuda
    return f"<{type(value).__name__[:_NAME_LIMIT]}{' on the GPU' if on_gpu else ''}, not read>"


def _is(value: object, module: str, name: str) -> bool:
    """Without importing the module."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _is_host_array(value: Any) -> bool:
    """A subclass of a tensor may keep its data anywhere, and may fetch it from other ranks."""
    if type(value) is getattr(sys.modules.get("torch"), "Tensor", None):
        return bool(value.is_cpu)
    return _is(value, "numpy", "ndarray") or _is(value, "numpy", "generic")
