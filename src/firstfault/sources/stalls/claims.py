"""From the watchers' standstills to a finding."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from firstfault.core.claim import Basis, Claim, Failure
from firstfault.core.report import Finding
from firstfault.core.wording import duration_text
from firstfault.sources.ranks import overview
from firstfault.sources.ranks.facts import Node
from firstfault.sources.ranks.waits import stuck_worker
from firstfault.sources.ranks.world import JobProcess, World, finding, who
from firstfault.sources.stalls.facts import Standstill, Wait

_UNSURE = "A job that is meant to wait here looks the same, so --on-hang kill leaves it running."


def claims_of(standstills: Sequence[Standstill]) -> Iterator[Claim]:
    """It stands until the job goes on, whatever ends the job meanwhile."""
    if found := stall_in(standstills):
        yield Failure(Basis.PROGRESS, found, fatal=True)


def stall_in(standstills: Sequence[Standstill]) -> Finding | None:
    """None unless all the job's nodes stand still. What one said before the stall began doesn't count."""
    longest = max((each for each in standstills if each.waits), key=lambda each: each.seconds, default=None)
    recent = [each for each in standstills if longest and each.seen >= longest.seen - longest.seconds / 2]
    if longest is None or any(each.is_excused for each in recent):
        return None
    nodes = [Node(each.host, each.seen, members=each.members, source=each.source) for each in recent]
    world = World(nodes, ())
    waits = {(each.source, wait.pid): wait for each in recent for wait in each.waits}
    stuck = [(each, waits[key]) for each in world.processes if (key := (each.node.source, each.facts.pid)) in waits]
    # Where the others wait for one rank's lock or file, that rank is somewhere else.
    sites = Counter(each.site for each, _ in stuck)
    first, wait = min(stuck, key=lambda pair: (sites[pair[0].site], pair[1].on == "other"))
    worker = stuck_worker(first, world) if wait.on == "loader" else None
    alike = [each for each in world.ranks if each.frames == first.frames] or [first]
    is_sure = all(each.is_sure for _, each in stuck)
    pace = f", where a step took {duration_text(longest.pace)}" if longest.pace and longest.pace >= 0.1 else ""
    summary = f"The job has made no progress for {duration_text(longest.seconds)}{pace}. "
    found = finding(
        "stalled",
        "likely" if is_sure else "possible",
        summary + _described(wait, alike, worker),
        first,
        site=(worker and worker.site) or first.site,
        evidence=(first.evidence("no step, launch or collective since it got here", first.site),),
        notes=(*(() if is_sure else [_UNSURE]), *(longest.notes if wait.on == "loader" and not worker else ())),
        may_be_healthy=not is_sure,
    )
    found = replace(found, stacks=overview.stacks(world, found))
    if len(alike) == 1:
        return found
    return replace(found, rank=None, pid=None, host=found.host if len({e.node.host for e in alike}) == 1 else None)


def _described(wait: Wait, alike: Sequence[JobProcess], worker: JobProcess | None) -> str:
    waits, its, is_ = ("waits", "its", "is") if len(alike) == 1 else ("wait", "their", "are")
    if wait.is_spinning:
        doing = f"{is_} busy inside the training loop"
    elif wait.on == "loader":
        doing = f"{waits} for {its} DataLoader" + (f", whose worker {worker.facts.pid} is stuck" if worker else "")
    elif wait.on == "file":
        doing = f"{waits} for {wait.path or 'a file'}"
    else:
        doing = f"{is_} blocked inside the training loop"
    name = who(alike)
    return f"{name[:1].upper()}{name[1:]} {doing}{f' while {wait.phase}' if wait.phase else ''}."
