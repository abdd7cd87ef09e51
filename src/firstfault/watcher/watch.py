"""Follows a running job, and decides when there is something to say."""

from __future__ import annotations

import logging
import os
import shutil
import signal
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from firstfault.core.log import logged
from firstfault.core.run import Run
from firstfault.core.wording import signal_name
from firstfault.runs.folder import LINKS
from firstfault.runs.signal_files import ENDED, Requests
from firstfault.sources import all_sources, left_out
from firstfault.sources.observer import LiveJob
from firstfault.watcher.collector import Collector
from firstfault.watcher.dead_engine import ends_with_dead_engine
from firstfault.watcher.evidence import OwnEvidence, Subject
from firstfault.watcher.job.ending import Ending
from firstfault.watcher.job.stopping import stop_job
from firstfault.watcher.questions import Answerer
from firstfault.watcher.setup import Setup
from firstfault.watcher.termination_log import leave_message

if TYPE_CHECKING:
    from firstfault.watcher.peers import Verdict
    from firstfault.watcher.reporter import Reporter

_logger = logging.getLogger(__name__)

GRACE_SECONDS = 3.0
"""After a fault, how long the job gets to print its assertion and traceback, and to end, before the report."""
_PRUNING_SECONDS = 2.0


class Watch:
    """One job, from its start to the last word on it. Also the observers' `WatcherControl`."""

    def __init__(self, job: Subject, setup: Setup) -> None:
        self._job, self._setup, self._folder = job, setup, setup.folder
        self._environment, self._options = setup.original, setup.options
        self._evidence = OwnEvidence(job, setup)
        self._collector = self._evidence.collector
        self._ended = threading.Event()
        self._speaking = threading.Lock()
        self._made: Reporter | None = None
        self._is_hang_dismissed = False
        self._pruning: threading.Thread | None = None

    def start(self) -> None:
        """Begin to collect recordings."""
        # Or importing NumPy would start a spinning thread on each of the job's cores. The job has its own environment.
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        self._evidence.save_run()
        if self._setup.listener:
            self._add_observers(self._collector)
            self._collector.start(self._setup.listener, self._job.pid)
            threading.Thread(target=self._report_early, daemon=True).start()
        if self._folder.chosen and not self.run().task:
            self._pruning = threading.Thread(target=self._prune, daemon=True)
            self._pruning.start()

    def finish(self, ending: Ending) -> None:
        """The job has ended: report, or leave quietly."""
        ended_at = time.time()
        self._ended.set()
        self._collector.stop()
        if links := self._folder.file(LINKS):
            shutil.rmtree(links, ignore_errors=True)
        self._evidence.change(
            exit_code=ending.code,
            signal=ending.signal,
            signal_name=signal_name(ending.signal) if ending.signal else None,
            received=tuple(map(signal_name, ending.forwarded)),
            ended_at=ended_at,
            senders={signal_name(number): sender for number, sender in ending.senders.items()},
            status_unknown=ending.code is None and ending.signal is None,
        )
        with logged(_logger, "reading the job's last output"):
            if ending.code == 0 and not self.run().was_told_to_stop:
                self._evidence.change(lost_engine=ends_with_dead_engine(self._job.output_files()))
        with self._speaking:
            if self._made and self.run().succeeded and not self.run().was_told_to_stop:
                self._withdraw_hang()
                self._reporter.withdraw_waits()
            failed = (self._folder.chosen or not self._is_plainly_healthy()) and self._conclude()
            if not failed:
                self.last_words("")
                self._folder.discard()
            if not (self._made and self._made.only_relays) and (problems := self._evidence.problems()):
                self._job.say(f"firstfault: {' '.join(problems[:3])}")
        if self._pruning:
            self._pruning.join(_PRUNING_SECONDS)

    def run(self) -> Run:
        return self._evidence.run

    def name_job(self, meeting: str | None) -> str | None:
        if meeting and meeting != self.run().meeting:
            self._evidence.change(meeting=meeting)
            self._evidence.save_run()
        return self.run().job if self._folder.chosen else None

    def other_folders(self) -> list[str]:
        from firstfault.watcher.peers import Peers

        return [each.path for each in peers.others()] if (peers := Peers.of(self._folder, self.run())) else []

    def hang(self, lasts: Callable[[], bool]) -> None:
        self._is_hang_dismissed = False
        self._soon(lambda: self._report_hang(lasts, found_here=True))

    def hang_elsewhere(self) -> None:
        self._soon(lambda: self._report_hang(lambda: True, found_here=False))

    def all_clear(self, *, restarted: bool) -> None:
        self._soon(lambda: self._withdraw_hang(restarted=restarted))

    def is_hang_dismissed(self) -> bool:
        return self._is_hang_dismissed

    def alert(self, cause: str, *, may_end_job: bool = False) -> None:
        self._soon(lambda: self._report_alert(cause, may_end_job=may_end_job))

    def withdraw(self, cause: str, why: str) -> None:
        self._soon(lambda: self._reporter.withdraw_alert(cause, why))

    def last_words(self, text: str) -> None:
        if not (self._made and self._made.announcer.said):
            leave_message(self._environment, text)

    @property
    def _reporter(self) -> Reporter:
        """Needs `_speaking`. A healthy run has none, and imports nothing that makes reports."""
        if self._made is None:
            from firstfault.watcher.reporter import Reporter

            self._made = Reporter(self._job.say, self._setup, self.run)
        return self._made

    def _add_observers(self, collector: Collector) -> None:
        job = LiveJob(
            self._job.pid,
            self._folder,
            self._environment,
            self._options,
            lambda: collector.watched,
            collector.faulted.set,
            self,
            self._job.say,
            collector.observers,
        )
        collector.observers.append(Answerer(job))
        for name, source in all_sources().items():
            try:
                collector.observers += filter(None, [source.observer(job)])
            except Exception as error:
                _logger.exception("%s has no observer", name)
                collector.gaps.append(left_out(name, error))

    def _prune(self) -> None:
        with logged(_logger, "pruning"):
            if self._folder.top and sum(not name.startswith(".") for name in os.listdir(self._folder.top)) > 2:
                from firstfault.watcher.pruning import prune

                prune(self._folder.top, time.time() + self.run().clock_offset, self._environment)

    def _is_plainly_healthy(self) -> bool:
        return not (self._made and self._made.hang) and not self._evidence.shows_trouble()

    def _soon(self, action: Callable[[], object]) -> None:
        threading.Thread(target=self._while_running, args=(action,), daemon=True).start()

    def _while_running(self, action: Callable[[], object]) -> None:
        # If this fails, `finish` tries again, and says what went wrong.
        with self._speaking, logged(_logger, "reporting while the job runs"):
            if not self._ended.is_set():
                action()

    def _report_early(self) -> None:
        self._collector.faulted.wait()
        if not self._ended.wait(GRACE_SECONDS):
            self._while_running(lambda: self._reporter.report_fault(self._evidence.case()))

    def _report_hang(self, lasts: Callable[[], bool], *, found_here: bool) -> None:
        if found_here or self._options.kill_on_hang:
            verdict = self._reporter.report_hang(
                self._evidence.case(),
                lambda verdict: self._outlook(verdict) if lasts() else None,
                found_here=found_here,
            )
            _logger.debug("the wait is %s", "a hang" if verdict else "no hang")
            self._is_hang_dismissed = not verdict
            self._end_job_for(verdict)

    def _report_alert(self, cause: str, *, may_end_job: bool) -> None:
        outlook = self._outlook if may_end_job else lambda _: "the job is left running."
        verdict = self._reporter.report_alert(cause, self._evidence.case(), outlook)
        self._end_job_for(verdict if may_end_job else None)

    def _outlook(self, verdict: Verdict) -> str:
        kill = self._options.kill_on_hang and not verdict.spares_job
        return "ending the job (--on-hang kill)." if kill else "the job is left running, in case it goes on."

    def _end_job_for(self, verdict: Verdict | None) -> None:
        if verdict and self._options.kill_on_hang and not verdict.spares_job:
            self._evidence.change(stopped_for_hang=True)
            self._collector.each(lambda observer: observer.before_kill())
            stop_job(self._job.pid)

    def _withdraw_hang(self, *, restarted: bool = False) -> None:
        if not self.run().stopped_for_hang and not self._evidence.has_fault():
            self._reporter.withdraw_hang(restarted=restarted)

    def _conclude(self) -> bool:
        """Write the final report. True if it has anything to show."""
        self._evidence.restore_folder()
        self._collector.close_all()
        case = self._evidence.case()
        Requests(self._folder).mark(ENDED)
        interrupted = self.run().signal == signal.SIGINT or signal.SIGINT.name in self.run().received
        # Whoever pressed Ctrl-C knows why the job stopped.
        quiet = interrupted and not self._evidence.has_fault() and not self._reporter.announcer.said
        if not quiet and not self._is_plainly_healthy() and self._reporter.report_end(case):
            return True
        if self._folder.chosen:
            self._reporter.write_without_failure(case)
        return False
