"""Shows the trials that are running, on a terminal only."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from firstfault.isolate.answer import Result
from firstfault.render.plain import clip, printable


class Progress(progress.Progress):
    def __init__(self) -> None:
        columns = progress.TimeElapsedColumn(), progress.TextColumn("{task.description}", markup=False)
        is_hidden = sys.stderr is None or not sys.stderr.isatty()
        console = Console(stderr=True, quiet=is_hidden, markup=False, highlight=False)
        super().__init__(*columns, console=console, transient=True, refresh_per_second=4, disable=is_hidden)
        self._stage, self._counts = "starting", Counter[Result]()
        self._heading = self.add_task(self._stage, total=None)

    def stage(self, name: str) -> None:
        self._stage = name
        counts = ", ".join(f"{count} {result.replace('-', ' ')}" for result, count in self._counts.items())
        self.update(self._heading, description=f"{name}: {counts}" if counts else name)

    def count(self, result: Result) -> None:
        self._counts[result] += 1
        self.stage(self._stage)

    @contextmanager
    def running(self, label: str) -> Iterator[None]:
        task = self.add_task(f"  {clip(printable(label), 60)}", total=None)
        try:
            yield
        finally:
            self.remove_task(task)
