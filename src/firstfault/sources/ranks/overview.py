"""What each process is doing, and their stacks with the identical ones together."""

from firstfault.core.grouping import grouped
from firstfault.core.processes import ProcessState, State
from firstfault.core.report import Finding, ThreadStack
from firstfault.sources.ranks.waits import stuck_worker
from firstfault.sources.ranks.world import JobProcess, World, described, who

_MOST_STACKS = 12


def processes(world: World, *, live: bool) -> tuple[ProcessState, ...]:
    """Every process of a live job. Otherwise the ranks, if there are several."""
    processes = world.processes if live else world.ranks if world.size > 1 else []
    return tuple(
        ProcessState(
            process.facts.pid or None,
            process.rank,
            process.node.host,
            process.facts.parent or None,
            process.facts.command,
            _state(process),
            _doing(process),
            process.site or next((each.site for each in process.pending), None),
            process.facts.memory if live and not process.facts.ended_at else None,
            process.facts.exit_code,
            process.facts.signal,
        )
        for process in processes
    )


def stacks(world: World, about: Finding) -> tuple[ThreadStack, ...]:
    """The finding's own process first, then the rarest."""
    own = next((each for each in world.processes if (each.facts.pid, each.node.host) == (about.pid, about.host)), None)
    worker = own and stuck_worker(own, world)
    found = [_stack(f"the DataLoader worker of {own.name}", [worker])] if own and worker else []
    seen = (each for each in world.ranks or filter(None, [own]) if each.frames)
    alike = grouped(seen, lambda process: process.frames)
    groups = sorted(alike.values(), key=lambda group: (own not in group, len(group)))
    return tuple([*found, *(_stack(who(group), group) for group in groups)][:_MOST_STACKS])


def _stack(title: str, processes: list[JobProcess]) -> ThreadStack:
    ranks = tuple(process.rank for process in processes if process.rank is not None)
    return ThreadStack(title, processes[0].frames, "python", ranks, tuple(process.facts.pid for process in processes))


def _state(process: JobProcess) -> State:
    facts = process.facts
    if facts.failed_at or facts.signal or facts.exit_code:
        return "failed"
    if facts.ended_at or facts.left:
        return "ended"
    if process.node.gone or not facts.state:
        return "waiting" if process.pending and not facts.state else "unknown"
    if facts.state in ("T", "t", "Z"):
        return "zombie" if facts.state == "Z" else "stopped"
    return "waiting" if process.is_waiting or facts.unfinished else "running"


def _doing(process: JobProcess) -> str:
    """When the incident began. How a rank ended after that says nothing."""
    facts = process.facts
    if not facts.outlived:
        if facts.raised and not process.lost_peer:
            return f"raised {facts.raised.kind}"
        if facts.signal and not process.is_waiting:
            return f"killed by {facts.signal}"
        if facts.ended_at and not process.is_waiting:
            return "ended" if facts.exit_code is None else f"exited with {facts.exit_code}"
    if facts.is_stopped or (facts.state == "Z" and not facts.ended_at):
        return "a zombie" if facts.state == "Z" else "stopped"
    if facts.unfinished and not process.in_nccl_kernel:
        return "waiting for its GPU"
    if process.is_waiting:
        return f"in {described(process.pending[0]) if process.pending else process.call or 'a collective'}"
    if process.node.gone and not facts.outlived:
        return "not seen since its watcher stopped"
    if facts.collectives:
        return f"after {described(facts.collectives[-1])}"
    return "running" if facts.state else "no collective recorded"
