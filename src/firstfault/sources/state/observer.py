"""Decides when a job's state is saved, and of which processes."""

import contextlib
import hashlib
import logging
import os
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from firstfault.core.log import logged
from firstfault.core.typed import from_json, to_json
from firstfault.core.values import value_type
from firstfault.host.processes import Process
from firstfault.recording.channel import Call
from firstfault.sources.observer import HeldProcess, LiveJob, Observer
from firstfault.sources.origins.source import OriginsObserver
from firstfault.sources.state.facts import KIND, VERSION, Refusal, Rescue
from firstfault.sources.state.journal import Journal
from firstfault.sources.state.trainee import Trainee

_logger = logging.getLogger(__name__)

_MOST_SAVES = 4
_CALL_SECONDS = 60


@value_type
class _Call:
    """Asks the job's other watchers for their ranks' state."""

    token: str
    doubts: tuple[str, ...]


class StateObserver(Observer):
    letters = b"T"

    def __init__(self, job: LiveJob) -> None:
        self._job, self._started = job, time.time()
        self._trainees: dict[int, Trainee] = {}
        self._saving = threading.Lock()
        self._rescues: list[Rescue] = []
        self._answered: set[str] = set()

    def hear(self, message: bytes, descriptors: list[int], call: Call) -> None:
        if descriptors:
            self._trainees[call.pid] = Trainee(self._job, Process.find(call.pid), Journal(*descriptors))
        elif trainee := self._trainees.get(call.pid):
            self._amend(trainee) if trainee.is_done else self._save(trainee, [])

    def while_held(self, held: HeldProcess) -> None:
        if not (trainee := self._trainees.get(held.watched.process.pid)):
            return
        trainee.held = held.call
        saver = threading.Thread(target=self._save, args=(trainee, _doubts_of(held, self._job)), daemon=True)
        saver.start()
        while saver.is_alive():  # It waits for its peers' state too, or its launcher would end them.
            saver.join(1)
            held.call.prolong()

    def before_kill(self) -> None:
        earlier = len(self._rescues)
        for trainee in list(self._trainees.values()):
            self._save(trainee, [])
        for each in self._rescues[earlier:]:  # The report has been printed already.
            path = os.path.normpath(os.path.join(self._job.folder.own or "", each.path))
            said = ""
            if manifest := each.manifest:
                use = f"firstfault.load_state({path!r}, {manifest.arguments})"
                said = f"saved the state of step {manifest.step:,}. To resume: {use}"
            self._job.say(f"firstfault: {said or f'no state was saved: {each.problem}.'}")

    def round(self) -> None:
        if not self._saving.acquire(blocking=False):
            return
        try:
            for pid in [pid for pid, each in list(self._trainees.items()) if not each.process.is_alive()]:
                self._trainees.pop(pid).journal.close()
            call = self._standing_call()
        finally:
            self._saving.release()
        if call and (rank := next((each for each in list(self._trainees.values()) if _world(each) > 1), None)):
            self._save(rank, [])

    def has_news(self) -> bool:
        return bool(self._rescues)

    def _save(self, failed: Trainee, doubts: Sequence[str]) -> None:
        from firstfault.sources.state.rescue import rescue  # NumPy

        top, own = self._job.folder.top, self._job.folder.own
        with self._saving, logged(_logger, "saving the state"):
            if failed.is_done or not top or not own:
                return
            living = (each for each in list(self._trainees.values()) if each.process.is_alive() and not each.is_done)
            peers = [each for each in living if each is not failed and _world(each) == _world(failed) > 1]
            group = sorted([failed, *peers], key=_rank)
            for trainee in group:
                trainee.is_done = True
            call = self._call_peers(doubts) if _world(failed) > len(group) else _Call(os.urandom(6).hex(), ())
            if sum(bool(each.manifest) for each in self._rescues) >= _MOST_SAVES:
                results = [Rescue(problem=f"this run has saved {_MOST_SAVES} already")]
            else:
                results = list(rescue(group, tuple(dict.fromkeys([*call.doubts, *doubts])), top, call.token))
            for trainee in group:
                trainee.rescues = range(len(self._rescues), len(self._rescues) + len(results))
            for result in results:
                _logger.debug("%s", result)
                self._rescues.append(replace(result, path=result.path and os.path.relpath(result.path, own)))
                self._job.save(f"{KIND}-{len(self._rescues)}", VERSION, self._rescues[-1])

    def _amend(self, trainee: Trainee) -> None:
        """A state is saved at the GPU's fault. Only at the exception can the process say what it last did to it."""
        from firstfault.sources.state.staging import add_doubts

        with self._saving, logged(_logger, "amending the state"), contextlib.suppress(Refusal):
            selection = trainee.select()
            for index, each in enumerate(self._rescues):
                if each.manifest and index in trainee.rescues and each.manifest.step == selection.step:
                    folder = Path(self._job.folder.own or "", each.path)
                    self._rescues[index] = replace(
                        each, manifest=add_doubts(folder, each.manifest, selection.host.doubts)
                    )
                    self._job.save(f"{KIND}-{index + 1}", VERSION, self._rescues[index])

    def _call_file(self) -> Path | None:
        job, top = self._job.watch.run().job, self._job.folder.top
        return top / f".state-wanted-{hashlib.sha256(job.encode()).hexdigest()[:12]}" if job and top else None

    def _standing_call(self) -> _Call | None:
        with contextlib.suppress(OSError, ValueError):
            if path := self._call_file():
                now = time.time() + self._job.watch.run().clock_offset
                call = from_json(_Call, path.read_bytes())
                is_fresh = now - path.stat().st_mtime < min(_CALL_SECONDS, time.time() - self._started)
                return call if is_fresh and call.token not in self._answered else None
        return None

    def _call_peers(self, doubts: Sequence[str]) -> _Call:
        """Of calls that cross, the last that was written counts."""
        own = _Call(os.urandom(6).hex(), tuple(doubts))
        if not self._standing_call() and self._job.folder.write(self._call_file(), to_json(own)):
            time.sleep(0.5)
        call = self._standing_call() or own
        self._answered.add(call.token)
        return call


def _world(trainee: Trainee) -> int:
    with contextlib.suppress(Refusal):
        return trainee.journal.layout().world
    return 1


def _rank(trainee: Trainee) -> int:
    with contextlib.suppress(Refusal):
        return trainee.journal.layout().rank or 0
    return 0


def _doubts_of(held: HeldProcess, job: LiveJob) -> list[str]:
    from firstfault.catalogue.cuda_errors import HARDWARE  # A healthy job never needs these.
    from firstfault.sources.launches.narrowing import ASSERT

    fault = held.recording().fault
    if fault and fault.code in HARDWARE:
        return ["the GPU reported a hardware fault"]
    # No verdict means that the search for stray writes failed, which clears nothing.
    wrote_astray = job.observer(OriginsObserver).wrote_astray.get(held.watched.process.pid, True)
    if fault and fault.code == ASSERT and not wrote_astray:
        return []
    return ["a kernel that went astray may have written over it"]
