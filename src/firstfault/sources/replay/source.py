"""Saved launches. They are written while a faulted process is held; a report only says where they are."""

from __future__ import annotations

import itertools
import os
import re
from typing import TYPE_CHECKING

from firstfault.core.values import value_type
from firstfault.sources.observer import HeldProcess, LiveJob, Observer
from firstfault.sources.source import Case, Claims, Source

if TYPE_CHECKING:
    from firstfault.core.options import Options
    from firstfault.runs.folder import Folder

KIND, VERSION = "replay", 1
LIMIT_MEGABYTES = 1024
_LIMIT, _KEEP_IMAGES = "FIRSTFAULT_REPLAY_MB", "FIRSTFAULT_KEEP_IMAGES"
_MOST_PROCESSES = 4
"""A fault on one rank often brings down the rest."""


@value_type
class Outcome:
    """Of saving one process's launches."""

    folder: str | None
    """Its name; None when nothing was saved."""
    size: int = 0
    notes: tuple[str, ...] = ()
    source: str = ""


class Replay(Source):
    needs = KIND

    def prepare(self, environment: dict[str, str], folder: Folder, options: Options) -> None:
        if KIND in options.save:
            environment[_KEEP_IMAGES] = "1"

    def observer(self, job: LiveJob) -> Observer | None:
        return _Saver(job) if KIND in job.options.save else None

    def reads(self, path: str) -> bool:
        return os.path.dirname(path).endswith(".ffreplay")

    def claims(self, case: Case) -> Claims:
        from firstfault.core.claim import Basis, Context, gap
        from firstfault.core.report import Saved

        for each in case.parts(KIND, VERSION, Outcome):
            path = os.path.abspath(os.path.join(os.path.dirname(each.source), each.folder or ""))
            if not each.folder:
                yield gap(Basis.RECORDING, " ".join(each.notes), each.source, unsettles=False)
            elif os.path.isdir(path):
                saved = Saved("replay", path, None, "suspect" if each.notes else "sound", each.size, each.notes)
                yield Context(Basis.RECORDING, saved=(saved,))


class _Saver(Observer):
    def __init__(self, job: LiveJob) -> None:
        self._job, self._count = job, itertools.count(1)
        wanted = job.environment.get(_LIMIT, "").strip() or str(LIMIT_MEGABYTES)
        if not re.fullmatch(r"[0-9]{1,12}", wanted):
            job.say(f"firstfault: {_LIMIT} is not a whole number of megabytes, so {LIMIT_MEGABYTES} is used.")
            wanted = str(LIMIT_MEGABYTES)
        self._limit = int(wanted) << 20

    def while_held(self, held: HeldProcess) -> None:
        if next(self._count) <= _MOST_PROCESSES:
            name = f"{KIND}-{held.watched.name.partition('.')[0]}"
            self._job.save(name, VERSION, self._save(held, name))

    def _save(self, held: HeldProcess, name: str) -> Outcome:
        from firstfault.sources.replay.draft import Draft
        from firstfault.sources.replay.manifest import SUFFIX
        from firstfault.sources.replay.saving import NothingToSave, save_launches

        if (target := self._job.folder.file(name + SUFFIX)) is None:
            return Outcome(None)
        draft = Draft(target)
        if_killed = f"Saving for a replay did not finish. Unless the job still runs, remove {draft.path}."
        self._job.save(name, VERSION, Outcome(None, notes=(if_killed,)))
        try:
            with draft:
                manifest = save_launches(held.recording(), held.memory, held.call.image, draft, self._limit)
        except (NothingToSave, OSError) as error:
            return Outcome(None, notes=(f"Nothing was saved for a replay: {getattr(error, 'strerror', error)}.",))
        first = manifest.launches[0]
        notes = (f"The first launch can't be replayed: {first.obstacle}.",) if first.obstacle else first.left_out
        return Outcome(target.name, manifest.size, notes)


SOURCE = Replay()
