"""The facts about one `firstfault run`."""

from collections.abc import Mapping
from dataclasses import field
from typing import Literal

from firstfault.core.values import value_type

Sender = Literal["outside", "job", "unknown"]
CRASH_SIGNALS = frozenset({"SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGABRT", "SIGTRAP", "SIGSYS"})
ORDERS_TO_STOP = frozenset({"SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGPIPE"})


@value_type
class Run:
    """A command that was watched on one machine. Times are seconds since the epoch."""

    command: tuple[str, ...]
    host: str
    started: float
    seen: float
    """When the watcher last wrote this."""
    exit_code: int | None = None
    signal: int | None = None
    """With `exit_code`: neither is set while the job runs, or if the watcher was killed."""
    signal_name: str | None = None
    received: tuple[str, ...] = ()
    """The signals that came from outside, by name."""
    gaps: tuple[str, ...] = ()
    """What went unrecorded, each as a sentence."""
    machine: Mapping[str, str] = field(default_factory=dict)
    source: str = ""
    status_unknown: bool = False
    """The job ended, but its watcher was not its parent."""
    stopped_for_hang: bool = False
    """The watcher ended the job, under `--on-hang kill`."""
    start: str | None = None
    """What `srun` or `mpirun` calls this start of the job. All its tasks have the same."""
    meeting: str | None = None
    """Without such a launcher, where the ranks meet. Other starts may have the same."""
    group: str | None = None
    """Runs that share it are one attempt, whatever else they say: the workers of a Ray job."""
    task: int | None = None
    tasks: int | None = None
    """With `task`: which of how many the launcher started this watcher as."""
    clock_offset: float = 0.0
    """What to add to this machine's times to get those of the file server, which all nodes share."""
    ended_at: float | None = None
    senders: Mapping[str, Sender] = field(default_factory=dict)
    """Who sent each signal that reached the watcher, by the signal's name."""
    lost_engine: bool = False
    """A server that nobody told to stop exited with 0 after its engine's death."""

    @property
    def job(self) -> str | None:
        """The name that it shares with the job's other watchers, if it can have any."""
        return None if self.group else self.start or self.meeting

    @property
    def succeeded(self) -> bool:
        """Whether it exited with 0, and meant it."""
        return self.exit_code == 0 and not self.lost_engine

    @property
    def was_told_to_stop(self) -> bool:
        """By a scheduler, a user or `--on-hang kill`. A server then exits with 0, even one that hung."""
        return self.stopped_for_hang or not ORDERS_TO_STOP.isdisjoint(self.received)

    @property
    def ended(self) -> bool:
        """Whether the job's end was seen."""
        return self.exit_code is not None or self.signal is not None or self.status_unknown
