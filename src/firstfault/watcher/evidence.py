"""What one watcher knows of its job: the run, the recordings and the output, and what is missing of them."""

from __future__ import annotations

import os
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from firstfault.core.run import Run
from firstfault.host.driver import machine_has_gpu
from firstfault.host.launchers import rank_info, start_of
from firstfault.host.machine_facts import machine_summary
from firstfault.recording import layout
from firstfault.runs import run_file
from firstfault.sources.source import Case
from firstfault.watcher.collector import Collector
from firstfault.watcher.setup import Setup

_HEARTBEAT_SECONDS = 10


class Subject(Protocol):
    """A job, whether or not this process started it."""

    pid: int

    def say(self, text: str) -> None: ...

    def output_files(self) -> list[Path]: ...

    def capture_problem(self) -> str | None: ...


class OwnEvidence:
    """Any thread may use it."""

    def __init__(self, job: Subject, setup: Setup) -> None:
        start = start_of(setup.original)
        launched_as = rank_info(setup.original, start)
        self.run = Run(
            tuple(setup.command),
            os.uname().nodename,
            setup.started,
            setup.started,
            machine=machine_summary(),
            start=start,
            group=setup.options.group,
            task=launched_as.rank if launched_as else None,
            tasks=launched_as.size if launched_as else None,
            clock_offset=setup.folder.clock_offset(),
        )
        self.collector = Collector(setup.folder, setup.original, self.heartbeat)
        self._job, self._folder, self._missing = job, setup.folder, setup.missing
        self._changing = threading.RLock()

    def change(self, **facts: Any) -> None:
        with self._changing:
            self.run = replace(self.run, **facts)

    def save_run(self) -> Run:
        with self._changing:
            self.change(seen=time.time())
            run, path = replace(self.run, gaps=tuple(self._gaps())), self._folder.file(run_file.NAME)
            self._folder.write(path, run_file.encode(run))
        return replace(run, source=str(path or run_file.NAME))

    def heartbeat(self) -> None:
        if time.time() - self.run.seen >= _HEARTBEAT_SECONDS:
            self.save_run()

    def has_fault(self) -> bool:
        return any(watched.has_fault() for watched in self.collector.watched)

    def shows_trouble(self) -> bool:
        """Whether there is any reason for a diagnosis."""
        if (not self.run.succeeded and not self.run.status_unknown) or self.has_fault():
            return True
        if any(observer.has_news() for observer in self.collector.observers):
            return True
        return any(b"] Assertion " in path.read_bytes() for path in self._job.output_files())

    def problems(self) -> list[str]:
        """What was missing, for the one line that says so."""
        problems = [*self._gaps(), self._folder.problem or self._job.capture_problem()]
        for watched in self.collector.watched:
            from firstfault.sources.launches.gaps import gaps_of

            problems += gaps_of(layout.Header.parse(watched.raw_header()))
        return list(dict.fromkeys(filter(None, problems)))

    def restore_folder(self) -> None:
        if self._folder.restore():
            self.collector.forget_copies()

    def case(self) -> Case:
        """With its files brought up to date."""
        self.restore_folder()
        self.collector.each(lambda observer: observer.save())
        recordings = []
        for watched in self.collector.watched:
            from firstfault.recording.reader import parse_snapshot, read_recording

            path = self._folder.file(watched.name)
            if watched.snapshot:
                recordings.append(parse_snapshot(watched.snapshot, str(path or watched.name)))
            elif path and path.exists():
                recordings.append(read_recording(str(path)))
        logs = [str(path) for path in self._job.output_files() if path.stat().st_size]
        return Case([self.save_run()], recordings, logs, [str(own)] if (own := self._folder.own) else [])

    def _gaps(self) -> list[str]:
        gaps = [self._missing, *self.collector.gaps]
        if self.run.ended and not any(gaps) and not self.collector.watched and not machine_has_gpu():
            gaps.append("No NVIDIA GPU was found, so only the job's output was watched.")
        return list(filter(None, gaps))
