"""Where a run's evidence goes. It can hold the user's data, so it is private to them."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import stat
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from firstfault.runs import BESIDE, PAGE, REPORT
from firstfault.runs.private_files import node_name, replacing
from firstfault.runs.sharing import everything_in, share

DEFAULT_PARENT = "firstfault-runs"
LINKS = ".lib"
"""A folder of links to the recorder, while the job runs, if they could go nowhere else."""
_OUR_REPORT = re.compile(
    rb'\A\{\s*"schema": \d+,\s*"outcome": "(?:failed|healthy|unknown)",.*"findings": \['
    rb'|\A<!doctype html>.*<meta name="generator" content="firstfault',
    re.DOTALL | re.IGNORECASE,
)
_EVIDENCE = r"run\.json|std(?:out|err)\.log|(?:error|driver)-\d+\.log|core\.cuda\..*|.*\.ff\w+"
_MARKERS = r"\.(?:gitignore|clock|looked|ended|told|ask-[a-z]+)"
_OUR_FILE = re.compile(rf"{_EVIDENCE}|{_MARKERS}|\.(?:{_EVIDENCE}|{_MARKERS}|report\.\w+)\..*\d")
"""The last are drafts that a kill left behind."""
_SAME_CLOCK = 1.5


def is_evidence(name: str) -> bool:
    """Whether a file of this name, in a watcher's own folder, is one that we wrote."""
    return bool(_OUR_FILE.fullmatch(name))


def report_path(top: Path, name: str) -> Path:
    """Where `REPORT` or `PAGE` is, or goes: under a longer name if a file that we didn't write has that one."""
    while not _is_free_or_ours(top / name):
        name = BESIDE + name
    return top / name


def _is_free_or_ours(path: Path) -> bool:
    try:
        if not stat.S_ISREG(path.lstat().st_mode):
            return False
    except OSError:
        return True
    try:
        with path.open("rb") as file:
            return bool(_OUR_REPORT.match(file.read(4096)))
    except OSError as error:
        return isinstance(error, FileNotFoundError)


@dataclass
class Folder:
    """`top` holds the report. `own` is this watcher's part of it, which no other run or node writes to."""

    top: Path | None
    own: Path | None
    chosen: bool
    """Whether the user named it."""
    problem: str | None = None
    _lost: bool = False
    _given: set[str] = field(default_factory=set)

    @classmethod
    def create(cls, wanted: str | None) -> Folder:
        """Never fails: it falls back on a temporary folder, then on none, and `problem` says so."""
        stamp = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{node_name()}-{os.getpid()}"
        try:
            top = Path(wanted or os.path.join(DEFAULT_PARENT, stamp)).absolute()
            new = [path for path in (top, *top.parents) if not os.path.lexists(path)]
            own = _make(top, stamp if wanted else None)
            share([*new, own])
            return cls(top, own, bool(wanted))
        except OSError as error:
            reason = f"{wanted or DEFAULT_PARENT} can't be written ({error.strerror})"
        try:
            top = Path(tempfile.mkdtemp(prefix="firstfault-"))
        except OSError:
            return cls(None, None, False, f"Nothing is saved: {reason}.")
        return cls(top, top, False, f"{reason}, so any evidence goes to {top}." if wanted else None)

    def write(self, path: Path | None, data: bytes) -> bool:
        """Replace a file whole or not at all, so that being killed leaves the last good copy."""
        if path is None:
            return False
        try:
            with replacing(path) as file:
                file.write(data)
        except OSError as error:
            self._lost |= isinstance(error, FileNotFoundError)
            self.problem = self.problem or f"The evidence in {self.top} is incomplete: {error.strerror}."
            return False
        if self.own and path.suffix == ".json":  # At each heartbeat, with each report, and at the end.
            share(everything_in(self.own))
        return True

    def remove(self, path: Path | None) -> None:
        if path:
            with contextlib.suppress(OSError):
                path.unlink()

    def restore(self) -> bool:
        """Make the folder again if the job has removed it, and say so. Not while the job may be about to do that."""
        if self.top is None or self.own is None or (self.own.is_dir() and not self._lost):
            return False
        self._lost = False
        with contextlib.suppress(OSError):
            if self.chosen:
                self.top.mkdir(parents=True, exist_ok=True)
            self.own.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.problem = None
        return True

    def clock_offset(self) -> float:
        """How far the clock that stamps the folder's files is ahead of this machine's, where that matters."""
        before, path = time.time(), self.file(".clock")
        with contextlib.suppress(OSError):
            if path and self.chosen and self.write(path, b"."):
                stamped = path.stat().st_mtime
                path.unlink()
                return 0.0 if before - _SAME_CLOCK < stamped < time.time() + _SAME_CLOCK else round(stamped - before, 3)
        return 0.0

    def file(self, name: str) -> Path | None:
        """A file of this watcher's."""
        self._given.add(name)
        return self.own / name if self.own else None

    def report_file(self, name: str = REPORT) -> Path | None:
        """The way to name a file in `top`, which may be the job's own folder. Ask anew for each use."""
        return report_path(self.top, name) if self.top else None

    def discard(self) -> None:
        """Remove a folder that the user did not ask for. It stays if someone has put a file of their own in it."""
        if self.top and not self.chosen:
            with contextlib.suppress(OSError):
                ours = [path for path in self.top.iterdir() if path.name in self._given or is_evidence(path.name)]
                for path in (*ours, report_path(self.top, REPORT), report_path(self.top, PAGE)):
                    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)
                self.top.rmdir()
            self.problem = None if self._lost else self.problem  # The job removed it, and nothing is missed.
            if self.top.parent.name == DEFAULT_PARENT:
                with contextlib.suppress(OSError):
                    self.top.parent.rmdir()


def _make(top: Path, stamp: str | None) -> Path:
    if stamp is None:
        try:
            top.mkdir(mode=0o700, parents=True)
        except FileNotFoundError:  # Another run has just removed the empty parent.
            top.mkdir(mode=0o700, parents=True)
        try:
            (top / ".gitignore").write_text("*\n")  # The job may record whether its checkout is clean.
        except OSError:
            Folder(top, top, chosen=False).discard()
            raise
        return top
    top.mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(prefix=f"{stamp}-", dir=top))
