"""What a live job is doing now."""

import os
from dataclasses import replace
from pathlib import Path

from firstfault.core.errors import FirstfaultError
from firstfault.core.report import Report
from firstfault.explanation import case_of, explain, explain_run
from firstfault.runs import signal_files
from firstfault.runs.attempts import attempts_of
from firstfault.runs.discovery import Found, RunFolder, watchers_in
from firstfault.runs.folder import DEFAULT_PARENT, Folder
from firstfault.sources.ranks.node_file import read_nodes
from firstfault.watcher.peers import ANSWER_SECONDS


def status(directory: str) -> Report:
    """Has every watcher of the latest attempt look at its processes. Raises `FirstfaultError` where there is none."""
    if not os.path.isdir(directory):
        raise FirstfaultError(f"{directory}: no such folder; give the one that `firstfault run --dir` was given")
    attempts = attempts_of(watchers_in(directory))
    if not attempts[-1]:
        raise FirstfaultError(f"{directory} holds no run; give the --dir of `firstfault run`, or {DEFAULT_PARENT}")
    running = [attempt for attempt in attempts if any(map(_may_be_alive, attempt))]
    if not running:
        return explain(directory)
    gaps = _ask([folder for folder in running[-1] if _may_be_alive(folder)])
    paths = {folder.path for folder in running[-1]}
    case = case_of(Found([folder for folder in watchers_in(directory) if folder.path in paths]))
    if len(running) > 1:
        several = f"{len(running)} jobs run in this folder. This is the latest; name a watcher's folder for another."
        gaps.append((several, directory))
    return explain_run(replace(case, live=True, gaps=[*case.gaps, *gaps]))


def _may_be_alive(folder: RunFolder) -> bool:
    return bool(folder.run and not folder.run.ended) and not any(node.gone for node in read_nodes([folder.path], []))


def _ask(folders: list[RunFolder]) -> list[tuple[str, str]]:
    """Returns what went wrong."""
    tops = {_top_of(Path(folder.path)) for folder in folders}
    since = []
    for top in tops:
        requests = signal_files.Requests(Folder(top, None, chosen=True))
        if not requests.ask(signal_files.STATUS):
            return [("This folder can't be written, so the job was not asked: this is what it last saved.", str(top))]
        since.append(requests.asked_at(signal_files.STATUS))
    silent = signal_files.await_answers([folder.path for folder in folders], min(since), ANSWER_SECONDS)
    return [
        (f"The watcher in {os.path.basename(path)} did not answer: this is what it last saved.", path)
        for path in silent[:5]
    ]


def _top_of(own: Path) -> Path:
    """A watcher without `--dir` has one folder for both."""
    both = (own, own.absolute().parent)
    return next((each for each in both if os.path.exists(each / f".ask-{signal_files.STATUS}")), own)
