"""Turns a GPU address into functions and lines, from the kernels' images in a dump."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from firstfault.core.files import read_lines
from firstfault.core.frame import Frame
from firstfault.host.demangle import demangle
from firstfault.host.elf import Corrupt, Elf, Function
from firstfault.sources.cores.lines import Line, SourceFile, lines_at

NO_FILE = "<GPU code>"

_CODE, _EXECUTABLE = 1, 4
_SOURCE_LIMIT = 4 << 20
_SOURCES = (".cu", ".cuh", ".h", ".hpp", ".cpp", ".cc", ".inl", ".py")


class Code:
    """The images that a process had loaded, relocated to their places on the GPU."""

    def __init__(self, images: Iterable[Elf]) -> None:
        self._spans = [
            (section.address, section.address + section.size, image)
            for image in images
            for _, section in image.sections([_CODE])
            if section.flags & _EXECUTABLE and section.address
        ]
        self._find = cache(self._search)

    def function_at(self, address: int) -> Function | None:
        """By its symbol."""
        found = self._find(address)
        return found[1] if found else None

    def kernel_at(self, address: int) -> str | None:
        """The compiler names its private copy of a device function `$kernel$function`."""
        function = self.function_at(address)
        return demangle(function.name.lstrip("$").partition("$")[0]) if function else None

    def frames_at(self, address: int) -> list[Frame]:
        """Innermost first, with those that were inlined."""
        if not (found := self._find(address)):
            return []
        image, function = found
        name = demangle(function.name.rpartition("$")[2])
        with suppress(Corrupt):
            table = image.named(".debug_line")
            if table and (lines := lines_at(image.read(table.offset, table.size), address)):
                return [_frame(line, _inlined_name(image, line) or name) for line in lines]
        return [Frame(NO_FILE, None, f"{name} + {address - function.start:#x}")]

    def _search(self, address: int) -> tuple[Elf, Function] | None:
        image = next((image for start, end, image in self._spans if start <= address < end), None)
        with suppress(Corrupt):
            if image and (function := image.functions_at([address]).get(address)):
                return image, function
        return None


def _inlined_name(image: Elf, line: Line) -> str | None:
    if line.function_at is None:
        return None
    with suppress(Corrupt):
        if names := image.named(".debug_str"):
            return demangle(image.string(names, line.function_at)).rpartition("::")[2]
    return "an inlined function"


def _frame(line: Line, function: str) -> Frame:
    return Frame(line.file.path, line.number, function, _text(line.file, line.number))


def _text(file: SourceFile, number: int) -> str | None:
    """Only from the very file that was compiled: one with the size and the time that the compiler noted."""
    with suppress(OSError, ValueError, IndexError):
        status = os.stat(file.path)
        is_same = (int(status.st_mtime), status.st_size) == (file.modified, file.size)
        if is_same and file.path.endswith(_SOURCES):
            return read_lines(file.path, _SOURCE_LIMIT)[number - 1].strip()[:300]
    return None
