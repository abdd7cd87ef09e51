"""Every trial, written down as it ends, so that the same command resumes.

The file only grows. It has one JSON object a line: a header for each call, then its trials, and perhaps `finished`.
A header has the `version`, the `command` with its placeholders, a digest of the program's `state`, and the id of the
`search`, which calls that go on from one another share. A trial has the fields of `Invocation` and of `Trial`.
"""

import dataclasses
import fcntl
import hashlib
import json
import logging
import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from firstfault.core.errors import FirstfaultError
from firstfault.core.files import start_of
from firstfault.core.typed import convert, from_json
from firstfault.isolate.failure import TIMEOUT
from firstfault.isolate.settings import Invocation
from firstfault.isolate.trial import Trial

_logger = logging.getLogger(__name__)

VERSION = 1
_Entry = Mapping[str, object]
_FOLDER_PREFIX = "isolate-trial-"
_OWN_NAME = ".name"
"""In a trial's folder. One that the user has copied, renamed or made doesn't hold its own name there, and stays."""
_SOURCES = (".py", ".sh", ".toml", ".yaml", ".yml")
_VARIABLES = ("CUBLAS_", "CUDA_", "CUDNN_", "LD_", "NCCL_", "NVIDIA_", "PYTHONPATH", "PYTORCH_", "TORCH", "XLA_")


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]


def _fingerprint(command: Sequence[str]) -> str:
    """Changes with the program, the scripts that the command names, and the variables that steer GPU libraries."""
    files = [shutil.which(command[0]) or command[0], *(word for word in command[1:] if word.endswith(_SOURCES))]
    stamps = []
    for file in files:
        with suppress(OSError):
            status = os.stat(file)
            stamps.append((status.st_size, status.st_mtime_ns))
    return digest([os.getcwd(), stamps, sorted(pair for pair in os.environ.items() if pair[0].startswith(_VARIABLES))])


class Journal:
    """`resume` None goes on from the command's last search only if that is unfinished and nothing has changed."""

    def __init__(self, folder: Path, command: Sequence[str], timeout: float, *, resume: bool | None) -> None:
        self.folder, self.path = folder.absolute(), folder / "journal.jsonl"
        self.notice = ""
        """Why an unfinished search was not resumed."""
        self._trials: defaultdict[Invocation, list[Trial]] = defaultdict(list)
        self._timeout = timeout
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
            self._lock()
            self._open(list(command), resume)
        except OSError as error:
            raise self._unwritable(error) from None
        self.resumed = {invocation: len(trials) for invocation, trials in self._trials.items()}

    def trials(self, invocation: Invocation) -> Sequence[Trial]:
        return self._trials.get(invocation, ())

    def new_trial_folder(self) -> Path:
        folder = Path(tempfile.mkdtemp(prefix=_FOLDER_PREFIX, dir=self.folder))
        (folder / _OWN_NAME).write_text(folder.name)
        return folder

    def add(self, invocation: Invocation, trial: Trial) -> None:
        _logger.debug("%s gave %s", invocation, trial)
        self._trials[invocation].append(trial)
        self._write({**dataclasses.asdict(invocation), **dataclasses.asdict(trial)})

    def finish(self) -> None:
        """From now on the same command starts afresh: the program may have been fixed."""
        self._write({"finished": True})

    def close(self) -> None:
        os.close(self._descriptor)

    def _lock(self) -> None:
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FirstfaultError(f"another search is using {self.path}: wait for it, or choose --dir") from None
        except OSError:
            pass  # Some cluster file systems have no locks.

    def _open(self, command: list[str], resume: bool | None) -> None:
        text = self.path.read_bytes()
        calls = self._calls(text)
        header = {"version": VERSION, "search": os.urandom(6).hex(), "command": command, "state": _fingerprint(command)}
        last = next((call for call in reversed(calls) if call[0].get("command") == command), None)
        if last and resume is None and not any("finished" in entry for entry in last):
            resume = last[0].get("state") == header["state"]
            if not resume:
                self.notice = "The program or its environment has changed, so this starts again. --resume would go on."
        if last and resume:
            header["search"] = last[0]["search"]
            for entry in (entry for first, *rest in calls if first["search"] == header["search"] for entry in rest):
                with suppress(ValueError):  # No trial, or cut short by a kill or a full disk.
                    self._load(entry)
        if text and not text.endswith(b"\n"):
            os.write(self._descriptor, b"\n")
        self._write(header)
        kept = [entry.get("folder") for call in calls for entry in call]
        for folder in self.folder.glob(f"{_FOLDER_PREFIX}*"):
            if folder.name not in kept and start_of(folder / _OWN_NAME) == os.fsencode(folder.name):
                shutil.rmtree(folder, ignore_errors=True)

    def _calls(self, text: bytes) -> list[list[_Entry]]:
        """Each is a header and the entries under it."""
        calls: list[list[_Entry]] = []
        for entry in map(_parse, filter(bytes.strip, text.splitlines())):
            if not calls or "version" in entry:
                if entry.get("version") != VERSION or not isinstance(entry.get("search"), str):
                    raise FirstfaultError(f"{self.path} is no journal that this release can read: choose another --dir")
                calls.append([])
            calls[-1].append(entry)
        return calls

    def _load(self, entry: _Entry) -> None:
        invocation, trial = convert(Invocation, entry), convert(Trial, entry)
        trial, failure = dataclasses.replace(trial, folder=trial.folder and Path(trial.folder).name), trial.failure
        # Under another time limit, a time-out might have ended, and a slow pass would not have.
        is_late = trial.seconds >= self._timeout
        if (is_late or failure.cause != TIMEOUT) if failure else not is_late:
            self._trials[invocation].append(trial)

    def _write(self, entry: _Entry) -> None:
        try:
            os.write(self._descriptor, json.dumps(entry).encode() + b"\n")
        except OSError as error:
            raise self._unwritable(error) from None

    def _unwritable(self, error: OSError) -> FirstfaultError:
        return FirstfaultError(f"cannot keep a journal in {self.path.parent}: {error.strerror}; choose one with --dir")


def _parse(line: bytes) -> _Entry:
    with suppress(ValueError):
        return from_json(dict[str, object], line)
    return {}
