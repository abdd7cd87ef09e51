"""How a probe talks to its parent: a line of JSON for each fact as soon as it is known, so a crash loses no other."""

from __future__ import annotations

import ctypes
import json
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .facts import Facts

# Start-up scripts and libraries print too. Only lines with this mark are ours.
MARK = "@firstfault "
_SET_PARENT_DEATH_SIGNAL = 1
_lock = threading.Lock()


class ProbeError(Exception):
    """A call that returned an error. `code` is the status's name."""

    def __init__(self, call: str, code: str) -> None:
        super().__init__(f"{call} returned {code}")
        self.code = code


def tie_to_parent(seconds: int) -> None:
    """Ends this process with its parent, which a launcher may kill without warning, and after `seconds` in any case."""
    signal.alarm(seconds)
    if prctl := getattr(ctypes.CDLL(None), "prctl", None):
        prctl(_SET_PARENT_DEATH_SIGNAL, ctypes.c_ulong(signal.SIGKILL))


def say(topic: str, /, **facts: object) -> None:
    data = f"\n{MARK}{json.dumps(dict(facts, topic=topic))}\n".encode()
    with _lock:
        while data:
            data = data[os.write(1, data) :]


def hear() -> Any:
    """The parent's next message, or None once it has gone."""
    line = sys.stdin.readline()
    return json.loads(line) if line else None


def failure(error: Exception) -> Facts:
    if isinstance(error, ProbeError):
        return {"error": str(error), "code": error.code}
    text = f"{type(error).__name__}: {' '.join(str(error).split())}"
    return {"error": text[:1000], "traceback": traceback.format_exc()}


@contextmanager
def step(topic: str) -> Iterator[Facts]:
    """Announces a piece of work, then sends the facts put in the dictionary, with the error if it raised one."""
    say(topic, running=True)
    facts: Facts = {}
    start = time.monotonic()
    try:
        yield facts
    except Exception as error:  # noqa: BLE001 - The parent logs it.
        facts.update(failure(error))
    say(topic, seconds=round(time.monotonic() - start, 3), **facts)
