"""Gives the job each signal that was meant for it, exactly once."""

from __future__ import annotations  # macOS has no `struct_siginfo`.

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress

from firstfault.core.run import Sender
from firstfault.core.values import value_type
from firstfault.watcher.job.processes import lineage

HOLD = 0.1
"""Seconds that a sender gets to reach the relay after us, when it signals every process in turn."""
_LEAD = 1.0
"""Seconds by which it may have reached the relay before us."""
_SI_KERNEL = 0x80

STOPS = frozenset({signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU})
_FROM_TERMINAL = STOPS | {signal.SIGINT, signal.SIGQUIT, signal.SIGWINCH}
_ROUTINE = STOPS | {signal.SIGCONT, signal.SIGWINCH, signal.SIGURG}


@value_type
class _Held:
    number: int
    sender: int
    since: float
    due: float


class Forwarder:
    """The job shares our process group, so it has its own copy of whatever the relay received too."""

    def __init__(self, job: int, sent_to_group: Callable[[int, float], bool | None]) -> None:
        self.from_outside: list[int] = []
        self.senders: dict[int, Sender] = {}
        """Of each signal, the first."""
        self._job, self._sent_to_group = job, sent_to_group
        self._parent = os.getppid()
        self._held: list[_Held] = []
        self._before_job = set(signal.sigpending())

    @property
    def is_holding(self) -> bool:
        return bool(self._held)

    def note(self, info: signal.struct_siginfo) -> None:
        number = info.si_signo
        if number not in _ROUTINE and number not in self.from_outside:
            sender = self._sender(info.si_pid)
            self.senders.setdefault(number, sender)
            if sender != "job":
                self.from_outside.append(number)

    def _sender(self, pid: int) -> Sender:
        """A child of the job that runs `kill 0` may be gone by now, or an orphan in our process group."""
        line = list(lineage(pid))
        if self._job in line:
            return "job"
        try:
            is_orphan = pid and os.getpgid(pid) == os.getpgrp() and not {*line[:-1]} & {*lineage(os.getpid())}
        except OSError:
            return "unknown"
        return "unknown" if is_orphan and pid != 1 else "outside"

    def receive(self, info: signal.struct_siginfo, earliest: float) -> None:
        """Deal with a signal that was sent at `earliest` or later."""
        self.note(info)
        number, since = info.si_signo, earliest - _LEAD
        shared = self._was_shared(number, since)
        if number in self._before_job:
            self._before_job.remove(number)
            self._send(self._job, number)
        elif shared or (info.si_code == _SI_KERNEL and number in _FROM_TERMINAL):
            self._follow_job(number)
        else:
            self._held.append(_Held(number, info.si_pid, since, time.monotonic() + HOLD))

    def release_due(self) -> None:
        while self._held and self._held[0].due <= time.monotonic():
            held = self._held.pop(0)
            shared = self._was_shared(held.number, held.since)
            if shared:
                self._follow_job(held.number)
            elif held.sender != self._job:
                self._send(self._job, held.number)
            elif shared is not None and self._parent == os.getppid() != 0:
                self._send(self._parent, held.number)  # The job meant its parent, and bare that would be ours.

    def _was_shared(self, number: int, since: float) -> bool | None:
        shared = self._sent_to_group(number, since)
        if shared:
            # `timeout` signals its child and then its group: that is one signal, as the kernel would merge the two.
            self._held = [held for held in self._held if held.number != number]
            while signal.sigtimedwait([number], 0):
                self._sent_to_group(number, since)
        return shared

    def _follow_job(self, number: int) -> None:
        """Bare, the job would lead the group in our place, and so could not have left it as it has now."""
        with suppress(OSError):
            if os.getpgrp() == os.getpid() and os.getpgid(self._job) == self._job:
                os.killpg(self._job, number)

    @staticmethod
    def _send(pid: int, number: int) -> None:
        with suppress(OSError):
            os.kill(pid, number)
