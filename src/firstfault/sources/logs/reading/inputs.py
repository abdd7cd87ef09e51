"""From paths to streams of UTF-8 text: folders, standard input, compression, encodings and notebooks."""

import codecs
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import chain
from typing import NamedTuple

from firstfault.core.errors import FirstfaultError
from firstfault.core.files import Damaged, Unpacked, encoding_of, open_unpacked, walk
from firstfault.sources.logs.reading.blocks import count_lines
from firstfault.sources.logs.reading.notebooks import is_notebook, notebook_output

CHUNK_BYTES = 1 << 18
MAX_FILES = 100_000
UNPACKED_BYTES = 256 << 20
UNPACKED_LINES = 2_000_000
UNPACKED_RATIO = 200

_OWN_FILES = ("report.json", "firstfault-report.json", "run.json")
_NOT_LOGS = (".ffrec", ".py", ".pyc", ".sh", ".c", ".cc", ".cpp", ".cu", ".h", ".html")
_CONTROLS = bytes(set(range(1, 32)) - set(b"\a\b\t\n\f\r\x1b"))
_LOG_NAME = re.compile(r"\.(log|out|err|txt)(\.|$)|^std(out|err)$")


class Source(NamedTuple):
    """One log to read. A file that was only `found` in a folder may well be something else."""

    path: str
    found: bool = False

    @property
    def name(self) -> str:
        return "<stdin>" if self.path == "-" else os.fsencode(self.path).decode(errors="replace")

    @property
    def is_expected(self) -> bool:
        """Whether it is a gap in the evidence if this can't be read as a log."""
        return not self.found or bool(_LOG_NAME.search(os.path.basename(self.path)))


class NotALog(Exception):
    """The file holds no text."""


class EmptyLog(NotALog):
    """The file holds nothing."""


def find_sources(paths: Sequence[str]) -> list[Source]:
    """The files that `paths` name, each once. Raises `FirstfaultError` for a path that does not exist."""
    sources: dict[str, Source] = {}
    for path in paths:
        if path != "-" and not os.path.lexists(path):
            raise FirstfaultError(f"{path}: no such file or folder")
        for source in _walk(path) if path != "-" and os.path.isdir(path) else [Source(path)]:
            sources.setdefault(os.path.realpath(source.path), source)
            if len(sources) > MAX_FILES:
                raise FirstfaultError(f"{path}: more than {MAX_FILES:,} files; name the job's own folder")
    return list(sources.values())


def _walk(folder: str) -> Iterator[Source]:
    for _, paths in walk(folder):
        for path in sorted(paths, key=len):
            if os.path.basename(path) not in _OWN_FILES and not path.endswith(_NOT_LOGS):
                yield Source(path, found=True)


def read_text(source: Source) -> Iterator[bytes]:
    """The log as chunks of UTF-8, or of bytes close to it. Raises `NotALog` at once, or `Damaged` on the way."""
    try:
        with _open(source.path) as content:
            plain = iter(partial(content.file.read, CHUNK_BYTES), b"")
            yield from _decoded(plain if content.is_plain else _unpacked_chunks(content))
    except OSError as error:
        raise Damaged(f"cannot be read: {error.strerror or error}") from error


def _open(path: str) -> AbstractContextManager[Unpacked]:
    if path != "-":
        return open_unpacked(path)
    if sys.stdin is None:
        raise EmptyLog("standard input is closed")
    return nullcontext(Unpacked(sys.stdin.buffer))


def _unpacked_chunks(content: Unpacked) -> Iterator[bytes]:
    size = lines = 0
    for chunk in content.chunks(CHUNK_BYTES):
        yield chunk
        size, lines = size + len(chunk), lines + count_lines(chunk)
        is_large = size > UNPACKED_BYTES or lines > UNPACKED_LINES
        if is_large and content.file.seekable() and size > UNPACKED_RATIO * content.file.tell():
            raise Damaged(
                f"cut at {UNPACKED_BYTES >> 20} MiB or {UNPACKED_LINES:,} lines, the limit for a file that "
                f"unpacks to over {UNPACKED_RATIO} times its size; unpack it first to have all of it read"
            )


def _decoded(chunks: Iterator[bytes]) -> Iterator[bytes]:
    head = next(chunks, b"")
    # Only these encodings need decoding, and they show by a mark or by NULs. Detection adds half to a short run.
    may_be_wide = b"\0" in head or not head[:1].isascii()
    if may_be_wide and (encoding := encoding_of(head)).startswith(("utf-16", "utf-32", "utf-8-sig")):
        chunks = (
            text.encode(errors="replace") for text in codecs.iterdecode(chain([head], chunks), encoding, "replace")
        )
        head = next(chunks, b"")
    if not head.strip() and not (head := head + next(chunks, b"")).strip() and len(head) < CHUNK_BYTES // 4:
        raise EmptyLog("the file is empty")
    if _is_binary(head):
        raise NotALog("a binary file, not a log")
    whole: Iterator[bytes] = chain([head], chunks)
    if b"\n" not in head and b"%|" not in head:  # Without a progress bar, a bare carriage return ends a line.
        whole = (chunk if b"\n" in chunk else chunk.replace(b"\r", b"\n") for chunk in whole)
    yield from notebook_output(whole) if is_notebook(head) else whole


def _is_binary(head: bytes) -> bool:
    """NULs alone do not decide it: a log that was rotated or written from several nodes has holes."""
    sample = head.replace(b"\0", b"")[:16384]
    controls = len(sample) - len(sample.translate(None, _CONTROLS))
    return not sample or controls > max(0.02 * len(sample), 0 if b"\0" in head else 2)
