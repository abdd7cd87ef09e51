"""Writes a result to a file, and never over the evidence."""

import os
import stat
import sys
from collections.abc import Sequence
from pathlib import Path

from firstfault.cli.output import write
from firstfault.core.errors import FirstfaultError
from firstfault.core.files import start_of


def check_target(target: str, inputs: Sequence[str], *, mark: str, suffixes: tuple[str, ...]) -> None:
    """Refuse, before any work, a target that can't be written or whose loss would hurt.

    A file is replaced only if it has one of `suffixes` or `mark` near its start: in `--html a.log b.log`, the page's
    name was forgotten, and `a.log` is evidence too.
    """
    if target == "-":
        return
    path = Path(os.path.realpath(target))
    if os.path.isdir(path):
        raise FirstfaultError(f"cannot write {target}: it is a folder; name a file in it")
    if not os.path.isfile(path):
        if not os.path.exists(target) and not os.path.isdir(path.parent):
            raise FirstfaultError(f"cannot write {target}: its folder does not exist")
        return
    if any(_holds(name, path) for name in inputs):
        raise FirstfaultError(f"will not write over {target}: it is one of the inputs; choose another name")
    if path.suffix.lower() not in suffixes and path.stat().st_size and mark.encode() not in start_of(path, 1024):
        raise FirstfaultError(
            f"will not write over {target}: firstfault did not write it; choose a name that ends in {suffixes[0]}"
        )


def save(target: str, text: str) -> None:
    """Write `text` as UTF-8. `-` is standard output."""
    if target == "-":
        write(text, sys.stdout)
        return
    try:
        Path(target).write_bytes(text.encode())
    except OSError as error:
        raise FirstfaultError(f"cannot write {target}: {error.strerror}") from None


def _holds(name: str, path: Path) -> bool:
    try:
        found = os.fstat(0) if name == "-" else os.stat(name)
        if not stat.S_ISDIR(found.st_mode):
            return os.path.samestat(found, path.stat())
    except OSError:
        return False
    return path.is_relative_to(os.path.realpath(name))
