"""How a job ended, and how to end the same way."""

from __future__ import annotations

import os
import resource
import signal
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import field
from typing import NoReturn

from firstfault.core.run import Sender
from firstfault.core.values import value_type

_PR_SET_DUMPABLE = 4


@value_type
class Ending:
    """Exactly one of `code` and `signal` is set."""

    code: int | None = None
    signal: int | None = None
    forwarded: tuple[int, ...] = ()
    """Each signal that came from outside, once, in order of first arrival. Job control and resizing don't count."""
    senders: Mapping[int, Sender] = field(default_factory=dict)
    """Who sent each of those, and the job's own."""


def end_like(ending: Ending) -> NoReturn:
    """End this process at once, with the job's exit code or by its signal. No `finally` or `atexit` code runs."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):
            stream.flush()
    # The kernel drops the signals that PID 1 sends to itself.
    if ending.signal and os.getpid() != 1:
        _die_by(ending.signal)
    os._exit(128 + ending.signal if ending.signal else ending.code or 0)


def _die_by(number: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core of ours would overwrite the job's.
    with suppress(OSError, ValueError):  # SIGKILL has no disposition to reset.
        signal.signal(number, signal.SIG_DFL)
    with suppress(ImportError, OSError, AttributeError):
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, ctypes.c_ulong(0))  # A piped `core_pattern` ignores the limit.
        ctypes.CDLL("libc.so.6").signal(number, None)  # Past our preload, lest an outer watcher see a second crash.
    os.kill(os.getpid(), number)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
