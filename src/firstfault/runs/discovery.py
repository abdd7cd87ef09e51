"""Sorts the paths given to `explain` into runs, loose recordings and logs."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from firstfault.core.files import COMPRESSED, start_of, walk
from firstfault.core.run import Run
from firstfault.core.values import value_type
from firstfault.recording import MAGIC, SUFFIX
from firstfault.runs import REPORT_NAMES, part_file, run_file

_RUN_FILE_LIMIT = 1 << 20


@value_type
class RunFolder:
    """What one watcher wrote. `run` is None where its `run.json` is damaged or gone."""

    path: str
    run: Run | None
    recordings: tuple[str, ...]
    logs: tuple[str, ...]
    claimed: tuple[str, ...] = ()


@dataclass
class Found:
    """The paths, by what reads them."""

    folders: list[RunFolder] = field(default_factory=list)
    recordings: list[str] = field(default_factory=list)
    logs: list[str] = field(default_factory=list)
    claimed: list[str] = field(default_factory=list)


def find_recordings(paths: Sequence[str], is_claimed: Callable[[str], bool]) -> Found:
    """A path that holds no recording is left whole for the log reader, which also names any trouble with it."""
    found = Found()
    for path in dict.fromkeys(paths):
        if os.path.isdir(path):
            _search(path, found, is_claimed)
        elif os.path.isfile(path) and is_claimed(path):
            found.claimed.append(path)
        elif os.path.isfile(path) and (path.endswith(SUFFIX) or start_of(path, len(MAGIC)) == MAGIC):
            found.recordings.append(path)
        else:
            found.logs.append(path)
    return found


def watchers_in(top: str) -> list[RunFolder]:
    """The folders that watchers write to: `top` itself, or those right below it. Nothing else is opened."""
    folders = []
    for path in (top, *(entry.path for entry in _entries(top) if entry.is_dir())):
        if run_file.is_ours(start_of(os.path.join(path, run_file.NAME), 64)):
            files = [each.path for each in _entries(path) if each.is_file() and each.name not in REPORT_NAMES]
            wanted = [file for file in files if file.endswith((SUFFIX, ".log", run_file.NAME))]
            if folder := _run_folder(path, wanted):
                others = (file for file in files if file not in wanted and not file.endswith(part_file.SUFFIX))
                folders.append(replace(folder, claimed=tuple(others)))
    return folders


def _entries(path: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(path) as entries:
            return sorted((each for each in entries if not each.name.startswith(".")), key=lambda each: each.name)
    except OSError:
        return []


def _search(top: str, found: Found, is_claimed: Callable[[str], bool]) -> None:
    folders: list[RunFolder] = []
    others: list[str] = []
    loose: list[str] = []
    for path, everything in walk(top):
        files = [
            file
            for file in everything
            if os.path.basename(file) not in REPORT_NAMES and not file.endswith(part_file.SUFFIX)
        ]
        claimed = tuple(file for file in files if not file.endswith(SUFFIX) and is_claimed(file))
        files = [file for file in files if file not in claimed]
        folder = _run_folder(path, files)
        if folder:
            folders.append(replace(folder, claimed=claimed))
        else:
            loose += claimed
            others += filter(_may_be_a_log, files)
    found.folders += folders
    found.claimed += loose
    found.logs += others if folders or loose else [top]


def _run_folder(path: str, files: list[str]) -> RunFolder | None:
    manifest = os.path.join(path, run_file.NAME)
    data = start_of(manifest, _RUN_FILE_LIMIT) if manifest in files else b""
    recordings = tuple(file for file in files if file.endswith(SUFFIX))
    if not recordings and not run_file.is_ours(data):
        return None
    logs = tuple(file for file in files if file != manifest and file not in recordings and _may_be_a_log(file))
    return RunFolder(path, run_file.decode(data, manifest), recordings, logs)


def _may_be_a_log(path: str) -> bool:
    """Checkpoints and other binary files often share a folder with a run."""
    if not os.access(path, os.R_OK):  # The log reader tells of it.
        return True
    start = start_of(path, 4096) if os.path.isfile(path) else b""
    return bool(start.strip()) and (path.endswith((".log", ".out", ".err", ".txt", *COMPRESSED)) or b"\0" not in start)
