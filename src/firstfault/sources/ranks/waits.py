"""Whom, or what, the waiting ranks are waiting for."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from firstfault.core.grouping import grouped
from firstfault.core.report import Confidence, Finding
from firstfault.core.sites import at, user_frame
from firstfault.sources.ranks.groups import GroupState
from firstfault.sources.ranks.world import JobProcess, World, described, duration, finding, who
from firstfault.sources.steps.phases import phase_of
from firstfault.sources.steps.serving import awaits_message, is_listening, is_loading, is_prompting

_STUCK_ADVICE = ("Fix what its stack shows. If that work is rightly this long, raise the timeout and --hang-after.",)
_UNSEEN_ADVICE = ("Read the late rank's own log. While the job hangs, `py-spy dump --pid PID` shows where it is.",)
_KERNEL_ADVICE = ("Check the kernel's loop bounds, its barriers and any flag that it waits for.",)
_RECEIVES = re.compile(r"broadcast|i?recv|scatter")


def endless_kernel(world: World) -> Finding | None:
    """A GPU that finishes nothing, and not for want of a peer."""
    longest = max((process.waited for process in world.ranks), default=0.0)
    stuck = [
        process
        for process in world.processes
        if process.facts.unfinished and not process.in_nccl_kernel and process.facts.stalled >= longest / 4
    ]
    if not stuck:
        return None
    first = max(stuck, key=lambda process: process.facts.stalled)
    launches = first.facts.unfinished
    what = f"Kernel {launches[0].kernel}" if len(launches) == 1 else "A kernel"
    notes = ["A kernel that is meant to run this long looks the same."]
    notes += [f"Any of {len(launches)} launches can be the one. `--marks all` narrows that."] * (len(launches) > 1)
    notes += [f"The GPU has stopped on {who(stuck)}."] * (len(stuck) > 1)
    is_unsure = first.facts.lacks_marks and len(launches) > 1
    notes += ["The launch queue had no room for marks, so these may only be slow, and the job is spared."] * is_unsure
    evidence = (first.evidence(f"work is queued, and no progress mark has run for {duration(first.facts.stalled)}"),)
    summary = f"{what} has not finished after {duration(first.facts.stalled)}."
    return finding(
        "kernel-hang",
        "possible" if is_unsure else "likely",
        summary,
        first,
        launches=launches,
        notes=tuple(notes),
        evidence=evidence,
        advice=_KERNEL_ADVICE,
        may_be_healthy=is_unsure,
    )


def left_early(world: World, groups: Sequence[GroupState]) -> Finding | None:
    """A rank whose program was over while others still had a collective to make."""
    late, waiters = _late_ranks(world, groups)
    done = [process for process in late if process.finished_well or _is_leaving(process)]
    if not done or len(done) < len(late) or not waiters:
        return None
    how = "had ended" if done[0].finished_well else "began to shut down"
    summary = f"{who(done)} {how}, while {who(waiters)} still had {_wait(waiters[0])} to make."
    site = next((each.site for each in waiters[0].pending if each.site), waiters[0].site)
    evidence = (waiters[0].evidence(f"{waiters[0].name} is in {_wait(waiters[0])}", site),)
    return _or_exception(
        finding("collective-mismatch", "likely", summary, done[0], site=site, evidence=evidence), done[0]
    )


def explain_wait(world: World, groups: Sequence[GroupState]) -> list[Finding]:
    """For ranks that have waited too long, where none has failed."""
    late, waiters = _late_ranks(world, groups)
    if not waiters or not world.is_one_job:
        return []
    if idle := [process for process in late if not process.is_waiting and not process.finished_well]:
        return [_straggler(idle, waiters, world)]
    # One that is stopped inside a collective only seems to wait: it does its part no more.
    stopped = [process for process in waiters if process.facts.is_stopped]
    if stopped and (others := [process for process in waiters if process not in stopped]):
        return [_straggler(stopped, others, world)]
    if len(world.ranks) < world.size:
        return []
    crossed = [process for process in late if process.pending]
    if crossed or (len({process.call for process in waiters if not process.pending}) > 1):
        return [_deadlock(waiters, "likely" if crossed else "possible")]
    return [_network(waiters, groups)]


def stopped_ranks(world: World) -> list[Finding]:
    """For a live job in which nobody waits for them, as with a server's only engine."""
    if not (stopped := [each for each in world.ranks if each.facts.is_stopped and not each.facts.ended_at]):
        return []
    first = stopped[0]
    summary = f"{who(stopped)} {'is' if len(stopped) == 1 else 'are'} stopped, by a signal or a debugger."
    evidence = (first.evidence(f"process {first.facts.pid} is in state {first.facts.state}"),)
    return [finding("stalled", "likely", summary, first, evidence=evidence, advice=_advice_on(first))]


