"""Phrases that the terminal report and the web page share."""

import re
from collections.abc import Sequence
from itertools import pairwise

from firstfault import catalogue
from firstfault.catalogue import Trait, has
from firstfault.core.report import Attempt, Evidence, Finding, Frame, Number, Report
from firstfault.core.wording import counted as counted
from firstfault.render.plain import brief_path, short_path

CUT_SHORT = "The evidence may be cut short, as a log can be, so this does not show that the job was healthy."
ACTIONS = {
    "fix": "A retry will fail again.",
    "retry": "A retry may succeed.",
    "drain": "Take the node out of service before a retry.",
}
_COMMAND = re.compile(r"(?:[A-Z_][A-Z0-9_]*=\S*|LAUNCHER|COMMAND|[a-z./][\w./-]*)(?: |$)")
_WIDEST_MARGIN = 24
_OWN_FILES = (".ffrec", ".ffpart", "/run.json")


def title(cause: str) -> str:
    """The catalogue's name for a cause, fit for the middle of a sentence."""
    return catalogue.get(cause).title if cause in catalogue.IDS else cause.replace("-", " ")


def is_undecided(report: Report) -> bool:
    """Whether the report is a list of causes that all fit the same evidence."""
    return len(report.findings) > 1 and report.findings[0].confidence == "possible" and not is_inspection(report)


def is_settled(report: Report) -> bool:
    """Whether the launch that faulted is certain, so that the logs around it only repeat that."""
    return any(len(first.launches) == 1 and first.confidence == "confirmed" for first in report.findings[:1])


def is_inspection(report: Report) -> bool:
    """Whether the report is about a machine or a data set, whose faults stand side by side, and not about a job."""
    return bool(report.checks or report.columns)


def memory_matters(report: Report) -> bool:
    """Beside a fault that has nothing to do with memory, its history would only be in the way."""
    return not report.findings or is_about_memory(report)


def is_about_memory(report: Report) -> bool:
    """Whether the first finding, or a warning, is."""
    return any(has(finding.cause, Trait.MEMORY_USE) for finding in (*report.findings[:1], *report.warnings))


def is_command(advice: str) -> bool:
    """Whether a piece of advice is a line to type, which must not be wrapped, and not a sentence."""
    return bool(_COMMAND.match(advice)) and not re.search(r"(?<![. ])[.:?]$", advice)


def said_by_all(findings: Sequence[Finding]) -> list[str]:
    """The summary, notes and advice that every one of the findings holds, and that need be said only once."""
    first, *others = ((finding.summary, *finding.notes, *finding.advice) for finding in findings)
    apart = {text for text in first if any(text not in other for other in others)}
    apart |= {
        lead for lead, text in pairwise(first) if lead.endswith(":") and text in apart
    }  # It stays by its command.
    return [text for text in first if text not in apart]


def capital(text: str) -> str:
    """For the start of a heading. A name such as `cuDNN` keeps its spelling."""
    return text[:1].upper() + text[1:] if text.partition(" ")[0].islower() else text


def figure(value: Number | str | None) -> str:
    """A value as the user would type it: ids get no separators, and floats no noise."""
    if value is None:
        return ""
    if isinstance(value, float) and float(short := f"{value:.7g}") != round(float(short), 0):
        return short
    return str(value)


def who(rank: int | None, host: str | None) -> str:
    """`rank 1 on node3`, or as much of it as is known."""
    return " ".join(part for part in (rank is not None and f"rank {rank}", host and f"on {host}") if part)


def place(frame: Frame) -> str:
    """`train.py:24`."""
    return _numbered(frame.file, frame.line)


def place_in(frame: Frame) -> str:
    """`train.py:24 in step`."""
    return f"{place(frame)} in {frame.function}" if frame.function else place(frame)


def origin(evidence: Evidence) -> str:
    """`job.log:812`."""
    return _numbered(evidence.source, evidence.line)


def margin(file: str, line: int | None) -> str:
    """A place that is short enough to stand beside its text."""
    return _numbered(brief_path(file, _WIDEST_MARGIN) if line or file.endswith(_OWN_FILES) else file, line)


def beside(site: Frame | None) -> str:
    """The same for a frame. Empty without one."""
    return margin(site.file, site.line) if site else ""


def _numbered(path: str, line: int | None) -> str:
    return short_path(path) if line is None else f"{short_path(path)}:{line}"


def clock(time: str, dated: bool) -> str:
    """An ISO 8601 time for people, to the millisecond at most."""
    day, _, hour = re.sub(r"(\.\d{3})\d+", r"\1", time).rpartition("T")
    return f"{day} {hour}" if dated and day else hour


def process(finding: Finding) -> str:
    """The identifiers that an operator needs to find the process and its GPU again."""
    parts = (finding.pid is not None and f"pid {finding.pid}", finding.gpu, finding.time and f"at {finding.time}")
    return ", ".join(part for part in parts if part)


def all_clear(report: Report) -> str:
    """What a report without a fault does and does not show."""
    if report.checks:
        return check_tally(report) + "."
    if report.columns:
        limited = sum(column.limit is not None for column in report.columns)
        against = f"{limited:,} checked against a limit" if limited else "none checked against a limit"
        return f"{counted(len(report.columns), 'column')} read, {against}."
    if report.replays:
        return f"{sum(each.result == 'clean' for each in report.replays)} of {len(report.replays)} replays ran clean."
    if report.outcome != "healthy":
        return CUT_SHORT
    is_live = any(each.state in ("running", "waiting") for each in report.processes)
    if report.warnings:
        fate = "has not failed" if is_live else "did not fail"
        return f"The job {fate}, but see the {'warning' if len(report.warnings) == 1 else 'warnings'}."
    return "The job is running, with no fault so far." if is_live else "The evidence shows that all was well."


def check_tally(report: Report) -> str:
    """`14 passed, 1 failed, 3 could not be checked`."""
    statuses = [check.status for check in report.checks]
    kinds = {"failed": "failed", "warning": "with a warning", "skipped": "could not be checked"}
    others = [f"{statuses.count(status):,} {word}" for status, word in kinds.items() if status in statuses]
    return ", ".join([f"{counted(statuses.count('passed'), 'check')} passed", *others])


def attempt_result(attempt: Attempt) -> str:
    if attempt.outcome != "failed":
        return "healthy" if attempt.outcome == "healthy" else "no fault found"
    reason = attempt.summary or (attempt.cause and title(attempt.cause))
    return f"failed: {reason}" if reason else "failed"


def verdict(report: Report) -> str:
    """The answer in one line, as a title. It holds none of the evidence's own text."""
    if not report.findings:
        return "Healthy" if report.outcome == "healthy" else "No fault found"
    if is_undecided(report):
        return "First fault: not settled by this evidence"
    first = report.findings[0]
    return f"First fault: {title(first.cause)} ({first.confidence})"
