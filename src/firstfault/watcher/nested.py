"""Notices that a `firstfault run` inside this one has printed the report already."""

import os
import re
from pathlib import Path

from firstfault.core.report import Finding
from firstfault.runs import REPORT
from firstfault.runs.folder import Folder, report_path
from firstfault.runs.signal_files import changed_at
from firstfault.watcher.job.streams import LOG_NAMES

LAST_LINE = "report and evidence: "
_LAST_LINE = re.compile(re.escape(LAST_LINE.encode()) + rb"(/[^\r\n\0]*)(?:\r?\nfirstfault: .*)*")


def reported_inside(finding: Finding, folder: Folder, since: float) -> Path | None:
    """The folder of a report in the job's output, made after `since`, if the finding rests only on what came before."""
    if finding.launches or finding.stacks:
        return None
    inner = None
    for log in filter(None, map(folder.file, LOG_NAMES.values())):
        if found := _last_report(log, since):
            inner, line = found
            # The very next line is a shell's note of the signal, such as `Killed`.
            if any(each.source == str(log) and (each.line or 0) > line + 1 for each in finding.evidence):
                return None
    return inner


def _last_report(log: Path, since: float) -> tuple[Path, int] | None:
    """Its folder, and the number of its last line."""
    try:
        text = log.read_bytes()
    except OSError:
        return None
    for match in reversed(list(_LAST_LINE.finditer(text))[-100:]):
        if changed_at(report_path(inner := Path(os.fsdecode(match[1])), REPORT)) >= since:
            return inner, text.count(b"\n", 0, match.end()) + 1
    return None
