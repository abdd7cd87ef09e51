"""A place in a program."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar, cast

from firstfault.core.values import value_type

_T = TypeVar("_T")


@value_type
class Frame:
    """A place in a program. A native frame without debug information has its library as `file` and no line."""

    file: str
    line: int | None
    function: str
    source: str | None = None
    """The text of that line, where it is known."""


def with_frames(item: _T, change: Callable[[Frame], Frame]) -> _T:
    """A report, or any part of one, with each place in it changed."""
    changed: Any = item
    if isinstance(item, Frame):
        changed = change(item)
    elif type(item) is tuple:
        changed = tuple(with_frames(member, change) for member in changed)
    elif dataclasses.is_dataclass(item) and not isinstance(item, type):
        fields = {field.name: with_frames(getattr(item, field.name), change) for field in dataclasses.fields(item)}
        changed = dataclasses.replace(item, **fields)
    return cast(_T, changed)


def frames_in(item: object) -> list[Frame]:
    """Each place in a report, or in any part of one, once."""
    frames: dict[Frame, Frame] = {}
    with_frames(item, lambda frame: frames.setdefault(frame, frame))
    return list(frames)
