"""Finds runs, and takes from each one's saved report the little that a summary needs."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec

from firstfault.core.errors import FirstfaultError
from firstfault.core.files import start_of, walk
from firstfault.core.report import SCHEMA_VERSION, Outcome
from firstfault.runs import REPORT, run_file
from firstfault.runs.report_file import SavedFinding, SavedReport, skim

_WATCHERS_FOLDER = re.compile(r"\d{8}-\d{6}-.+-\d+-\w{8}")
"""Under `--dir`, each watcher has such a folder beside the report."""


@dataclass(frozen=True)
class Fault:
    """A run's first fault."""

    folder: str
    started: float
    job: str
    cause: str
    is_likely: bool
    line: str | None
    host: str | None
    gpu: str | None


@dataclass(frozen=True)
class SavedRun:
    folder: str
    outcome: Outcome | Literal["damaged"]
    hosts: frozenset[str] = frozenset()
    fault: Fault | None = None


class _Watcher(msgspec.Struct):
    firstfault_run: int
    command: tuple[str, ...]
    host: str
    started: float


def read_runs(tops: Sequence[str]) -> Iterator[SavedRun]:
    """Each run at any depth, once. A folder that a requeued job used again is one run, with its last report."""
    runs: dict[str, tuple[str, set[str]]] = {}
    for top in tops:
        if not os.path.isdir(top):
            raise FirstfaultError(f"{top}: no such folder")
        for folder, files in _run_files(top).items():
            runs.setdefault(os.path.realpath(folder), (folder, files))
    for real, (folder, files) in runs.items():
        is_part = os.path.dirname(real) in runs and _WATCHERS_FOLDER.fullmatch(os.path.basename(real))
        if not is_part and (run := _read(folder, files)):
            yield run


def _run_files(top: str) -> dict[str, set[str]]:
    found: dict[str, set[str]] = defaultdict(set)
    for folder, files in walk(top):
        is_part = folder != top and _WATCHERS_FOLDER.fullmatch(os.path.basename(folder))
        for file in files:
            if os.path.basename(file) == run_file.NAME or _is_report(file):
                found[os.path.normpath(os.path.dirname(folder) if is_part else folder)].add(file)
        if len(files) == 1 and os.path.isdir(files[0]):  # It could not be listed, and may be someone's private run.
            closed = files[0]
            found[folder if _WATCHERS_FOLDER.fullmatch(os.path.basename(closed)) else closed].add(closed)
    return found


def _is_report(path: str) -> bool:
    """It has a longer name where the job has a `report.json` of its own."""
    return os.path.basename(path).replace("firstfault-", "") == REPORT


def _read(folder: str, files: set[str]) -> SavedRun | None:
    """None for another program's files of the same names."""
    path = max(filter(_is_report, files), key=len, default=None)
    watchers = [watcher for file in files - {path} if file and (watcher := skim(_Watcher, file))]
    hosts = frozenset(watcher.host for watcher in watchers)
    report = skim(SavedReport, path) if path else None
    if report is None and watchers and (path is None or _is_the_jobs(path)):
        return SavedRun(folder, "unknown", hosts)
    if path is None or report is None or report.schema > SCHEMA_VERSION:
        return SavedRun(folder, "damaged") if any(map(_may_be_ours, files)) else None
    if not report.findings:
        return SavedRun(folder, report.outcome, hosts)
    first, latest = report.findings[0], max(watchers, key=lambda watcher: watcher.started, default=None)
    host = first.host or (next(iter(hosts)) if len(hosts) == 1 else None)
    # A UUID names a card anywhere. A number or a bus address does so only on its host.
    gpu = first.gpu if not first.gpu or first.gpu.startswith(("GPU-", "MIG-")) else host and f"{first.gpu} on {host}"
    job, started = (shlex.join(latest.command), latest.started) if latest else ("", 0)
    fault = Fault(folder, started, job, first.cause, first.confidence != "possible", _line(first), host, gpu)
    return SavedRun(folder, report.outcome, hosts, fault)


def _line(finding: SavedFinding) -> str | None:
    """None where the launches that may have faulted are on several lines."""
    sites = {launch.forward_site or launch.site for launch in finding.launches} - {None} or {finding.site}
    site = sites.pop() if len(sites) == 1 else None
    return f"{site.file}:{site.line}" if site and site.line else None


def _is_the_jobs(path: str) -> bool:
    return not _may_be_ours(path) and skim(msgspec.Raw, path) is not None


def _may_be_ours(path: str) -> bool:
    start = start_of(path, 64)
    return not start.strip(b"\0") or run_file.is_ours(start) or bool(re.match(rb'\{\s*"schema": \d+,\s*"outc', start))
