"""One look at every process of the job: stacks, collectives and unfinished GPU work."""

import time
from collections.abc import Container, Iterable

from firstfault.core.sites import user_frame
from firstfault.sources.ranks import agent_link
from firstfault.sources.ranks.facts import Member
from firstfault.sources.ranks.process_table import ProcessTable, is_python
from firstfault.sources.ranks.tracked_process import Tracked

_ANSWER_SECONDS = 2.0
_SPY_SECONDS = 6.0
_HURRIED_SPY_SECONDS = 1.5
_MOST_SPIED = 256


def ask(ranks: Iterable[Tracked], faulted: Container[int]) -> list[Tracked]:
    """Have each rank describe itself, and return those that did. After a GPU fault, PyTorch's dump only logs errors."""
    deadline = time.monotonic() + _ANSWER_SECONDS
    lines = [(tracked, tracked.line) for tracked in ranks if tracked.line]
    for tracked, each in lines:
        each.ask(agent_link.STACKS if tracked.process.pid in faulted else agent_link.EVERYTHING)
    return [tracked for tracked, each in lines if each.wait(deadline)]


def look(processes: ProcessTable, faulted: Container[int], *, hurried: bool) -> str | None:
    """Returns a sentence on what could not be seen. In a hurry, only stacks that can explain a wait are taken."""
    from firstfault.sources.ranks.stacks import spy_on
    from firstfault.sources.steps.serving import is_loading

    answered = ask((each for each in processes.living() if not each.frozen), faulted)
    processes.scan()
    others = [each for each in processes.living() if each not in answered and not each.frozen and is_python(each)]
    if hurried:
        loading = {
            each.process.pid for each in answered if each.facts.threads and is_loading(each.facts.threads[0].frames)
        }
        others = [each for each in others if each.facts.parent in loading or each.facts.rank is not None]
    others = sorted(others, key=lambda each: each.facts.rank is None)[:_MOST_SPIED]
    stacks, problem = spy_on([each.process.pid for each in others], _HURRIED_SPY_SECONDS if hurried else _SPY_SECONDS)
    for tracked in others:
        tracked.update(threads=stacks.get(tracked.process.pid, ()))
    return problem


def with_sources(tracked: Tracked) -> Member:
    """Its facts, with the text of each line that a report can show."""
    from firstfault.sources.launches.source_lines import with_source_lines

    facts = tracked.facts
    stacks = [each.frames for each in (*facts.threads[:1], facts.raised, facts.handling) if each]
    sites = set(filter(None, [*map(user_frame, stacks), *(each.site for each in facts.collectives)]))
    return with_source_lines(facts, sites, tracked.directory, tracked.started)
