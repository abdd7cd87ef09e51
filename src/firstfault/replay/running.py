"""Starts the runner, again after each fault, and reads what came of each launch."""

import contextlib
import logging
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from firstfault.core.assertion import DeviceAssertion
from firstfault.core.errors import FirstfaultError
from firstfault.core.files import start_of
from firstfault.core.replays import Access
from firstfault.core.typed import from_json
from firstfault.core.values import value_type
from firstfault.replay import sanitizer
from firstfault.sources.logs.reading import read_logs

_logger = logging.getLogger(__name__)

RUNNER = Path(__file__).with_name("runner.py")
_SET_UP_SECONDS = 60
_READ_LIMIT = 1 << 20
_STOPPED = (-signal.SIGALRM, 128 + signal.SIGALRM)


@value_type
class Settings:
    gpu: int | None
    seconds: int
    """For each launch."""
    sanitize: bool


@value_type
class Run:
    """The runner's last line on one launch. With neither an error nor a refusal, the launch never ended."""

    launch: int | None = None
    gpu: int | None = None
    uuid: str | None = None
    error: int | None = None
    name: str = ""
    """The error's."""
    seconds: float | None = None
    digest: str | None = None
    changed: tuple[int, ...] | None = None
    """The pieces that it did not leave as they were saved, if they were read back."""
    moved: tuple[tuple[int, int, int], ...] = ()
    refused: str | None = None
    assertions: tuple[DeviceAssertion, ...] = ()
    access: Access | None = None


def run_launches(folder: Path, indices: Sequence[int], settings: Settings) -> Iterator[Run]:
    """One for each index. Raises `FirstfaultError` when the GPU or its memory can't be set up."""
    left = list(indices)
    while left:
        with tempfile.TemporaryDirectory(prefix="firstfault-replay-") as scratch:
            results = _run_until_fault(folder, left[:1] if settings.sanitize else left, settings, Path(scratch))
        yield from results
        del left[: len(results)]


def _run_until_fault(folder: Path, indices: Sequence[int], settings: Settings, scratch: Path) -> list[Run]:
    log, output, checked = scratch / "results", scratch / "replay.log", scratch / "sanitizer"
    command = [sys.executable, "-I", str(RUNNER), f"--folder={folder}", f"--log={log}", f"--timeout={settings.seconds}"]
    command += [f"--gpu={settings.gpu}"] if settings.gpu is not None else []
    command = [*sanitizer.command(checked), *command, "--isolate"] if settings.sanitize else command
    status = _execute([*command, *map(str, indices)], output, log, _SET_UP_SECONDS + settings.seconds)
    printed, seen = (start_of(each, _READ_LIMIT).decode(errors="replace") for each in (output, checked))
    _logger.debug("the runner ended with %s, and printed:\n%s%s", status, printed[:4000], seen[:4000])
    lines = [from_json(Run, line) for line in start_of(log, _READ_LIMIT).splitlines()]
    words = f"the runner ended with status {status}: {' '.join((seen + printed).split())[-300:]}"
    if not lines or lines[0].refused:
        raise FirstfaultError(f"cannot replay: {lines[0].refused if lines else words}")
    *clean, last = {each.launch: each for each in lines}.values()
    if last.error is None and not last.refused and status not in _STOPPED:
        last = replace(last, refused=words)
    assertions = read_logs([str(output)], allow_empty=True).assertions if last.error else ()
    return [*clean, replace(last, assertions=tuple(assertions), access=sanitizer.first_access(seen, last.moved))]


def _execute(command: Sequence[str], output: Path, log: Path, seconds: float) -> int:
    """The runner stops a launch by itself. If it stays silent even so, the driver holds it: nothing more may start."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("CUDA_ENABLE_COREDUMP")}
    with output.open("wb") as file:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, env=environment, start_new_session=True
        )
    try:
        logged = None
        while logged != (logged := start_of(log, _READ_LIMIT)):
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.wait(seconds)
        raise FirstfaultError(
            f"cannot replay: the GPU's driver has not answered for {seconds:g} s. See dmesg -T | firstfault explain -"
        )
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
