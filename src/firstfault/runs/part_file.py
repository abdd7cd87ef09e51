"""The files in which sources keep their evidence: compressed JSON with a version, in the run's folder.

A file is `KIND.ffpart` or `KIND-ANYTHING.ffpart`. Its content is any value that `core.typed` takes. A dataclass with a
field `source` gets the file's path there. Its `__post_init__` may raise ValueError for what types can't rule out.
"""

from __future__ import annotations

import dataclasses
import logging
import os
import zlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar

from firstfault.core.typed import convert, from_json, to_json

if TYPE_CHECKING:
    from firstfault.runs.folder import Folder

SUFFIX = ".ffpart"
LIMIT = 64 << 20
_GZIP = 31
T = TypeVar("T")
_logger = logging.getLogger(__name__)


class Unreadable(Exception):
    """The message says why, as a clause."""


class _Envelope(TypedDict):
    version: int
    content: Any


def encode(version: int, content: object) -> bytes:
    """The file's bytes, which `zcat` can show."""
    packer = zlib.compressobj(1, wbits=_GZIP)
    return packer.compress(to_json(_Envelope(version=version, content=content))) + packer.flush()


def save(folder: Folder, name: str, version: int, content: object) -> None:
    """Replace the file in one step."""
    folder.write(folder.file(name + SUFFIX), encode(version, content))


def remove(folder: Folder, name: str) -> None:
    folder.remove(folder.file(name + SUFFIX))


def load(folders: Iterable[str], kind: str, version: int, shape: type[T], gaps: list[tuple[str, str]]) -> list[T]:
    """The content of each file of one kind, up to that version. Those that can't be read go to `gaps`."""
    contents = []
    for path in (path for folder in folders for path in find(folder, kind)):
        try:
            contents.append(read(path, version, shape))
        except Unreadable as error:
            _logger.debug("%s is unreadable", path, exc_info=True)
            gaps.append((f"{os.path.basename(path)} is left out: {error}.", path))
    return contents


def find(folder: str, kind: str) -> list[str]:
    """A folder's files of one kind."""
    try:
        names = sorted(os.listdir(folder))
    except OSError:
        return []
    stems = (name.removesuffix(SUFFIX) for name in names if name.endswith(SUFFIX))
    return [os.path.join(folder, stem + SUFFIX) for stem in stems if stem.partition("-")[0] == kind]


def read(path: str, newest_version: int, shape: type[T]) -> T:
    """Raises `Unreadable`."""
    unpacker = zlib.decompressobj(_GZIP)
    try:
        with open(path, "rb") as file:
            saved = from_json(_Envelope, unpacker.decompress(file.read(LIMIT), LIMIT))
    except OSError as error:
        raise Unreadable(f"it can't be opened ({error.strerror})") from error
    except (zlib.error, ValueError) as error:
        raise Unreadable("it is cut short or corrupt") from error
    if not unpacker.eof:
        raise Unreadable("it is cut short or corrupt")
    if saved["version"] > newest_version:
        raise Unreadable(f"it has format {saved['version']}, which needs a newer firstfault")
    try:
        content = convert(shape, saved["content"])
    except ValueError as error:
        raise Unreadable("its content has the wrong shape") from error
    if dataclasses.is_dataclass(content) and hasattr(content, "source"):
        return dataclasses.replace(content, source=path)  # type: ignore[type-var]
    return content
