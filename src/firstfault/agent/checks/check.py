"""What a check is."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from ..guard import guarded
from . import reporting


class Check:
    """Every step is optional. An exception in one never reaches the job."""

    name = ""

    def found(self) -> dict[str, object] | None:
        """A message for the watcher, if the job must stop. This is asked when the page has an alarm."""
        return None

    def capture_begins(self, graph: Any, pool: object) -> None:
        """Just before."""

    def capture_ended(self, graph: Any) -> None:
        """Whether or not it succeeded."""

    def replays(self, graph: Any) -> None:
        """Just before."""

    def finish(self) -> dict[str, object] | None:
        """As `found`, when the process is about to end."""
        return None


def stop_if_found(checks: Sequence[Check], *, can_raise: bool = True) -> None:
    """It returns only if none has found anything."""
    for check in checks:
        try:
            message = check.found()
        except Exception:  # noqa: BLE001 - `lapse` shows it.
            lapse([check], "what it found")
            continue
        if message:
            reporting.stop(check.name, message, can_raise=can_raise)


def lapse(checks: Sequence[Check], what: object) -> None:
    """From an `except`: the job goes on, but can't be called healthy."""
    error = sys.exc_info()[1]
    with guarded():
        for check in checks:
            reporting.not_covered(check.name, f"Checking {what} failed ({type(error).__name__}: {error}).")
        raise
