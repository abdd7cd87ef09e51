"""Decodes stacks."""

import contextlib
import re

from firstfault.recording import layout
from firstfault.recording.arenas import Arena, Missing
from firstfault.recording.facts import Stack
from firstfault.recording.line_tables import line_of
from firstfault.recording.watcher_notes import Notes

_ENCODINGS = {1: "latin-1", 2: "utf-16-le", 4: "utf-32-le"}
_DEPTH_LIMIT = 128
_STUB = re.compile(r"__device_stub_|^_*cudaLaunch|^_*cudaMem(?:cpy|set)|^cudaGraphLaunch")


class Stacks:
    """The stacks in one arena."""

    def __init__(self, arena: Arena, python: int, notes: Notes) -> None:
        self._arena, self._python, self._notes = arena, python, notes
        self._stacks: dict[int, Stack] = {}
        self._frames: dict[tuple[int, int], Stack] = {}

    def at(self, offset: int) -> Stack:
        """The stack there. One with a frame missing is given as none: the next frame out might pass for the site."""
        if offset not in self._stacks:
            self._stacks[offset] = ()
            with contextlib.suppress(Missing):
                places = self._arena.entry(offset, layout.STACK_ENTRY).read_many(layout.FRAME)[:_DEPTH_LIMIT]
                self._stacks[offset] = tuple(frame for place in places for frame in self._expand(*place))
        return self._stacks[offset]

    def library(self, place: int) -> str:
        """Its path. Raises `Missing`."""
        return self._arena.entry(place, layout.LIBRARY_ENTRY).rest().decode(errors="replace") or self._notes.executable

    def _expand(self, place: int, offset: int) -> Stack:
        if (place, offset) not in self._frames:
            is_code = self._arena.type_at(place) == layout.CODE_ENTRY
            self._frames[place, offset] = (self._python_frame if is_code else self._native_frames)(place, offset)
        return self._frames[place, offset]

    def _python_frame(self, place: int, offset: int) -> Stack:
        code = self._arena.entry(place, layout.CODE_ENTRY)
        first_line, file_size, name_size, file_width, name_width = code.read(layout.CODE)
        file, name = _text(code.take(file_size), file_width), _text(code.take(name_size), name_width)
        if file == name == "__init__":  # From 3.13, a warmed-up constructor call has a frame that Python never shows.
            return ()
        return self._notes.frames([(file, line_of(code.rest(), first_line, offset, self._python), name)])

    def _native_frames(self, place: int, offset: int) -> Stack:
        library = self.library(place)
        return self._notes.frames(self._notes.symbols.get(library, {}).get(offset) or [(library, None, hex(offset))])


def without_launch_stubs(stack: Stack, kernel: str) -> Stack:
    """Drops the runtime's frames, and the host function that nvcc writes for a kernel: it has the kernel's own line."""
    last = max((index for index, frame in enumerate(stack) if _STUB.search(frame.function)), default=None)
    if last is None:
        return stack
    rest = stack[last + 1 :]
    return rest[1:] if rest and own_name(rest[0].function) == own_name(kernel) else rest


def own_name(function: str) -> str:
    """Without its result, namespaces, template arguments and parameters."""
    return re.split(r"[<(]", function.replace("(anonymous namespace)", ""))[0].split(" ")[-1].split("::")[-1]


def _text(data: bytes, width: int) -> str:
    return data.decode(_ENCODINGS.get(width, "latin-1"), "replace")
