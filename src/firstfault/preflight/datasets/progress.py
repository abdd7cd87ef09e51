"""A progress bar for long scans."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from firstfault.preflight.datasets.scan import Progress


@contextmanager
def terminal_progress(delay: float = 1.0) -> Iterator[Progress]:
    """A bar on stderr, if that is a terminal, from `delay` seconds on. It leaves nothing behind."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich import console, progress

    columns = progress.BarColumn, progress.DownloadColumn, progress.TransferSpeedColumn, progress.TimeRemainingColumn
    bar = progress.Progress(
        "checking", *(each() for each in columns), console=console.Console(stderr=True), transient=True
    )
    task, due = bar.add_task(""), time.monotonic() + delay

    def update(count: int, total: int) -> None:
        bar.update(task, advance=count, total=total)
        if time.monotonic() >= due:
            bar.live.start(refresh=True)

    try:
        yield update
    finally:
        bar.live.stop()
