"""Runs under compute-sanitizer's memcheck, and what it printed."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from firstfault.core.errors import FirstfaultError
from firstfault.core.frame import Frame
from firstfault.core.replays import Access

_PADDING = 1 << 16
"""After each tensor, so that an overrun doesn't land in the next."""
_WHAT = re.compile(r"^=+ (Invalid \S+ .*|Misaligned .*|Out-of-range .*|Illegal instruction|Stack overflow)$", re.M)
_SITE = re.compile(r"^=+ +at (?:0x\w+ in )?(.+?)(?:\+0x\w+)?(?: in (\S.*):(\d+))?$", re.M)
_THREAD = re.compile(r"by thread \((\d+),(\d+),(\d+)\) in block \((\d+),(\d+),(\d+)\)")
_ADDRESS = re.compile(r"(?:Address|Access (?:to|at)) (0x\w+) is (.+)")
_NEAREST = re.compile(r"is (?:[\d,.]+ bytes (?:after|before)|inside) the nearest allocation at (0x\w+)")


def command(log: Path) -> list[str]:
    """What goes before the runner's command."""
    homes = (os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda")
    folders = [os.environ.get("PATH", ""), *(os.path.join(home, "bin") for home in homes if home)]
    if not (tool := shutil.which("compute-sanitizer", path=os.pathsep.join(folders))):
        raise FirstfaultError("--sanitize needs compute-sanitizer, from the CUDA toolkit, on PATH or under CUDA_HOME")
    options = f"--padding {_PADDING} --print-limit 1 --report-api-errors no --show-backtrace device"
    return [tool, *options.split(), "--log-file", str(log).replace("%", "%%")]


def first_access(text: str, moved: Sequence[tuple[int, int, int]]) -> Access | None:
    """`moved` has each tensor's address in the job, its size, and its address under the sanitizer."""
    if not (what := _WHAT.search(text)):
        return None
    text = re.split(r"^=+ *$", text[what.end() :], maxsplit=1, flags=re.M)[0]
    site, thread, access = _SITE.search(text), _THREAD.search(text), _ADDRESS.search(text)
    address, place = (int(access[1], 16), access[2]) if access else (None, None)
    nearest = _NEAREST.search(text)
    for start, size, now in moved:
        if address is not None and nearest and int(nearest[1], 16) == now and abs(address - now) < size + _PADDING:
            address, place = address - now + start, f"{place}: {_relative(address - now, size)} at {start:#x}"
            break
    numbers = tuple(map(int, thread.groups())) if thread else ()
    return Access(
        what[1],
        Frame(site[2] or "", int(site[3]) if site[3] else None, site[1]) if site else None,
        numbers[:3],
        numbers[3:],
        None if address is None else hex(address),
        place,
    )


def _relative(offset: int, size: int) -> str:
    where = f"{-offset:,} bytes before" if offset < 0 else f"byte {offset:,} of"
    return f"{where} a tensor of {size:,} bytes"
