"""Nodes that stopped writing, or never wrote."""

from functools import partial

from firstfault.core.report import Evidence, Finding
from firstfault.core.times import timestamp
from firstfault.core.wording import ranks_text
from firstfault.host.launchers import MOST_RANKS
from firstfault.sources.ranks.facts import Node
from firstfault.sources.ranks.world import World, finding

_FULL, _NEARLY_FULL = 0.9, 0.75


def silent_nodes(world: World) -> list[Finding]:
    """Watchers that neither saw their job end nor answered when the incident began."""
    asked = any(node.alerted for node in world.nodes)
    silent = [
        node
        for node in world.nodes
        if (run := world.run_of[node.source])
        and not run.ended
        and not node.alerted
        and (node.gone or (asked and run.job))
    ]
    if not silent:
        return []
    node = max(silent, key=lambda each: (bool(each.oom_kills), _share(each)))
    ranks = [process.rank for process in world.ranks if process.node is node]
    when = timestamp(node.seen)
    whose = f"{node.host}{f' ({ranks_text(ranks)})' if ranks else ''}"
    evidence = (Evidence(node.source, None, "the last that this watcher wrote", None, node.host, when),)
    found = partial(finding, host=node.host, rank=ranks[0] if len(ranks) == 1 else None, time=when, evidence=evidence)
    if _share(node) >= _NEARLY_FULL and node.memory_limit:
        summary = (
            f"The job on {whose} vanished along with its watcher, with {_share(node):.0%} of its "
            f"{node.memory_limit / 2**30:.1f} GiB of host memory in use."
        )
        return [found("host-out-of-memory", "likely" if _share(node) >= _FULL else "possible", summary, None)]
    if len(silent) == len(world.nodes):
        return []
    others = (f"{len(silent) - 1:,} more watchers fell silent too.",) if len(silent) > 1 else ()
    summary = (
        f"The watcher on {whose} fell silent while the others went on: its node or container died, or lost the folder."
    )
    return [found("rank-died", "likely", summary, None, notes=others)]


def missing_ranks(world: World) -> Finding | None:
    """Those that the launcher or the world's size promises, and of which there is nothing."""
    tasks = min(max((run.tasks or 0 for run in world.runs), default=0), MOST_RANKS)
    lost_tasks = sorted(set(range(tasks)) - {run.task for run in world.runs})
    lost = sorted(set(range(min(world.size, MOST_RANKS))) - {process.rank for process in world.ranks})
    if not world.is_one_job or not (lost_tasks or (lost and not tasks and all(run.meeting for run in world.runs[:1]))):
        return None
    by_rank = bool(lost) and world.size >= tasks
    named = ranks_text(lost) if by_rank else ranks_text(lost_tasks, "task")
    summary = f"Nothing is here of {named}: that node never started or died early, or it does not share this folder."
    size = f"{world.size:,} ranks" if by_rank else f"{tasks:,} tasks"
    evidence = (Evidence(world.nodes[0].source, None, f"the job has {size}"),)
    return finding(
        "rank-died",
        "likely" if len(world.nodes) > 1 else "possible",
        summary,
        None,
        rank=lost[0] if by_rank and len(lost) == 1 else None,
        evidence=evidence,
        advice=("Look at that node's own log, and check that --dir is on a file system that every node mounts.",),
    )


def _share(node: Node) -> float:
    return (node.memory_used or 0) / node.memory_limit if node.memory_limit else 0.0
