"""Users' files: finding them, unpacking them, and turning their bytes into text."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path
from typing import Any, BinaryIO

from firstfault.core.errors import FirstfaultError
from firstfault.core.wording import reason

COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zstd")

_CLOCK_SLACK = 1.0
_ENCODINGS = (
    "ascii",
    "utf-8",
    "utf-8-sig",
    "cp1252",
    *(f"utf-{n}{end}" for n in (16, 32) for end in ("", "-le", "-be")),
)


class Damaged(Exception):
    """The rest of the file cannot be read. What came before it stands."""


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Turns the system's refusal into one line for the user."""
    try:
        yield
    except OSError as error:
        raise FirstfaultError(f"cannot read {error.filename or path}: {reason(error)}") from None


def read_lines(path: str, limit: int, started: float = math.inf) -> list[str]:
    """Of source code: none if it can't be read, is over `limit` bytes, or is newer than `started`."""
    try:
        status = os.stat(path)
        if not os.path.isfile(path) or status.st_size > limit or status.st_mtime > started + _CLOCK_SLACK:
            return []
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return list(file)
    except (OSError, ValueError):
        return []


def start_of(path: str | Path, size: int = 1 << 16) -> bytes:
    """A file's first bytes; none if it can't be read."""
    try:
        with open(path, "rb") as file:
            return file.read(size)
    except OSError:
        return b""


def walk(top: str) -> Iterator[tuple[str, list[str]]]:
    """Each folder once, through links too, with the paths of its files that are not hidden.

    A folder that can't be listed and a link that leads nowhere count as files, so that their reader tells of them.
    """
    seen = {str(parent) for parent in Path(top).resolve().parents}
    failures: list[OSError] = []
    for folder, subfolders, names in os.walk(top, onerror=failures.append, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        paths = (os.path.join(folder, name) for name in sorted(names) if not name.startswith("."))
        yield folder, [path for path in paths if os.path.isfile(path) or not os.path.exists(path)]
    yield from ((os.path.dirname(error.filename), [error.filename]) for error in failures)


class Unpacked:
    """An open file's content, through gzip, bzip2, xz or zstd if it starts as one of them does."""

    def __init__(self, file: BinaryIO, name: str = "") -> None:
        self.file = file
        self._format = "zst" if name.endswith(".zst") else None  # What pzstd writes starts with another frame.
        self._stream = self._open()
        self.is_plain = self._stream is file

    def chunks(self, size: int) -> Iterator[bytes]:
        """Raises `Damaged` where the compressed data is bad, and `OSError` where the system fails."""
        done = 0
        try:
            while chunk := self._stream.read1(size):
                done += len(chunk)
                yield chunk
        except Exception as error:  # Each codec, and each library that xopen may pick for it, has its own class.
            if getattr(error, "errno", None):
                raise
            if rest := self._up_to_the_damage(done, type(error)):
                yield rest
            raise Damaged(f"the compressed data is cut short or corrupt ({error})") from error

    def _open(self) -> Any:
        # xopen imports every codec, which adds 6% to a short run. Only bzip2 starts as text does.
        start = self.file.peek(4)[:4] if isinstance(self.file, BufferedReader) and not self._format else b""
        if start and start.isascii() and not start.startswith(b"BZh"):
            return self.file
        from xopen import xopen

        return xopen(self.file, "rb", threads=0, format=self._format)

    def _up_to_the_damage(self, start: int, failure: type[Exception]) -> bytes:
        """A read that fails drops all that it had unpacked, and a log's last lines matter most."""
        rest = bytearray()
        with suppress(failure, OSError):
            self.file.seek(0)
            (stream := self._open()).seek(start)
            while byte := stream.read1(1):
                rest += byte
        return bytes(rest)


@contextmanager
def open_unpacked(path: str) -> Iterator[Unpacked]:
    # xopen trusts a name over the content, and browsers unpack a download without renaming it.
    with open(path, "rb") as named, open(named.fileno(), "rb", closefd=False) as nameless:
        yield Unpacked(nameless, path)


def encoding_of(start: bytes) -> str:
    """The codec for a file that starts so."""
    import chardet

    name = chardet.detect(start, max_bytes=1 << 14, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
    return "utf-8" if name is None or name == "ascii" else name  # Such a start says nothing of the rest.
