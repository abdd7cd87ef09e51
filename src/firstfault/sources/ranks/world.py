"""All processes of one attempt, across its nodes."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from typing import Any

from firstfault import catalogue
from firstfault.core.report import Confidence, Evidence, Finding, Frame
from firstfault.core.run import Run
from firstfault.core.sites import user_frame
from firstfault.core.times import timestamp
from firstfault.core.wording import ranks_text
from firstfault.sources.ranks.facts import Collective, Member, Node, Raised, distributed_call

_LOST_PEER = re.compile(
    r"connection (?:closed|reset|refused|was likely)|timed? ?out|remote process|was aborted|broken pipe|"
    r"read error|socket closed|failed to (?:recv|pass)|ncclRemoteError",
    re.IGNORECASE,
)
_ABOUT_RANKS = re.compile(r"^Dist\w*Error|gloo|nccl|c10d|TCPStore|monitoredBarrier|\bMPI_", re.IGNORECASE)
_TIMEOUT = re.compile(r"(?!.*connection refused).*(?:timed? ?out|failed to pass)", re.IGNORECASE | re.DOTALL)
"""Gloo also says that it timed out when it has been refused a few times in a row."""
_UNRECORDED = ("send", "recv", "init_process", "new_", "monitored")


@dataclass(frozen=True, eq=False)
class JobProcess:
    """A process, with where it ran."""

    facts: Member
    node: Node
    run: Run | None

    @property
    def rank(self) -> int | None:
        return self.facts.rank

    @property
    def name(self) -> str:
        """`rank 3`, for the middle of a sentence."""
        return f"process {self.facts.pid}" if self.rank is None else f"rank {self.rank}"

    @property
    def fell_at(self) -> float | None:
        """When it failed or ended, by the shared clock."""
        own = self.facts.failed_at or self.facts.ended_at
        return own and own + (self.run.clock_offset if self.run else 0.0)

    @cached_property
    def lost_peer(self) -> bool:
        """Whether its exception only says that another rank is late or gone."""
        return _is_about_a_peer(self.facts.raised)

    @property
    def raised_in_collective(self) -> bool:
        """Whether its exception is the communication library's."""
        raised = self.facts.raised
        return bool(raised and _ABOUT_RANKS.search(f"{raised.kind} {raised.message}"))

    @cached_property
    def error(self) -> Raised | None:
        """Its exception when the incident began. One about a peer counts though it is still on its way up."""
        facts = self.facts
        still_in_program = facts.outlived and any(user_frame(thread.frames) for thread in facts.threads[:1])
        if facts.raised and not still_in_program:
            return facts.raised
        return facts.handling if _is_about_a_peer(facts.handling) else None

    @cached_property
    def frames(self) -> tuple[Frame, ...]:
        """Where its program was when the incident began. A forked worker's stack goes on into its parent's."""
        frames = self.error.frames if self.error else self.facts.threads[0].frames if self.facts.threads else ()
        return (
            tuple(takewhile(lambda frame: not frame.file.endswith("/multiprocessing/process.py"), frames)) or frames[:1]
        )

    @cached_property
    def site(self) -> Frame | None:
        return user_frame(self.frames)

    @cached_property
    def call(self) -> str | None:
        """The function of `torch.distributed` that it was inside."""
        return distributed_call(self.frames)

    @cached_property
    def pending(self) -> tuple[Collective, ...]:
        """Its unfinished collectives, oldest first. Gloo counts one that failed as finished."""
        collectives = self.facts.collectives
        unfinished = tuple(each for each in collectives if not each.finished)
        failed = _is_about_a_peer(self.error) and not any(word in (self.call or "") for word in _UNRECORDED)
        return unfinished or (collectives[-1:] if failed else ())

    @property
    def in_nccl_kernel(self) -> bool:
        return any(launch.kernel.startswith("nccl") for launch in self.facts.unfinished)

    @property
    def is_waiting(self) -> bool:
        """For other ranks."""
        return bool(self.pending or self.call or self.in_nccl_kernel or _is_about_a_peer(self.error))

    @property
    def waited(self) -> float:
        """In seconds, at least."""
        on_gpu = self.facts.stalled if self.in_nccl_kernel else 0.0
        return max(self.facts.blocked, on_gpu, *(each.age for each in self.pending))

    @property
    def gave_up(self) -> bool:
        """Whether its wait ran into the timeout."""
        said = self.lost_peer and self.facts.raised and _TIMEOUT.match(self.facts.raised.message)
        return bool(said) or any(each.timed_out for each in self.pending)

    @property
    def finished_well(self) -> bool:
        """Whether its program came to its end before any incident."""
        facts = self.facts
        return (
            not facts.outlived
            and not facts.failed_at
            and (facts.exit_code == 0 or (facts.left and not facts.exit_code and not facts.signal))
        )

    @property
    def time(self) -> str | None:
        """Of its trouble."""
        return timestamp(self.facts.failed_at or self.node.hung_at or self.facts.ended_at or self.node.seen)

    def evidence(self, text: str, site: Frame | None = None) -> Evidence:
        return Evidence(self.node.source, None, text, self.rank, self.node.host, self.time, site=site)


