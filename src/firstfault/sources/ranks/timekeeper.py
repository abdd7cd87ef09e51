"""Measures for how long each of the job's processes has waited, for other ranks or for its GPU."""

import logging
import time
from collections.abc import Callable, Sequence

from firstfault.recording import layout
from firstfault.recording.process import Watched
from firstfault.sources.ranks import agent_link
from firstfault.sources.ranks.gpu_progress import Stall
from firstfault.sources.ranks.process_table import ProcessTable
from firstfault.sources.ranks.tracked_process import Tracked

_logger = logging.getLogger(__name__)

_POLLS = 20
"""How often a rank is asked within the time that makes a hang."""
_LONGEST_ROUND_SECONDS = 15.0


class Timekeeper:
    """With a `hang_after` of 0, no wait is too long."""

    def __init__(self, processes: ProcessTable, watched: Callable[[], Sequence[Watched]], hang_after: float) -> None:
        self._stalls: dict[int, Stall] = {}
        self._processes, self._watched, self._hang_after = processes, watched, hang_after
        self._polled_at = 0.0
        self._checked_at = self._awake_since = time.monotonic()

    def poll(self, *, alerted: bool) -> None:
        """Sample the GPUs, and ask the ranks: in every round of an incident, and otherwise now and then."""
        for watched in self._watched():
            stall = self._stalls.get(watched.process.pid)
            if not watched.closed and (stall is None or stall.watched is not watched):
                self._stalls[watched.process.pid] = Stall(watched)
        self._stalls = {pid: stall for pid, stall in self._stalls.items() if not stall.watched.closed}
        for stall in self._stalls.values():
            stall.sample()
        interval = self._hang_after / _POLLS
        if not alerted and (not interval or time.monotonic() - self._polled_at < interval):
            return
        self._polled_at = time.monotonic()
        self.note_activity()
        for tracked in self._processes.living():
            if tracked.line and tracked.has_peers:
                due = tracked.quiet + interval >= self._hang_after > 0 and not tracked.has_fresh_collectives
                due = due and tracked.process.pid not in self.faulted()
                otherwise = agent_link.STACKS if tracked.quiet or alerted else agent_link.PROGRESS
                tracked.line.ask(agent_link.EVERYTHING if due else otherwise)

    def note_activity(self) -> None:
        """Add to each process's facts whether it has worked since the last call."""
        longest_gap = max(2 * self._hang_after / _POLLS, _LONGEST_ROUND_SECONDS)
        launches = {each.process.pid: layout.Header.parse(each.raw_header()).launches for each in self._watched()}
        for tracked in self._processes.living():
            tracked.activity.sample(launches.get(tracked.process.pid, 0), longest_gap)
            tracked.update(is_working=not tracked.activity.idle, is_launching=tracked.activity.is_launching)

    def note_stalls(self) -> None:
        """Add what each process's GPU has not finished."""
        for tracked in self._processes.living():
            if not tracked.frozen and (stall := self._stalls.get(tracked.process.pid)):
                stall.sample()
                launches, gpu = stall.unfinished()
                tracked.update(unfinished=launches, gpu=gpu, stalled=round(stall.seconds, 1) if launches else 0.0)
                tracked.update(lacks_marks=stall.watched.lacks_marks())

    def has_watched_long_enough(self) -> bool:
        """Time for which the job was suspended, and the watcher with it, is no wait."""
        now = time.monotonic()
        if now - self._checked_at > max(self._hang_after / 2, _LONGEST_ROUND_SECONDS):
            _logger.debug("no round for %.0f s, so waits count from now", now - self._checked_at)
            self._awake_since = now
        self._checked_at = now
        return now - self._awake_since >= self._hang_after

    def overdue(self) -> list[Tracked]:
        """Those that have waited for long enough. A process that is merely idle is none of them."""
        found = []
        for tracked in self._processes.living() if self._hang_after else ():
            stall = self._stalls.get(tracked.process.pid)
            on_gpu = stall and stall.seconds >= self._hang_after and stall.unfinished()[0]
            if on_gpu or tracked.waited() >= self._hang_after:
                found.append(tracked)
        return found

    def position(self, tracked: Tracked) -> object:
        """Changes when the process or its GPU moves."""
        stall = self._stalls.get(tracked.process.pid)
        return tracked.progress, tracked.place, stall and stall.position, tracked.facts.ended_at

    def faulted(self) -> set[int]:
        """The ids of the processes whose context has died."""
        return {each.process.pid for each in self._watched() if each.has_fault()}
