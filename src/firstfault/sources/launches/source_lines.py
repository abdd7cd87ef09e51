"""Saves what a recording refers to on this machine, so that it opens on another: source lines and symbols."""

import os
import re
import time
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import TypeVar

from firstfault.core.files import read_lines
from firstfault.core.frame import Frame, with_frames
from firstfault.core.grouping import grouped
from firstfault.host.processes import Process
from firstfault.host.symbols import symbolize

_T = TypeVar("_T")
_FILE_LIMIT = 4 << 20
_FILES = 200
_LINE_LIMIT = 300
_SYMBOL_SECONDS = 8
_UNNAMED = re.compile(r"0x[0-9a-f]+")
_NOT_WORTH_NAMING = re.compile(r"/lib(?:cu|nv|nccl|torch_cuda|c\.so|python)[^/]*$")


def source_lines(frames: Iterable[Frame], directory: str, started: float) -> dict[str, dict[str, str]]:
    """The text of each frame's line. A file that changed after the process started may no longer be what ran."""
    found = {}
    for file, own in list(grouped((each for each in frames if each.line), lambda each: each.file).items())[:_FILES]:
        lines = read_lines(os.path.join(directory, file), _FILE_LIMIT, started)
        numbers = {each.line for each in own if each.line and 0 < each.line <= len(lines)}
        found[file] = {str(number): lines[number - 1].strip()[:_LINE_LIMIT] for number in numbers}
    return {file: lines for file, lines in found.items() if lines}


def with_source_lines(item: _T, frames: Collection[Frame], directory: str, started: float) -> _T:
    """Any facts, with the text of these of their frames."""
    texts = source_lines(frames, directory, started)
    known = {frame: replace(frame, source=texts.get(frame.file, {}).get(str(frame.line))) for frame in frames}
    return with_frames(item, lambda frame: known.get(frame, frame))


def native_symbols(frames: Iterable[Frame]) -> dict[str, dict[str, list[tuple[str, int | None, str]]]]:
    """By library and offset, the functions and lines of the frames that are still only addresses."""
    wanted: dict[str, set[int]] = {}
    for frame in frames:
        if frame.line is None and _UNNAMED.fullmatch(frame.function) and not _NOT_WORTH_NAMING.search(frame.file):
            wanted.setdefault(frame.file, set()).add(int(frame.function, 16))
    deadline = time.monotonic() + _SYMBOL_SECONDS
    return {
        library: {
            str(offset): [(frame.file, frame.line, frame.function) for frame in named]
            for offset, named in symbolize(library, sorted(offsets), timeout=deadline - time.monotonic()).items()
        }
        for library, offsets in wanted.items()
        if time.monotonic() < deadline
    }


def host_ranges(process: Process, addresses: Iterable[int]) -> list[tuple[int, int]]:
    """The process's ordinary memory, where any of the addresses fall in it."""
    addresses = set(addresses)
    ordinary = (each for each in process.mappings() if each.permissions[0] == "r" and "/dev/nvidia" not in each.path)
    return [
        (each.start, each.end) for each in ordinary if any(each.start <= address < each.end for address in addresses)
    ]
