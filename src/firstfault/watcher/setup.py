"""What is made ready before a job starts, under `run` and under `enable` alike. The job waits for it."""

import logging
from collections.abc import Sequence

from firstfault.core.options import Options
from firstfault.recording.channel import Listener
from firstfault.runs.folder import LINKS, Folder
from firstfault.sources import all_sources, left_out
from firstfault.watcher.environment import RecorderMissing, recording_environment
from firstfault.watcher.told import Told

_logger = logging.getLogger(__name__)


class Setup:
    """`original` is the job's own environment, and `environment` the one that records it."""

    def __init__(
        self, command: Sequence[str], started: float, directory: str | None, options: Options, original: dict[str, str]
    ) -> None:
        self.command, self.started, self.options = command, started, options
        self.folder = Folder.create(directory)
        self.told = Told(options.on_report, self.folder, original) if options.on_report else None
        self.original, self.environment = original, original | (self.told.variables if self.told else {})
        self.listener: Listener | None = None
        self.missing: str | None = None
        """The sentence on what could not be set up."""
        try:
            self.listener = Listener()
            self.environment = recording_environment(
                self.environment, self.listener.name, options.marks, self.folder.file(LINKS)
            )
        except (RecorderMissing, OSError) as error:
            self.missing = f"GPU work is not recorded: {error}."
            return
        for name, source in all_sources().items():
            try:
                source.prepare(self.environment, self.folder, options)
            except Exception as error:
                _logger.exception("%s could not prepare", name)
                self.missing = left_out(name, error)
