"""One rank's part from start to end. Rank 0 posts each round in the store; the others do as it says."""

from __future__ import annotations

import importlib.util
import itertools
import os
import socket
import sys
import time
from contextlib import closing, suppress
from typing import TypedDict

from firstfault.core.errors import FirstfaultError
from firstfault.core.report import Report
from firstfault.host.root import Root
from firstfault.preflight.doctor.cluster import differences, launch
from firstfault.preflight.doctor.cluster import report as summing_up
from firstfault.preflight.doctor.cluster.members import Member, Members, introduce
from firstfault.preflight.doctor.cluster.rounds import Rounds
from firstfault.preflight.doctor.cluster.trials import Group, Trial
from firstfault.preflight.doctor.cluster.worker import SLACK, Worker, WorkerError
from firstfault.preflight.doctor.probe_process import Child, Transcript, find_python
from firstfault.preflight.doctor.probes.facts import Facts, Job
from firstfault.preflight.doctor.survey import FROM_A_COPY, Survey, open_root

ROUND_SECONDS = 60.0
_IMPORT_SECONDS = 300.0
_NVML_SECONDS = 20.0
_DEFAULT_BYTES = {"nccl": 256 << 20, "gloo": 16 << 20}
_ALONE_BYTES = 1024


class _Order(TypedDict, total=False):
    """A round. An empty one is the end."""

    groups: list[Group]
    job: Job


def examine_cluster(
    root: str | None, python: str | None, timeout: float | None, backend: str | None, size: int | None
) -> Report | None:
    """Rank 0 gets the report. Another rank gets one only if it has lost rank 0, and None otherwise."""
    place, machine, limit = launch.detect(os.environ), open_root(root), timeout or ROUND_SECONDS
    interpreter = find_python(python or _own_python())
    with closing(Worker(interpreter)) as worker:
        survey = Survey(machine, nvml=_nvml(machine))
        try:
            torch = worker.ask("describe", _IMPORT_SECONDS + 2 * limit, seconds=limit)
        except WorkerError as error:
            where = f"{interpreter} on {socket.gethostname()}"
            raise FirstfaultError(f"--collectives needs PyTorch in {where} (--python names another): {error}") from None
        me = introduce(place.rank, place.local_rank, survey, torch)
        return _Session(worker, place, me, limit).run(backend, size)


def _own_python() -> str | None:
    """`torchrun -m firstfault` runs us in the job's own Python, whatever is on PATH."""
    return sys.executable if "TORCHELASTIC_RUN_ID" in os.environ and importlib.util.find_spec("torch") else None


def _nvml(root: Root) -> Transcript:
    if not root.live:
        return FROM_A_COPY
    with closing(Child(sys.executable, "nvml", _NVML_SECONDS)) as child:
        return child.transcript(time.monotonic() + _NVML_SECONDS, _NVML_SECONDS)


class _Session:
    def __init__(self, worker: Worker, place: launch.Launch, me: Member, limit: float) -> None:
        self.worker, self.place, self.me, self.limit = worker, place, me, limit
        self.joining = 2 * limit  # Nodes start, and import PyTorch, at very different speeds.
        self.numbers = itertools.count()

    def run(self, backend: str | None, size: int | None) -> Report | None:
        place, joined = self.place, False
        try:
            self.worker.connect(place, self.joining)
            joined = True
            return self._lead(backend, size) if place.rank == 0 else self._follow()
        except WorkerError as error:
            if joined or not place.serves:
                return summing_up.cut_off(self.me, place, str(error), joined=joined)
            raise FirstfaultError(f"cannot listen on port {place.port} (MASTER_PORT names another): {error}") from None

    def _follow(self) -> Report | None:
        self.worker.put(f"member/{self.me.rank}", self.me)
        patience = 2 * self.joining + 3 * SLACK
        while True:
            number = next(self.numbers)
            order = self.worker.gather("order", [number], patience, _Order).get(number)
            if order is None:
                raise WorkerError(f"no word from rank 0 within {patience:g} s")
            if "groups" not in order:
                with suppress(WorkerError):  # rank 0 may close the store as soon as it has this
                    self.worker.put(f"gone/{self.me.rank}", True)
                return None
            self._take_part(number, order)

    def _take_part(self, number: int, order: _Order) -> None:
        if group := next((group for group in order["groups"] if self.me.rank in group), None):
            job = {**order["job"], "place": group.index(self.me.rank), "ranks": len(group), "device": self.me.device}
            answer = self.worker.ask("trial", order["job"]["seconds"], name=f"trial/{number}/{group[0]}", job=job)
            self.worker.put(f"answer/{number}/{self.me.rank}", answer["trial"])

    def _lead(self, backend: str | None, size: int | None) -> Report:
        arrivals = self.worker.gather("member", range(1, self.place.size), self.joining, Member)
        members = Members({0: self.me, **arrivals})
        chosen = backend or ("nccl" if any(member.wants_nccl for member in members.values()) else "gloo")
        job: Job = {"backend": chosen, "bytes": size or _DEFAULT_BYTES[chosen], "seconds": self.limit}
        rounds = Rounds(members, chosen, lambda groups, both: self._round(groups, {**job, "all_to_all": both}))
        if chosen == "nccl":
            rounds.benched.update(rank for ranks in differences.sharers(members) for rank in ranks[1:])
        rounds.play()
        with suppress(WorkerError):  # the report no longer depends on the store
            self.worker.put(f"order/{next(self.numbers)}", {})
            self.worker.gather("gone", arrivals.keys() - rounds.lost, SLACK, bool)
        return summing_up.report(rounds, self.place)

    def _round(self, groups: list[Group], job: Job) -> list[Trial]:
        number, start = next(self.numbers), time.monotonic()
        if sys.stderr.isatty():
            print(f"round {number + 1}: {len(groups)} x {len(groups[0])} ranks", file=sys.stderr)
        order: _Order = {"groups": groups, "job": job if len(groups[0]) > 1 else {**job, "bytes": _ALONE_BYTES}}
        self.worker.put(f"order/{number}", order)
        self._take_part(number, order)
        left = start + self.limit + SLACK - time.monotonic()
        answers = self.worker.gather(f"answer/{number}", (rank for group in groups for rank in group), left, Facts)
        return [Trial(group, {rank: answers[rank] for rank in group if rank in answers}) for group in groups]
