"""How watchers that share a folder, and `status`, speak to each other: through small hidden files in it."""

import contextlib
import os
import time
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

from firstfault.core.files import start_of
from firstfault.runs.folder import Folder
from firstfault.runs.private_files import private

STATUS, FAILURE, HANG = "status", "failure", "hang"
LOOKED, ENDED = ".looked", ".ended"
"""In a watcher's own folder: touched after each look at its processes, and once its job has ended."""
_POLL_SECONDS = 0.1
_STATS_PER_SECOND = 200


class Requests:
    """A request asks every watcher, or those of one job, to look at its processes."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._seen: dict[str, bytes] = {}

    def is_asked(self, reason: str, job: str | None = None) -> bool:
        """Whether there is a new request. One from before the first call does not count."""
        path = self._path(reason, job)
        if path is None:
            return False
        token = start_of(path)
        if path.name not in self._seen and not token:
            with contextlib.suppress(OSError):  # NFS remembers for a minute that a file was missing.
                os.close(private(path, os.O_CREAT | os.O_WRONLY))
        before, self._seen[path.name] = self._seen.get(path.name, token), token
        return bool(token) and token != before

    def ask(self, reason: str, job: str | None = None) -> bool:
        """Post a request. False when the folder can't be written."""
        path, token = self._path(reason, job), os.urandom(8).hex().encode()
        if path:
            self._seen[path.name] = token
        return self._folder.write(path, token)

    def asked_at(self, reason: str, job: str | None = None) -> float:
        """By the file system's clock, which all nodes share."""
        path = self._path(reason, job)
        return changed_at(path) if path and start_of(path) else 0.0

    def mark(self, name: str) -> None:
        """Set `LOOKED` or `ENDED`."""
        self._folder.write(self._folder.file(name), b".")

    def _path(self, reason: str, job: str | None) -> Path | None:
        suffix = f"-{zlib.crc32(job.encode(errors='replace')):08x}" if job else ""
        return self._folder.top / f".ask-{reason}{suffix}" if self._folder.top else None


def await_answers(folders: Sequence[str], since: float, seconds: float) -> list[str]:
    """Wait until each watcher has looked or ended. Returns those that did neither."""
    silent = list(folders)

    def all_answered() -> bool:
        running = (each for each in silent if not os.path.exists(os.path.join(each, ENDED)))
        silent[:] = [each for each in running if changed_at(Path(each, LOOKED)) < since]
        time.sleep(len(silent) / _STATS_PER_SECOND)
        return not silent

    wait_until(all_answered, seconds)
    return silent


def wait_until(condition: Callable[[], object], seconds: float) -> None:
    """Poll: no notice of a change crosses nodes."""
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)


def claim(path: Path) -> bool:
    """True for just one of all who try. Where the folder can't be written, each speaks for itself."""
    try:
        os.close(private(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY))
    except OSError as error:
        return not isinstance(error, FileExistsError)
    return True


def changed_at(path: Path) -> float:
    """By the file system's clock; negative for a missing file."""
    try:
        with open(path, "rb") as file:  # Opening, unlike `stat`, makes NFS ask the server.
            return os.fstat(file.fileno()).st_mtime
    except OSError:
        return -1.0