def is_healthy_pause(world: World, groups: Sequence[GroupState]) -> bool:
    """Whether all wait for ranks that compile, evaluate, save or serve, or whose GPUs work, until the job's timeout."""
    late, waiters = _late_ranks(world, groups)
    late, may_serve = [each for each in late if not each.is_waiting], all(map(_awaits_work, waiters))
    is_intact = not any(each.gave_up or each.facts.failed_at or each.facts.ended_at for each in world.ranks)
    reasons = (phase_of(e.frames) or e.facts.is_launching or (may_serve and is_listening(e.frames)) for e in late)
    return is_intact and bool(late) and all(reasons) and not any(each.facts.is_stopped for each in late)


def _awaits_work(waiter: JobProcess) -> bool:
    """A server's ranks get each request from the one that listens. DDP's own broadcasts are of buffers."""
    kinds = [each.kind for each in waiter.pending] or [waiter.call or ""]
    return all(map(_RECEIVES.match, kinds)) and not any("/nn/parallel/" in each.file for each in waiter.frames)


def is_at_its_queue(process: JobProcess) -> bool:
    """Whether it is well, and waits for its next piece of work."""
    is_well = not (process.facts.raised or process.facts.is_stopped)
    return is_well and awaits_message(process.frames) and not is_loading(process.frames)


def _reason_to_spare(late: JobProcess, waiters: Sequence[JobProcess], world: World) -> str | None:
    """What a healthy job could be doing there."""
    if late.facts.ended_at or late.facts.is_stopped or late.error:
        return None
    if any(each.facts.is_working for each in (late, *world.children(late))):
        return "is busy"
    expects = all(map(_awaits_work, waiters)) and (is_prompting(late.frames) or awaits_message(late.frames))
    is_idle = (expects or is_listening(late.frames)) and not is_loading(late.frames)
    return "may be waiting for a request" if is_idle else None


def _late_ranks(world: World, groups: Sequence[GroupState]) -> tuple[list[JobProcess], list[JobProcess]]:
    """Those that have not entered what others wait in, and those others. Without numbers, whoever is not waiting."""
    late: dict[JobProcess, None] = {}
    unsure: dict[JobProcess, None] = {}
    for group in (each for each in groups if each.waiting):
        number = group.front.number
        for process in group.members(world):
            if group.reached.get(process, 0) < number:
                (late if process.facts.answered else unsure)[process] = None
    waiters = sorted(
        (process for process in world.ranks if process.is_waiting), key=lambda process: not process.pending
    )
    # A rank that is late because it waits elsewhere, or that left in good time, is the last to be blamed.
    for suspects in (late, unsure):
        if idle := [process for process in suspects if not process.is_waiting]:
            return idle, waiters
    if not late and any(each.waiting for each in groups):
        return [], waiters
    return [process for process in world.ranks if not process.is_waiting] or list(late), waiters


def _is_leaving(process: JobProcess) -> bool:
    return any(frame.function == "destroy_process_group" for frame in process.frames)


def _wait(process: JobProcess) -> str:
    if first := next(iter(process.pending), None):
        return described(first) + at(first.site or process.site)
    return (process.call or "a collective") + at(process.site)