class World:
    """`restarts_ago` picks the ranks from before a launcher's restart."""

    def __init__(self, nodes: Sequence[Node], runs: Sequence[Run], restarts_ago: int = 0) -> None:
        self.nodes, self.runs, self.is_past = nodes, runs, restarts_ago > 0
        by_folder = {os.path.dirname(run.source): run for run in runs}
        self.run_of = {node.source: by_folder.get(os.path.dirname(node.source)) for node in nodes}
        self.processes = [
            JobProcess(member, node, self.run_of[node.source])
            for node in nodes
            for member in _generation(node, restarts_ago)
        ]
        self.size = max((process.facts.world or 0 for process in self.processes), default=0)
        # A launcher's task that has not started its ranks yet has a rank in a smaller world.
        ranked = [each for each in self.processes if each.rank is not None and (each.facts.world or 0) == self.size]
        # A rank's helper, such as the daemon that MPI starts, inherits its variables.
        joined = {(each.node.source, each.facts.pid, each.rank) for each in ranked if each.facts.joined}
        self.ranks = sorted(
            (e for e in ranked if e.facts.joined or (e.node.source, e.facts.parent, e.rank) not in joined),
            key=lambda process: process.rank or 0,
        )
        self.is_one_job = len({process.rank for process in self.ranks}) == len(self.ranks)
        self.is_hung = (
            any(each.facts.hung for each in self.processes) if restarts_ago else any(node.hung_at for node in nodes)
        )

    def children(self, parent: JobProcess) -> list[JobProcess]:
        return [each for each in self.processes if each.node is parent.node and each.facts.parent == parent.facts.pid]


def _is_about_a_peer(raised: Raised | None) -> bool:
    if raised is None:
        return False
    text = f"{raised.kind} {raised.message}"
    return bool(_LOST_PEER.search(text) and (_ABOUT_RANKS.search(text) or distributed_call(raised.frames)))


def _generation(node: Node, restarts_ago: int) -> Iterable[Member]:
    wanted = max((member.generation for member in node.members if member.rank is not None), default=0) - restarts_ago
    return (each for each in node.members if (each.generation == wanted if each.rank is not None else not restarts_ago))


def finding(cause_id: str, confidence: Confidence, summary: str, process: JobProcess | None, **fields: Any) -> Finding:
    """With the catalogue's action and advice, and the process's place and time."""
    cause = catalogue.get(cause_id)
    action = "investigate" if confidence == "possible" else cause.action
    found = Finding(cause_id, confidence, summary[:1].upper() + summary[1:], action=action, advice=cause.advice)
    if process:
        pid, host = process.facts.pid or None, process.node.host
        found = replace(found, rank=process.rank, host=host, pid=pid, gpu=process.facts.gpu, time=process.time)
    return replace(found, **fields)


def who(processes: Sequence[JobProcess]) -> str:
    """Their ranks or, where they have none, their process ids."""
    if any(process.rank is not None for process in processes):
        return ranks_text(process.rank for process in processes)
    return processes[0].name if len(processes) == 1 else f"{len(processes):,} processes"


def duration(seconds: float) -> str:
    return f"{seconds / 60:.0f} min" if seconds >= 120 else f"{seconds:.0f} s"


def described(collective: Collective) -> str:
    """`all_reduce #12`."""
    return f"{collective.kind} {numbered(collective)}"


def numbered(collective: Collective) -> str:
    """`#12 of group 3`. The default group goes without saying."""
    return f"#{collective.number}" + ("" if collective.group == "0" else f" of group {collective.group[:12]}")
