"""What a trial failed with, and whether two trials failed with the same."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from pathlib import Path

from firstfault.catalogue import Trait, has
from firstfault.core.wording import signal_name
from firstfault.runs.report_file import SavedFinding, SavedReport, skim

TIMEOUT = "timeout"
EXIT = "exit-status"
"""The two causes that are not in the catalogue: the time limit, and a failure that was not diagnosed."""

_GUESS = "possible"
_EXCEPTION_LINE = re.compile(r"\b((?:[A-Za-z_]\w*\.)*(?:[A-Z]\w*)?(?:Error|Exception|Interrupt|Exit))\b(?:: ?(.*))?")
_INCIDENTAL = re.compile(r"(?<!\w)/[^\s'\"]+|0x[0-9a-fA-F]+|-?\d[\d.,e+-]*")
_LONGEST = 300
_ALIKE = 0.75


@dataclass(frozen=True)
class Failure:
    cause: str
    summary: str
    kind: str = ""
    """Within a vague cause: the exception's class, or the exit status."""
    message: str = ""
    """Within a vague cause: its words, less numbers, paths and the values of the settings."""
    site: str = ""
    confidence: str = ""
    """Of the diagnosis, if there was one."""

    @property
    def vagueness(self) -> int:
        """0 for a named cause, and 2 for what may be only a program that refuses its arguments."""
        if self.cause in (EXIT, TIMEOUT):
            return 2
        return int(has(self.cause, Trait.VARIED | Trait.ENDING) or self.confidence == _GUESS)

    def is_same(self, other: Failure) -> bool:
        """A named cause is enough: which line or kernel meets a GPU fault first varies with the settings."""
        if (self.cause, self.kind) != (other.cause, other.kind):
            return False
        if not self.vagueness and not other.vagueness:
            return True
        if self.site != other.site:
            # Words tie two lines together. A bare `assert` on each does not.
            return self.message == other.message and any(map(str.isalpha, self.message))
        return SequenceMatcher(None, self.message, other.message).ratio() >= _ALIKE


def timed_out(seconds: float) -> Failure:
    return Failure(TIMEOUT, f"Still running after {seconds:g} s.")


def read_finding(path: Path) -> SavedFinding | None:
    first = next(iter(report.findings), None) if (report := skim(SavedReport, path)) else None
    return None if first and has(first.cause, Trait.BARE_EXIT) else first  # The last words tell such exits apart.


def is_final(finding: SavedFinding | None) -> bool:
    """Whether the report on a job that is still running leaves nothing to wait for."""
    return finding is not None and finding.confidence != _GUESS and not has(finding.cause, Trait.WAITING)


def identify(finding: SavedFinding | None, status: int, stderr: str, values: Iterable[str]) -> Failure | None:
    """From the report's first finding, or else from the exit status and the last words. None for a pass."""
    if finding is None and status == 0:
        return None
    found = finding and Failure(finding.cause, finding.summary, "", "", _site(finding), finding.confidence)
    if found and not found.vagueness:
        return found
    if found and has(found.cause, Trait.VARIED):
        kind, text = _split_exception(found.summary)
        return replace(found, kind=kind, message=_essence(text, values))
    ending = f"Exit status {status}" if status >= 0 else f"Killed by {signal_name(-status)}"
    last_words = _last_words(stderr) if status >= 0 else ""
    kind, text = _split_exception(last_words)
    summary = f"{ending}: {last_words}" if last_words else f"{ending}."
    return replace(found or Failure(EXIT, summary), kind=f"{status} {kind}", message=_essence(text, values))


def _site(finding: SavedFinding) -> str:
    """Empty unless there is just one."""
    sites = [launch.site for launch in finding.launches] or [finding.site]
    places = {f"{site.file}:{site.line}" if site else "" for site in sites}
    return places.pop() if len(places) == 1 else ""


def _last_words(stderr: str) -> str:
    """The last exception's line, or else the last line."""
    lines = [line.strip()[:_LONGEST] for line in reversed(stderr.splitlines()) if line.strip()]
    return next((line for line in lines if _EXCEPTION_LINE.match(line)), lines[0] if lines else "")


def _split_exception(text: str) -> tuple[str, str]:
    found = _EXCEPTION_LINE.search(text[:_LONGEST])
    return (found[1], text[found.end(1) :].lstrip(": ")) if found else ("", text)


def _essence(text: str, values: Iterable[str]) -> str:
    text, words = text[:_LONGEST], (value for value in values if value and not _INCIDENTAL.fullmatch(value))
    for value in sorted(words, key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "#", text)
    return _INCIDENTAL.sub("#", text)
