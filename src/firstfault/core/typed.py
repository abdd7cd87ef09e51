"""Typed values to JSON and back: dataclasses, `TypedDict`s and `NamedTuple`s, and containers of them.

msgspec checks the types. The text is the standard library's business, because msgspec's parser refuses NaN and the
lone surrogates of a path that is not UTF-8, and because a healthy run, which only writes, need not wait for the import.
"""

import dataclasses
import json
import math
from typing import Any, TypeVar

T = TypeVar("T")


def to_json(item: object) -> bytes:
    """One line of ASCII."""
    return json.dumps(item, default=_fields).encode()


def to_plain(item: object) -> Any:
    """Dataclasses and tuples as dicts and lists that any JSON reader takes: NaN and the infinities become text."""
    if dataclasses.is_dataclass(item):
        return {field.name: to_plain(getattr(item, field.name)) for field in dataclasses.fields(item)}
    if isinstance(item, tuple):
        return [to_plain(member) for member in item]
    return str(item) if isinstance(item, float) and not math.isfinite(item) else item


def from_json(shape: type[T], data: bytes | str) -> T:
    """Raises ValueError for what is not JSON, or not of that shape."""
    try:
        return convert(shape, json.loads(data, parse_int=_integer))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def convert(shape: type[T], plain: object) -> T:
    """Unknown keys are skipped, so later releases may add some, and missing ones get their defaults.

    Raises ValueError, which says where the value differs from the shape.
    """
    import msgspec

    try:
        return msgspec.convert(plain, shape, str_keys=True)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


def _fields(item: object) -> object:
    return {name: getattr(item, name) for name in getattr(item, "__dataclass_fields__")}  # noqa: B009


def _integer(digits: str) -> int:
    """Larger ones would overflow the floats and clocks that they meet later."""
    if abs(number := int(digits)) > 1 << 64:
        raise ValueError(f"{digits[:24]} has more than 64 bits")
    return number
