"""Says what has been found: on stderr, in `report.json` and to Kubernetes."""

import logging
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from firstfault.catalogue import Trait, has
from firstfault.core.log import logged
from firstfault.core.report import Finding, Report
from firstfault.render import words
from firstfault.render.json import render_json
from firstfault.render.plain import clip, printable
from firstfault.render.stream import wants_color, width_of
from firstfault.runs import PAGE, REPORT
from firstfault.runs.folder import Folder
from firstfault.watcher.nested import LAST_LINE, reported_inside
from firstfault.watcher.notifier import notify
from firstfault.watcher.peers import Verdict
from firstfault.watcher.termination_log import leave_message
from firstfault.watcher.told import FAILURE, Told

_logger = logging.getLogger(__name__)


class Announcer:
    """Remembers its last verdict, so that none is printed twice."""

    def __init__(
        self,
        say: Callable[[str], None],
        folder: Folder,
        environment: Mapping[str, str],
        started: float,
        told: Told | None = None,
    ) -> None:
        """`started` is by the clock of the folder's file system."""
        self._say, self._folder, self._environment = say, folder, environment
        self._started, self._told = started, told
        self.said: Verdict | None = None
        self._renamed: set[str] = set()
        self.warned: set[str] = set()
        """The causes of the warnings that have been printed, here or by another watcher."""

    def write(self, report: Report) -> bool:
        """Only to `report.json`. An earlier report's page would now contradict it, and goes."""
        self._folder.remove(self._folder.report_file(PAGE))
        return self._save(REPORT, render_json(report))

    def publish(self, report: Report, postscript: str = "", *, recall: bool = True) -> None:
        """Print the report, or only recall it if its verdict has been printed already."""
        verdict = verdict_of(report.findings[0])
        if inner := reported_inside(report.findings[0], self._folder, self._started):
            is_new, self.said = not self.said or verdict.identity != self.said.identity, verdict
            if inner != self._folder.top:  # The inner run saw more, so its report stays.
                self.write(report)
            if is_new:
                self.notify(report, report.findings[0], may_be_echo=True)
            return
        saved = self.write(report)
        if self.said and verdict.identity == self.said.identity:
            where = f", and in {self._folder.top}" if saved else "."
            self._say(f"firstfault: {_plain(report.findings[0].summary)} The report is above{where}" if recall else "")
        else:
            self._print(report, saved, postscript)
            self.notify(report, report.findings[0])
        self._remember(verdict)
        if saved:
            self._save_page(report)

    def warn(self, report: Report, about: Sequence[Finding], *, write: bool, notify: bool = True) -> None:
        """Print a report for the sake of some of its warnings, unless those have been printed already."""
        saved, causes = write and self.write(report), {each.cause for each in about}
        if causes - self.warned:
            self.warned |= causes
            self._print(report, saved, "")
            if notify:
                self.notify(report, about[0])

    def notify(self, report: Report, about: Finding, *, may_be_echo: bool = False) -> None:
        """Run the `--on-report` command, and wait for it: the launcher may end this process next.

        `may_be_echo` is for a failure of which an inner run may have known more.
        """
        if not self._told:
            return
        self._told.add(about.cause, *[FAILURE] * (about in report.findings))
        if may_be_echo and self._told.inside(FAILURE, wait=False):
            return
        if has(about.cause, Trait.LASTING | Trait.CHRONIC) and self._told.inside(about.cause, wait=True):
            return
        if problem := notify(self._told.command, render_json(report).encode(), self._environment):
            self._say(f"firstfault: the --on-report command {_plain(problem)}")

    def relay(self, verdict: Verdict) -> None:
        """Another watcher has printed the report, so this one says one line at most."""
        if verdict.is_warning:
            self.warned.add(verdict.cause)
            return
        if not self.said or verdict.identity != self.said.identity:
            self._say(f"firstfault: {_plain(verdict.line)} The report is in {self._folder.top}")
        self._remember(verdict)

    def withdraw(self, why: str | None) -> None:
        """What was reported is over. `why` is None where another watcher printed the report."""
        if why:
            self._say(f"firstfault: {why}. The report above is withdrawn.")
            for name in (REPORT, PAGE):
                self._folder.remove(self._folder.report_file(name))
        self.said = None
        leave_message(self._environment, "")

    def _save(self, name: str, text: str) -> bool:
        path = self._folder.report_file(name)
        saved = self._folder.write(path, text.encode())
        if saved and path and path.name != name and name not in self._renamed:
            self._renamed.add(name)
            self._say(f"firstfault: {path.with_name(name)} is not ours, so the report is in {path.name} beside it.")
        return saved

    def _save_page(self, report: Report) -> None:
        """Last, since it is slow and the watcher may soon be killed."""
        with logged(_logger, "writing the web page"):
            from firstfault.render.html import render_html

            self._save(PAGE, render_html(report))

    def _print(self, report: Report, saved: bool, postscript: str) -> None:
        from firstfault.render.terminal import render_text

        shown = replace(report, warnings=tuple(w for w in report.warnings if not has(w.cause, Trait.GAP)))
        where = f"{LAST_LINE}{self._folder.top}" if saved else ""
        text = render_text(shown, color=wants_color(sys.stderr), width=width_of(sys.stderr))
        self._say(f"\n{text.rstrip()}\n\n{where}".rstrip() + (postscript and f"\nfirstfault: {postscript}"))

    def _remember(self, verdict: Verdict) -> None:
        self.said = verdict
        leave_message(self._environment, f"{_plain(verdict.line)} Evidence: {self._folder.top}")


def verdict_of(first: Finding, *, is_warning: bool = False) -> Verdict:
    """In one line, for the job's other watchers and for Kubernetes."""
    site = next((launch.site for launch in first.launches[:1]), first.site)
    place = ", ".join(filter(None, [words.who(first.rank, first.host), words.place(site) if site else ""]))
    line = f"{first.cause} ({first.confidence}){place and ', '}{place}: {first.summary}"
    identity = repr((first.cause, first.confidence, first.host, first.pid, site and (site.file, site.line)))
    return Verdict(identity, line, first.cause, is_warning, is_warning or first.may_be_healthy)


def _plain(text: str) -> str:
    text = printable(clip(text, 600))
    return text if text.endswith(".") else text + "."
