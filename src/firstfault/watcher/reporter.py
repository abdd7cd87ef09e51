"""Makes a watcher's reports: alone, or as one of several that share a job and a folder."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal

from firstfault.catalogue import Trait, has
from firstfault.core.report import Report
from firstfault.core.run import Run
from firstfault.explanation import explain_run
from firstfault.runs.signal_files import await_answers
from firstfault.sources.source import Case
from firstfault.watcher.announcer import Announcer, verdict_of
from firstfault.watcher.peers import Peers, Verdict
from firstfault.watcher.setup import Setup

Episode = Literal["fault", "hang", "end"]
Outlook = Callable[[Verdict], str | None]
"""Says what becomes of the job after that verdict. None if the wait is over by now."""

_ENDING_SECONDS = 2.0


class Reporter:
    """One thread at a time may use it. Each `case` is this watcher's own evidence."""

    def __init__(self, say: Callable[[str], None], setup: Setup, run: Callable[[], Run]) -> None:
        self._folder, self._run, self._started = setup.folder, run, setup.started + run().clock_offset
        self.announcer = Announcer(say, setup.folder, setup.original, self._started, setup.told)
        self.hang: Literal["printed", "relayed"] | None = None
        self.only_relays = False
        self._alerts: set[str] = set()
        """The causes of those that this watcher has printed, and not withdrawn."""

    def report_fault(self, case: Case) -> None:
        """For a job that lives on after its fault, as a server or a launcher does."""
        if not self._peers() or explain_case(case).findings:
            self._report("fault", case)

    def report_hang(self, case: Case, outlook: Outlook, *, found_here: bool) -> Verdict | None:
        """None if the evidence of all the job's watchers shows none."""
        if verdict := self._report("hang", case, outlook, may_speak=found_here):
            self.hang = "relayed" if self.only_relays else "printed"
        return verdict

    def withdraw_hang(self, *, restarted: bool) -> None:
        """Leave no failure behind."""
        if self.hang:
            why = (
                "the ranks were started again after that hang"
                if restarted
                else "the job has gone on, so that was no hang"
            )
            self.announcer.withdraw(why if self.hang == "printed" else None)
            if self.hang == "printed" and (peers := self._peers()):
                peers.release("hang")
            self.hang, self.only_relays = None, False

    def report_alert(self, cause: str, case: Case, outlook: Callable[[Verdict], str]) -> Verdict | None:
        """On a job that lives on, stalled or diverged, say. None if all its watchers' evidence does not show that."""
        peers, is_new = self._peers(), cause not in self._alerts
        if peers is None:
            return self._alert(cause, case, outlook)
        if not is_new or peers.claim(cause):
            return peers.speak(cause, lambda: self._alert(cause, peers.joined(case, cause), outlook), may_recur=is_new)
        if verdict := peers.verdict(cause, wait=True):
            self.announcer.relay(verdict)
        return verdict

    def withdraw_alert(self, cause: str, why: str) -> None:
        """Leave no failure behind, unless another has been reported since."""
        printed, said = cause in self._alerts, self.announcer.said
        self._alerts.discard(cause)
        if printed and (peers := self._peers()):
            peers.release(cause)
        if said and said.cause == cause:
            self.announcer.withdraw(why if printed else None)

    def withdraw_waits(self) -> None:
        """The job has ended well, so it did not wait for good."""
        if (said := self.announcer.said) and has(said.cause, Trait.WAITING):
            self.withdraw_alert(said.cause, "the job has gone on")

    def report_end(self, case: Case) -> bool:
        """False if there is nothing to show."""
        # Where the job itself ended well, this watcher's own evidence must give a reason to involve the others.
        own = explain_case(case) if self._run().succeeded or self._run().status_unknown else None
        if (own is None or own.findings or self.hang) and self._report("end", case):
            return True
        if own and (chronic := [each for each in own.warnings if has(each.cause, Trait.CHRONIC)]):
            is_first = not (peers := self._peers()) or peers.claim("warning")
            self.announcer.warn(own, chronic, write=not self._is_superseded(), notify=is_first)
            return True
        return False

    def write_without_failure(self, case: Case) -> None:
        """Of a launcher's many tasks the first does that, and calls the job healthy only if all ended well."""
        if self._run().task or self._is_superseded():
            return
        peers = self._peers()
        report = explain_case(peers.joined(case, "warning") if peers and self.announcer.warned else case)
        if peers and report.outcome == "healthy":
            await_answers([each.path for each in peers.others()], math.inf, _ENDING_SECONDS)
            ends = [each.run and each.run.succeeded for each in peers.others()]
            if len(ends) + 1 < (self._run().tasks or 0) or not all(ends):
                report = replace(report, outcome="unknown")
        if not self._is_superseded():
            self.announcer.write(report)

    def _peers(self) -> Peers | None:
        return Peers.of(self._folder, self._run())

    def _report(
        self, episode: Episode, case: Case, postscript: Outlook | None = None, *, may_speak: bool = True
    ) -> Verdict | None:
        """Publish the report, or one line if another watcher of the job does that. None if there is no failure."""
        peers = self._peers()
        if peers is None:
            return self._publish(explain_case(case), postscript)
        if may_speak and peers.claim(episode):
            publish = partial(self._publish_for, peers, episode, case, postscript)
            return peers.speak(episode, publish, may_recur=episode != "end")
        if verdict := peers.verdict(episode, wait=True):
            self.only_relays = True
            self.announcer.relay(verdict)
            return verdict
        return None if episode == "hang" else self._publish(explain_case(case), postscript)

    def _publish_for(self, peers: Peers, episode: Episode, case: Case, postscript: Outlook | None) -> Verdict | None:
        report = explain_case(peers.joined(case, episode))
        causes = [each.cause for each in report.findings[:1]]
        earlier = (peers.verdict(each, wait=False) for each in ("hang", "fault", *causes))
        self.announcer.said = self.announcer.said or next(filter(None, earlier), None)
        return self._publish(report, postscript)

    def _publish(self, report: Report, postscript: Outlook | None) -> Verdict | None:
        if not report.findings:
            return None
        first = report.findings[0]
        if has(first.cause, Trait.BARE_EXIT) and not (self._run().signal or report.saved):
            if not self._is_superseded():
                self.announcer.write(report)
                self.announcer.notify(report, first, may_be_echo=True)
            return None  # The job's own last words are on the screen already.
        said_after = postscript(verdict_of(first)) if postscript else ""
        # What a job runs on with is no hang, and has had an alert of its own.
        if said_after is None or (postscript and has(first.cause, Trait.LASTING)):
            return None
        self.only_relays = False
        self.announcer.publish(report, said_after, recall=not self._run().stopped_for_hang)
        return self.announcer.said

    def _alert(self, cause: str, case: Case, outlook: Callable[[Verdict], str]) -> Verdict | None:
        report = replace(explain_case(replace(case, live=True)), processes=())
        about = next((each for each in (*report.findings, *report.warnings) if each.cause == cause), None)
        if about is None:
            return None
        verdict = verdict_of(about, is_warning=about not in report.findings[:1])
        if verdict.is_warning:
            self.announcer.warn(report, [about], write=True)
        else:
            self.announcer.publish(report, outlook(verdict), recall=False)
        self._alerts.add(cause)
        return verdict

    def _is_superseded(self) -> bool:
        """Whether another watcher that shares the folder has reported a failure since this one started."""
        report = self._folder.report_file()
        try:
            return bool(report and report.stat().st_mtime > self._started and b'"failed"' in report.read_bytes()[:80])
        except OSError:
            return False


def explain_case(case: Case) -> Report:
    """Leaves `case` as it is."""
    return explain_run(replace(case, gaps=[*case.gaps]))
