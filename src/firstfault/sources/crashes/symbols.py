"""Gives a crash's frames their names and lines, while the job's files are at hand."""

import mmap
import os
import re
import time
from contextlib import suppress
from dataclasses import replace

from firstfault.core.frame import Frame
from firstfault.core.grouping import grouped
from firstfault.core.sites import user_frame
from firstfault.host.demangle import demangle
from firstfault.host.elf import Corrupt, Elf
from firstfault.host.symbols import symbolize
from firstfault.sources.crashes.facts import Crash
from firstfault.sources.launches.source_lines import with_source_lines

_SYSTEM = re.compile(r"^(?:/usr)?/lib(?:32|64)?/|/python[\d.]*t?$")


def name_frames(crash: Crash, directory: str, started: float, deadline: float) -> Crash:
    """`directory` and `started` are the process's. After the monotonic `deadline`, addresses are left unnamed."""
    named: dict[Frame, tuple[Frame, ...]] = {}
    for library, own in grouped(crash.native, lambda frame: frame.file).items():
        wanted = {int(frame.function, 16): frame for frame in own}
        if time.monotonic() < deadline:
            found = _frames_in(library, os.path.join(directory, library), sorted(wanted), deadline)
            named |= {wanted[offset]: frames for offset, frames in found.items()}
    native = [each for frame in crash.native for each in named.get(frame, (frame,))]
    frames = [*crash.python, *crash.main_python, *native]
    return with_source_lines(replace(crash, native=tuple(native)), frames, directory, started)


def _frames_in(library: str, path: str, offsets: list[int], deadline: float) -> dict[int, tuple[Frame, ...]]:
    """Lines are looked up only in what may be the user's code: elsewhere that is slow, and hides the library's name."""
    found: dict[int, tuple[Frame, ...]] = {}
    with suppress(OSError, ValueError, Corrupt), open(path, "rb") as file:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            # Only for an offset inside a symbol's extent: in a stripped library, the nearest is another function.
            for offset, function in (elf := Elf(data)).functions_at(offsets).items():
                found[offset] = (Frame(library, None, demangle(function.name)),)
            may_be_own = not _SYSTEM.search(library) and user_frame([Frame(library, None, "")])
            has_lines = may_be_own and elf.named(".debug_line")
        lines = symbolize(path, offsets, timeout=deadline - time.monotonic()) if has_lines else {}
        found.update({offset: frames for offset, frames in lines.items() if frames[0].line})
    return found
