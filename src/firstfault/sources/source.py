"""What a source is, and the evidence that it is given."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import field
from typing import TYPE_CHECKING, TypeVar, cast

from firstfault.core.values import value_type
from firstfault.runs import part_file

if TYPE_CHECKING:
    from firstfault.core.claim import Claim
    from firstfault.core.options import Options
    from firstfault.core.run import Run
    from firstfault.recording.facts import Recording
    from firstfault.runs.folder import Folder
    from firstfault.sources.observer import LiveJob, Observer

T = TypeVar("T")
Claims = Iterable["Claim"]


@value_type
class Case:
    """The evidence on one attempt."""

    runs: Sequence[Run]
    recordings: Sequence[Recording]
    logs: Sequence[str]
    folders: Sequence[str] = ()
    """Each watcher's own."""
    claimed: Sequence[str] = ()
    """The files that some source `reads`, and that are no logs."""
    gaps: list[tuple[str, str]] = field(default_factory=list)
    """What could not be read, as a sentence and its file. Each becomes a warning."""
    live: bool = False
    """`status` has just asked the job."""
    _facts: dict[object, object] = field(default_factory=dict, init=False, repr=False)

    def parts(self, kind: str, newest_version: int, shape: type[T]) -> list[T]:
        """What observers saved under this kind, in every folder. Those that can't be read go to `gaps`."""
        return part_file.load(self.folders, kind, newest_version, shape, self.gaps)

    def holds(self, kind: str) -> bool:
        """Whether observers saved anything under this kind."""
        return any(part_file.find(folder, kind) for folder in self.folders)

    def facts(self, read: Callable[[Case], T]) -> T:
        """`read(self)`, done once. This is how one source gets another's facts."""
        if read not in self._facts:
            self._facts[read] = read(self)
        return cast(T, self._facts[read])


class Source:
    """Every step is optional. An exception in one costs only that source, and the report says so."""

    needs: str | None = None
    """The kind of part without which it has nothing to say. It is then not asked, and so imports nothing."""

    def prepare(self, environment: dict[str, str], folder: Folder, options: Options) -> None:
        """Change the environment of a job that is about to start. The job waits for this."""

    def observer(self, job: LiveJob) -> Observer | None:
        """Called once the job has started."""
        return None

    def reads(self, path: str) -> bool:
        """Whether a file given to `explain`, or found in a folder, is this source's to read and no log."""
        return False

    def claims(self, case: Case) -> Claims:
        """Read this subject's files, and say what they show."""
        return ()
