"""`FIRSTFAULT_GROUP_READ=1` lets the group read a run's folder. Everything is made private, and opened up from here."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def share(paths: Iterable[Path]) -> None:
    """Links stay as they are, and so does what they lead to."""
    if os.environ.get("FIRSTFAULT_GROUP_READ") != "1":
        return
    for path in paths:
        with suppress(OSError):  # It has just gone, or the file system has no permissions.
            mode = path.lstat().st_mode
            wanted = stat.S_IRGRP | (stat.S_IXGRP if stat.S_ISDIR(mode) else 0)
            if not stat.S_ISLNK(mode) and mode & wanted != wanted:
                path.chmod(stat.S_IMODE(mode) | wanted)


def everything_in(folder: Path) -> Iterable[Path]:
    """For the files that the job's processes, the driver and the sources write for themselves."""
    for parent, _, names in os.walk(folder):
        yield from (Path(parent, name) for name in ("", *names))
