"""Notices that a job makes no progress, and keeps `stalls.ffpart`."""

from __future__ import annotations

import logging
import os
import threading
import time
from dataclasses import replace

from firstfault.recording import layout
from firstfault.runs import part_file
from firstfault.sources.observer import LiveJob, Observer
from firstfault.sources.ranks import inspection
from firstfault.sources.ranks.facts import Member
from firstfault.sources.ranks.observer import RankObserver
from firstfault.sources.ranks.tracked_process import Tracked
from firstfault.sources.stalls.facts import KIND, VERSION, Standstill, Wait
from firstfault.sources.stalls.kernel_waits import awaited_file
from firstfault.sources.stalls.loops import place_of
from firstfault.sources.stalls.waits import PATIENCE, frames_of, is_anothers_matter, limit_of, wait_of
from firstfault.sources.steps.observer import StepObserver
from firstfault.sources.steps.phases import phase_of

_logger = logging.getLogger(__name__)

_CAUSE = "stalled"
_LONGEST_ROUND_SECONDS = 15.0


class StallObserver(Observer):
    """Progress is a step, a launch or a collective. Without any, the job is idle if none of its processes works."""

    def __init__(self, job: LiveJob) -> None:
        self._job, self._ranks, self._steps = job, job.observer(RankObserver), job.observer(StepObserver)
        self._progress: object = None
        self._silent = self._idle = self._longest_pause = self._looked_after = self._collective_at = 0.0
        self._round_at = time.monotonic()
        self._had_reason = False
        self._stall: Standstill | None = None
        self._lock = threading.RLock()

    def round(self) -> None:
        with self._lock:
            self._measure()
            limit = self._limit()
            is_due = self._idle >= limit or self._silent >= max(limit, PATIENCE)
            # Again and again, since a pause that had a reason may end in a stall, and so may another node's work.
            if not is_due or self._silent - self._looked_after < limit or not self._principals():
                return
            self._looked_after = self._silent
            self._ranks.look()
            self._measure()
            standstill = self._judge(limit)
            self._had_reason = standstill.is_excused
            _logger.debug("a pause of %.0f s is %s", self._silent, standstill.waits or "no stall")
            if standstill.waits:
                self._stall = standstill
                self._job.save(KIND, VERSION, standstill)
                self._job.watch.alert(_CAUSE, may_end_job=True)

    def when_asked(self) -> None:
        """Another watcher's stall is none if the ranks here have a reason to keep it waiting."""
        with self._lock:
            if not self._stall and self._principals():
                # Those that are not due yet still lend their stacks.
                self._job.save(KIND, VERSION, replace(self._judge(self._limit() / 2), waits=()))

    def save(self) -> None:
        with self._lock:
            run = self._job.watch.run()
            has_finished = run.succeeded and not run.was_told_to_stop
            if self._stall and (has_finished or self._progress != self._progress_now()):
                self._clear()

    def _measure(self) -> None:
        now, progress = time.monotonic(), self._progress_now()
        passed, self._round_at = min(now - self._round_at, _LONGEST_ROUND_SECONDS), now
        self._silent = self._silent + passed if progress == self._progress else 0.0
        idle = min((each.activity.idle for each in self._ranks.living()), default=0.0)
        idle, before = min(idle, self._silent), self._idle
        if not self._silent and self._steps.living() and not self._had_reason:
            self._longest_pause = max(self._longest_pause, before)
        self._progress, self._idle = progress, idle
        self._had_reason &= bool(self._silent)
        self._looked_after = min(self._looked_after, self._silent)
        if self._stall and not self._silent:
            self._clear()

    def _progress_now(self) -> object:
        """Processes that have ended stay in it: to be killed is no progress."""
        steps = [(each.pid, each.position.host_step) for each in self._steps.everyone()]
        launches = [layout.Header.parse(each.raw_header()).launches for each in self._job.watched()]
        self._collective_at = max([self._collective_at, *(each.progressed_at for each in self._ranks.living())])
        return steps, launches, self._collective_at

    def _clear(self) -> None:
        if not self._job.watch.run().stopped_for_hang:
            self._stall = None
            part_file.remove(self._job.folder, KIND)
            self._job.watch.withdraw(_CAUSE, "the job has gone on, so that was no stall")

    def _limit(self) -> float:
        return limit_of(self._job.options.hang_after, self._pace(), self._longest_pause)

    def _pace(self) -> float | None:
        return max(filter(None, (each.pace for each in self._steps.living())), default=None)

    def _principals(self) -> list[Tracked]:
        """Those that train, have joined a process group or use a GPU."""
        on_gpu = {each.process.pid for each in self._job.watched() if not each.closed}
        return [each for each in self._ranks.living() if each.line or each.process.pid in on_gpu]

    def _judge(self, limit: float) -> Standstill:
        """From the stacks of the last look."""
        is_idle, is_overdue = self._idle >= limit, self._silent >= PATIENCE
        excused = Standstill(os.uname().nodename, time.time(), is_excused=True)
        if not is_idle and not is_overdue:
            return excused
        for each in self._ranks.living():
            each.read_dumps()
        members = {each: inspection.with_sources(each) for each in self._ranks.living()}
        principals = [each for each in self._principals() if each in members]
        has_reason = any(phase_of(frames_of(members[each])) for each in principals)
        if any(is_anothers_matter(members[each]) for each in principals) or (
            has_reason and not (is_idle and is_overdue)
        ):
            return excused
        waits = [wait for each in principals if (wait := self._wait_of(each, members[each], is_idle))]
        return Standstill(
            os.uname().nodename,
            time.time(),
            round(self._idle if is_idle else self._silent, 1),
            self._pace(),
            tuple(replace(each, is_sure=False) if has_reason else each for each in waits),
            members=tuple(members.values()),
            notes=self._ranks.notes,
        )

    def _wait_of(self, tracked: Tracked, member: Member, is_idle: bool) -> Wait | None:
        training = next((each for each in self._steps.living() if each.pid == member.pid), None)
        has_pace = training and training.pace is not None
        place = place_of(frames_of(member), training.notes.stack, tracked.directory) if training and has_pace else None
        file = awaited_file(member.pid, member.state)
        return wait_of(member, place, has_worked=bool(tracked.progress), is_idle=is_idle, file=file)
