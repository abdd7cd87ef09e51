"""The watcher's notes in a recording: what only the job's own machine could tell.

`final` says that the copy was taken at the fault or at the process's end. `names`, `symbols` and `sources` have the
candidates' demangled kernels, native frames and source lines. Each of `readings` has a bad value, a `problem`, or
neither when all was valid. `host_memory` has the ranges of ordinary memory that arguments point into, `modules` the
modules' paths, and `compiled` the lines of compiled functions that can fail a bounds check.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

from firstfault.core.report import Frame, Value
from firstfault.core.typed import convert, to_plain
from firstfault.core.values import value_type
from firstfault.recording.tensors import Parameter, Reading

_T = TypeVar("_T")
_Place = tuple[str, int | None, str]
Key = tuple[int, int | None]
"""What is noted of a launch is filed under its record's sequence and, in a graph, its node's index."""


@value_type
class CompiledLine:
    """A line that can fail a bounds check."""

    stack: list[_Place]
    sizes: tuple[int, ...]
    """Of its tensors' dimensions; -1 stands for a symbolic size."""
    operator: str = ""


@value_type
class CompiledFunction:
    """One that `torch.compile` traced."""

    file: str
    function: str
    lines: list[CompiledLine]


class Notes:
    """Each part is read on its own, so that a bad one costs only itself."""

    def __init__(self, raw: Mapping[str, object]) -> None:
        self._raw = raw
        self.damage: list[str] = []
        self.pid = self._part("pid", int)
        self.host = self._part("host", str)
        self.executable = self._part("executable", str) or ""
        self.final = self._part("final", bool) or False
        self.names = self._part("names", dict[str, str]) or {}
        self.sources = self._part("sources", dict[str, dict[str, str]]) or {}
        self.host_memory = self._part("host_memory", tuple[tuple[int, int], ...]) or ()
        self.modules = self._part("modules", dict[int, str]) or {}
        self.symbols = self._part("symbols", dict[str, dict[int, list[_Place]]]) or {}
        self.readings = self._by_launch("readings", _reading)
        self.parameters = self._by_launch("parameters", lambda saved: convert(tuple[Parameter, ...], saved.get("each")))
        self.compiled = self._part("compiled", list[CompiledFunction]) or []

    def frames(self, places: Iterable[_Place]) -> tuple[Frame, ...]:
        """Each with the text of its line, where that was saved."""
        return tuple(
            Frame(file, line, function, self.sources.get(file, {}).get(str(line)) or None)
            for file, line, function in places
        )

    def _part(self, name: str, shape: type[_T]) -> _T | None:
        try:
            return None if self._raw.get(name) is None else convert(shape, self._raw[name])
        except ValueError:
            self.damage.append(f"its note on {name} is unreadable")
            return None

    def _by_launch(self, name: str, read: Callable[[dict[str, object]], _T]) -> dict[Key, _T]:
        entries = self._part(name, list[dict[str, object]]) or ()
        try:
            keys = convert(list[Key], [(each["sequence"], each["node"]) for each in entries])
            return dict(zip(keys, map(read, entries), strict=True))
        except (KeyError, ValueError):
            self.damage.append(f"its note on {name} is unreadable")
            return {}


def readings_note(readings: Mapping[Key, Reading]) -> list[dict[str, object]]:
    """The note that is read back as `readings`. A bad value's fields stand beside the reading's own."""
    return [
        {"sequence": sequence, "node": node, **to_plain(reading), **to_plain(reading.value or {})}
        for (sequence, node), reading in readings.items()
    ]


def parameters_note(parameters: Mapping[Key, tuple[Parameter, ...]]) -> list[dict[str, object]]:
    """The note that is read back as `parameters`."""
    return [{"sequence": key[0], "node": key[1], "each": to_plain(each)} for key, each in parameters.items()]


def _reading(saved: dict[str, object]) -> Reading:
    reading = convert(Reading, saved | {"value": None})
    if reading.problem is not None or saved.get("value") is None:
        return reading
    value = convert(Value, saved)
    if isinstance(value.value, str):
        value = replace(value, value=math.nan if value.value == "nan" else float(value.value))
    row = value.position[0] if len(value.position) > 1 else None
    return replace(reading, value=replace(value, total=math.prod(value.shape), row=row))
