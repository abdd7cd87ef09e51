"""Ends a job that hangs, for `--on-hang kill`."""

import contextlib
import os
import signal

from firstfault.host.processes import Process, descendants
from firstfault.runs.signal_files import wait_until

GRACE_SECONDS = 10.0


def stop_job(root: int) -> None:
    """SIGTERM to the job's first process and all below it, then SIGKILL to those that stay."""
    family = [each for each in descendants(root) if each.pid != os.getpid()]
    for number in (signal.SIGTERM, signal.SIGCONT, signal.SIGKILL):
        if number == signal.SIGKILL:
            wait_until(lambda: not any(each.is_alive() for each in family), GRACE_SECONDS)
        for process in filter(Process.is_alive, family):
            with contextlib.suppress(OSError):
                os.kill(process.pid, number)