def _straggler(late: list[JobProcess], waiters: list[JobProcess], world: World) -> Finding:
    places = Counter(process.site for process in late)
    first = min(late, key=lambda process: (not process.facts.is_stopped, places[process.site]))
    waited = max(process.waited for process in waiters)
    lead = max(waiters, key=lambda process: (bool(process.pending), process.waited))
    lacking = f"{'has' if len(late) == 1 else 'have'} not {'finished' if first.is_waiting else 'reached'}"
    summary = f"{who(late)} {lacking} {_wait(lead)}, where {who(waiters)} waited"
    summary += f" for {duration(waited)}." if waited >= 1 else "."
    site = first.site
    if first.facts.is_stopped:
        summary += f" {first.name.capitalize()} is stopped, by a signal or a debugger."
    elif first.facts.state == "D":
        summary += f" {first.name.capitalize()} is in an uninterruptible wait, as for a disk or a file server."
    if is_loading(first.frames):
        worker = stuck_worker(first, world)
        site = (worker and worker.site) or site
        summary += " It waits for its DataLoader" + (f", whose worker {worker.facts.pid} is stuck." if worker else ".")
    evidence = (lead.evidence(f"{lead.name} is in {_wait(lead)}", lead.site),)
    unseen = [] if first.frames else [f"The stack of {first.name} is not known."]
    if reason := _reason_to_spare(first, waiters, world):
        unseen.append(f"{first.name.capitalize()} {reason}, so --on-hang kill leaves the job running.")
    sure = len(places) == 1 or any(process.pending for process in waiters)
    result = finding(
        "straggler",
        "likely" if sure else "possible",
        summary,
        first,
        site=site,
        evidence=evidence,
        notes=(*unseen, *(() if site and site is not first.site else first.node.notes)),
        advice=_advice_on(first),
        may_be_healthy=bool(reason),
    )
    return _or_exception(result, first)


def _advice_on(late: JobProcess) -> tuple[str, ...]:
    if late.facts.is_stopped:
        return (f"Find who stopped it, and let it go on: `kill -CONT {late.facts.pid}`, or detach the debugger.",)
    return _STUCK_ADVICE if late.frames else _UNSEEN_ADVICE


def stuck_worker(rank: JobProcess, world: World) -> JobProcess | None:
    """A DataLoader's worker that is inside the data set, while idle ones wait on their queue."""
    workers = (each for each in world.children(rank) if any(frame.function == "fetch" for frame in each.frames))
    return next(workers, None)


def _or_exception(result: Finding, process: JobProcess) -> Finding:
    """A rank that hangs in its `finally` or `except` block hides the exception that brought it there."""
    error = process.facts.handling
    if error is None or not _is_leaving(process):
        return result
    text = f"{error.kind}: {next(iter(error.message.splitlines()), '')}"[:300]
    note = f"{process.name.capitalize()} is stuck in destroy_process_group, so the exception has not been printed."
    raised = finding("python-exception", "likely", text, process, site=user_frame(error.frames), notes=(note,))
    return replace(raised, evidence=result.evidence)


def _deadlock(waiters: list[JobProcess], confidence: Confidence) -> Finding:
    sides = sorted(grouped(waiters, _wait).items(), key=lambda side: len(side[1]))[:3]
    told = "; ".join(f"{who(processes)} in {place}" for place, processes in sides)
    odd = sides[0][1][0] if len(sides[0][1]) < len(sides[-1][1]) else None
    evidence = tuple(
        processes[0].evidence(f"{who(processes)} in {place}", processes[0].site) for place, processes in sides
    )
    summary = f"The ranks wait for each other in different calls: {told}."
    return finding("collective-mismatch", confidence, summary, odd, site=sides[0][1][0].site, evidence=evidence)


def _network(waiters: list[JobProcess], groups: Sequence[GroupState]) -> Finding:
    lead = max(waiters, key=lambda process: (bool(process.pending), process.waited))
    numbered = [each.front for each in groups if each.waiting]
    never_worked = all(each.number <= 1 for each in numbered) if numbered else "init" in (lead.call or "")
    summary = f"every rank has entered {_wait(lead)}, and after {duration(lead.waited)} it has not finished."
    note = "No rank is late, which leaves the links between them and the library that drives them."
    unchecked = () if numbered else ("The calls' sizes and order are not known, so a mismatch would look the same.",)
    return finding(
        "network-config" if never_worked else "network-fabric",
        "likely" if numbered else "possible",
        summary,
        None,
        site=lead.site,
        action="investigate",
        time=lead.time,
        evidence=(lead.evidence(f"{who(waiters)} in {_wait(lead)}", lead.site),),
        notes=(note, *unchecked),
        advice=("Check the links between the nodes:", "firstfault doctor --collectives"),
    )
