"""Reads /proc, /sys and /etc, of this machine or of a copy. Whatever can't be read is None or empty, never an error."""

import os
import stat
from itertools import islice

from firstfault.core.values import value_type

_MOST_BYTES = 4 << 20
_PIECE = 1 << 16
_MOST_LINKS = 40


@value_type
class Root:
    """A file system's top folder. Paths given to it are absolute, as they would be on the machine itself."""

    folder: str = "/"

    @property
    def live(self) -> bool:
        """Whether this is the machine that we run on."""
        return self.folder == "/"

    def resolve(self, path: str) -> str:
        """The path with its links followed. A copy's links stay inside the copy, absolute ones too."""
        done: list[str] = []
        left = path.split("/")[::-1]
        links = 0
        while left and links <= _MOST_LINKS:
            part = left.pop()
            if part == "..":
                done = done[:-1]
            elif part not in ("", "."):
                target = self.link("/".join(["", *done, part]))
                if target is None:
                    done.append(part)
                else:
                    links += 1
                    done = [] if target.startswith("/") else done
                    left += target.split("/")[::-1]
        return "/" + "/".join(done) if not left else "/dev/null/too-many-links"

    def link(self, path: str) -> str | None:
        """Where a link points, given a path with no other link in it."""
        try:
            return os.readlink(self.folder.rstrip("/") + path)
        except (OSError, ValueError):
            return None

    def locate(self, path: str) -> str:
        """Where the file is on the machine that we run on."""
        return path if self.live else self.folder + self.resolve(path)

    def exists(self, path: str) -> bool:
        return os.path.exists(self.locate(path))

    def names(self, path: str) -> list[str]:
        """A folder's entries, sorted."""
        try:
            return sorted(os.listdir(self.locate(path)))
        except (OSError, ValueError):
            return []

    def data(self, path: str) -> bytes | None:
        """A regular file's bytes: its last few megabytes, if it is larger."""
        try:
            with open(self.locate(path), "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
                status = os.fstat(file.fileno())
                if not stat.S_ISREG(status.st_mode):
                    return None
                if status.st_size > _MOST_BYTES:
                    file.seek(-_MOST_BYTES, os.SEEK_END)
                # In pieces: /proc/sys refuses one large read.
                return b"".join(islice(iter(lambda: file.read(_PIECE), b""), _MOST_BYTES // _PIECE))
        except (OSError, ValueError):
            return None

    def text(self, path: str) -> str | None:
        """A file's text without the space around it. A copy may have passed through Windows on its way here."""
        data = self.data(path)
        if data is None:
            return None
        encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        return "\n".join(data.decode(encoding, "replace").splitlines()).strip().strip("\0")

    def number(self, path: str) -> int | None:
        """A file that holds one decimal or 0x number."""
        try:
            return int(self.text(path) or "", 0)
        except ValueError:
            return None

    def fields(self, path: str, separator: str = ":") -> dict[str, str]:
        """A file of `name: value` lines. The first of each name counts."""
        found: dict[str, str] = {}
        for line in (self.text(path) or "").splitlines():
            name, separated, value = line.partition(separator)
            if separated:
                found.setdefault(name.strip(), value.strip())
        return found
