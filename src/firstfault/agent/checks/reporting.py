"""Tells the watcher what is checked, what is not, and what was found. Each is a `sources.checks.messages.Message`."""

from __future__ import annotations

import json
import os
import sys

from ..channel import tell
from ..guard import guarded

_LETTER = b"V"
_EXIT_STATUS = 1
_MOST_LIMITS = 20
_PATIENCE = 20.0

_limits: set[tuple[str, str]] = set()


class CheckFailed(RuntimeError):
    """Ends a test, a notebook's cell or a Ray task, where ending the process would take the others with it."""


def not_covered(check: str, reason: str) -> None:
    """`reason` is a sentence on what escapes the check."""
    if (check, reason) not in _limits and len(_limits) < _MOST_LIMITS:
        _limits.add((check, reason))
        send(check, {"limit": reason})


def stop(check: str, message: dict[str, object], *, can_raise: bool) -> None:
    """No `finally` or `except` of the job runs, so it saves no checkpoint of what has just gone bad."""
    text = f"--check {check}: {send(check, message) or 'it found a bug, but the watcher did not answer'}"
    is_ray_worker = getattr(getattr(sys.modules.get("ray._private.worker"), "global_worker", None), "mode", None) == 1
    if can_raise and (is_ray_worker or "ipykernel" in sys.modules or _is_in_a_test()):
        raise CheckFailed(text)
    for stream in (sys.stdout, sys.stderr):
        with guarded():
            stream.flush()
    with guarded():
        os.write(2, f"firstfault: {text}\n".encode(errors="backslashreplace"))
    os._exit(_EXIT_STATUS)


def send(check: str, message: dict[str, object]) -> str:
    """Returns the watcher's answer, if there is one."""
    with guarded():
        distributed = getattr(sys.modules["torch"], "distributed", None)
        if distributed and distributed.is_available() and distributed.is_initialized():
            message["rank"] = distributed.get_rank()
    with guarded():
        return tell(_LETTER + json.dumps({"check": check, **message}).encode(), hold=_PATIENCE).decode()
    return ""


def _is_in_a_test() -> bool:
    """A program that a test has started inherits the variable."""
    return "PYTEST_CURRENT_TEST" in os.environ and "_pytest.runner" in sys.modules
