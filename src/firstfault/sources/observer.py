"""The watcher's hooks: what a source can do while a job runs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Protocol, TypeVar

from firstfault.core.values import value_type
from firstfault.runs import part_file

if TYPE_CHECKING:
    from firstfault.core.options import Options
    from firstfault.core.run import Run
    from firstfault.device.memory import DeviceMemory
    from firstfault.recording.channel import Call
    from firstfault.recording.facts import Recording
    from firstfault.recording.process import Watched
    from firstfault.recording.snapshot import Snapshot
    from firstfault.runs.folder import Folder

_Kind = TypeVar("_Kind", bound="Observer")


class WatcherControl(Protocol):
    """What an observer can ask of the watcher. None of it waits for a report."""

    def run(self) -> Run:
        """What is known of the run so far."""

    def name_job(self, meeting: str | None) -> str | None:
        """Note where the ranks meet. Returns the job's name, if other watchers may share it."""

    def other_folders(self) -> list[str]:
        """Those of the job's other watchers. It reads the disk."""

    def hang(self, lasts: Callable[[], bool]) -> None:
        """Processes here have waited for too long. `lasts` is asked just before that is reported."""

    def hang_elsewhere(self) -> None:
        """Another watcher of the job has found that."""

    def all_clear(self, *, restarted: bool) -> None:
        """The processes that waited here have gone on, or their launcher has replaced them."""

    def is_hang_dismissed(self) -> bool:
        """Whether the evidence of all the job's watchers showed the last hang to be none."""

    def alert(self, cause: str, *, may_end_job: bool = False) -> None:
        """Have this reported now, if the evidence of all the job's watchers shows it. It is printed only once."""

    def withdraw(self, cause: str, why: str) -> None:
        """What an alert was about is over. `why` is a clause."""

    def last_words(self, text: str) -> None:
        """What to leave behind if the watcher is killed next."""


@value_type
class LiveJob:
    """A running job, as an observer sees it."""

    pid: int
    folder: Folder
    environment: Mapping[str, str]
    """The job's own, without the recorder."""
    options: Options
    watched: Callable[[], Sequence[Watched]]
    """The processes that have used CUDA so far."""
    alarm: Callable[[], None]
    """Has the report made and shown soon, though the job lives on."""
    watch: WatcherControl
    say: Callable[[str], None]
    """Prints one line of ours on the job's stderr."""
    observers: Sequence[Observer] = ()

    def observer(self, kind: type[_Kind]) -> _Kind:
        """That of a source which is listed before the caller's."""
        return next(each for each in self.observers if isinstance(each, kind))

    def recorded(self, pid: int) -> Watched | None:
        """The latest of those with this id."""
        return next((each for each in reversed(self.watched()) if each.process.pid == pid), None)

    def save(self, name: str, version: int, content: object) -> None:
        """Replace one of the source's files in the run's folder. `name` is its kind, or `KIND-ANYTHING`."""
        part_file.save(self.folder, name, version, content)


@value_type
class HeldProcess:
    """A process whose context has just died. It waits, with its GPU memory as it was."""

    watched: Watched
    snapshot: Snapshot
    """Its last one. Notes that are added to it are saved with it."""
    memory: DeviceMemory
    """Shared by all observers, with time for a diagnosis. To save much, make another from `call`."""
    call: Call

    def recording(self) -> Recording:
        """With the notes that earlier observers have added."""
        from firstfault.recording.reader import parse_snapshot

        return parse_snapshot(self.snapshot, self.watched.name)


class Observer:
    """Every step is optional, and they may run on several threads at once. An exception becomes a noted gap."""

    letters = b""
    """The first bytes of the messages from the job that are this observer's."""
    overhears = b""
    """Those of another observer's messages that this one hears after it, without their descriptors."""

    def hear(self, message: bytes, descriptors: list[int], call: Call) -> None:
        """On a thread of its own. The descriptors are now the observer's; the connection is closed afterwards."""

    def round(self) -> None:
        """Every few seconds while the job runs. The watcher may be killed at any time, so save what matters."""

    def while_held(self, held: HeldProcess) -> None:
        """At a process's first sticky error. Observers take turns, in the order in which their sources are listed."""

    def after_snapshot(self, watched: Watched, snapshot: Snapshot) -> None:
        """Before a last snapshot is saved: once its process is let go or has ended, and after its agent spoke."""

    def ask_agent(self, watched: Watched, snapshot: Snapshot, agent: Call) -> None:
        """When a process's agent calls, after a fault."""

    def when_asked(self) -> None:
        """Another watcher or `status` is about to read the files. It waits, so be quick."""

    def before_kill(self) -> None:
        """Before `--on-hang kill` ends the job."""

    def save(self) -> None:
        """Just before a report is made, and at the job's end: bring the files up to date."""

    def has_news(self) -> bool:
        """Whether a job that exits with 0 still deserves a diagnosis."""
        return False
