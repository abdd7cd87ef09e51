"""Keeps nested runs that have the same `--on-report` command from running it twice for one report.

The inner run sees more, and tells first. It lists what it has told in a file of the outer run's, named by a variable.
"""

import contextlib
import os
import zlib
from collections.abc import Mapping
from pathlib import Path

from firstfault.core.files import start_of
from firstfault.runs.folder import Folder
from firstfault.runs.private_files import private
from firstfault.runs.signal_files import wait_until

FAILURE = "failure"
"""A topic, as is each cause."""
_NAME = ".told"
_LAG_SECONDS = 10.0


class Told:
    def __init__(self, command: str, folder: Folder, environment: Mapping[str, str]) -> None:
        self.command = command
        variable = f"FIRSTFAULT_TOLD_{zlib.crc32(os.fsencode(command)):08X}"
        self._own, self._outer = folder.file(_NAME), environment.get(variable)
        self.variables = {variable: str(self._own.parent)} if self._own else {}
        """For the job."""
        self.add()

    def add(self, *topics: str) -> None:
        if self._outer:
            with contextlib.suppress(OSError), open(Path(self._outer, _NAME), "a", opener=private) as file:
                file.write(" ".join(topics) + "\n")

    def inside(self, topic: str, *, wait: bool) -> bool:
        """Both runs read the same output, so with `wait` an inner one, if there is any, gets time to catch up."""
        if not (path := self._own) or not start_of(path):
            return False

        def is_listed() -> bool:
            return topic.encode() in start_of(path, 1 << 20).split()

        wait_until(is_listed, _LAG_SECONDS if wait else 0)
        return is_listed()
