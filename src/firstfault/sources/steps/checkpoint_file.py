"""Finds a checkpoint again: jobs write one under a temporary name and rename it, and delete it in rotation."""

import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from firstfault.sources.steps.facts import Checkpoint

_SECONDS = 1.0


class Finder:
    """Looks on a thread of its own, as the checkpoint's mount may be the dead one that stalls the job."""

    def __init__(self) -> None:
        self._thread: threading.Thread | None = None

    def find(self, *written: Checkpoint) -> Checkpoint:
        """The first that still exists, or else the first: as it was written, if the file system does not answer."""
        found = [written[0]]
        if not (self._thread and self._thread.is_alive()):
            self._thread = threading.Thread(target=lambda: found.append(_first_left(written)), daemon=True)
            with suppress(RuntimeError):  # The job has taken all the threads that its user may have.
                self._thread.start()
                self._thread.join(_SECONDS)
        return found[-1]


def _first_left(written: Sequence[Checkpoint]) -> Checkpoint:
    return next(filter(None, map(_as_it_is, written)), replace(written[0], is_gone=True))


def _as_it_is(written: Checkpoint) -> Checkpoint | None:
    """The file, or a folder above it, may have another name in the same folder."""
    path = Path(written.path)
    renamed = next((each for each in reversed((path, *path.parents)) if not os.path.lexists(each)), None)
    if renamed is None or written.inode is None:
        return written
    with suppress(OSError):
        for sibling in renamed.parent.iterdir():
            with suppress(OSError):
                status = os.lstat(candidate := sibling / path.relative_to(renamed))
                if status.st_ino == written.inode and written.size in (None, status.st_size):
                    return replace(written, path=str(candidate))
    return None
