"""The lines that a bad input came from, the most telling first.

The nearest writer is often only a cast. What tells most is where the bad value first appears. Then come the lines
that fed that one, those on the way to the fault, and those that set what the faulting line uses.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from firstfault.core.frame import Frame
from firstfault.core.report import OriginStep
from firstfault.recording.facts import Kind
from firstfault.sources.origins.access import Role, tensors_in
from firstfault.sources.origins.first_appearance import first_appearance, suspicion
from firstfault.sources.origins.history import Touch
from firstfault.sources.origins.inquiry import Inquiry, same_line
from firstfault.sources.origins.kernel_kinds import can_make_nan, only_moves
from firstfault.sources.origins.trail import Link, State

# Ranks. The lower comes first.
_FIRST = 0
_ITS_NAMES = 2
_ON_THE_WAY = 3
_BEHIND = 3.2
_FAULT_S_NAMES = 3.5
_INDEXED = 4.2
_MERE_MOVE = 2.5
_CALLERS = 3
_NAMES = {"nan": "NaN or infinity", "-inf": "minus infinity"}

Ranked = tuple[float, OriginStep]


def origin_steps(inquiry: Inquiry, *, is_in_the_call: bool) -> tuple[list[OriginStep], OriginStep | None]:
    """The other lines; and the faulting one, if the bad value was made there.

    `is_in_the_call` says that an argument of the launch is wrong, and not what its tensors hold.
    """
    fault_site = inquiry.site(inquiry.history.fault.stack)
    source = None if is_in_the_call else first_appearance(inquiry)
    launched = sorted(_launched(inquiry, source), key=lambda pair: pair[0])
    elsewhere = [(rank, step) for rank, step in launched if step.site and not same_line(step.site, fault_site)]
    ranked = [*elsewhere, *_indexed(inquiry)]
    for rank, step in elsewhere[:1]:
        ranked += _names(inquiry, step.site, max(rank + 0.01, _ITS_NAMES))
    for place, site in enumerate(islice(_user_frames(inquiry), _CALLERS)):
        ranked += _names(inquiry, site, (_FIRST if is_in_the_call else _FAULT_S_NAMES) + 0.2 * place)
    steps = [step for _, step in sorted(ranked, key=lambda pair: pair[0]) if not same_line(step.site, fault_site)]
    own = (step for rank, step in launched[:1] if rank == _FIRST and same_line(step.site, fault_site))
    return steps, next((_within_the_call(inquiry, step) for step in own if step.text), None)


def _launched(inquiry: Inquiry, source: Link | None) -> Iterator[Ranked]:
    way = set(source.way_up()) if source else set()
    for link in inquiry.trail.links:
        rank = _ON_THE_WAY + 0.001 * link.depth if link in way else _rank_off_the_way(inquiry, link, source, way)
        for place, write in enumerate(link.writers):
            is_first = link is source and not place
            step = _step(inquiry, link, write, is_first=is_first)
            is_idle = only_moves(write.step.work) and not _is_from_host(inquiry, write) and not _narrows(link, write)
            yield _FIRST if is_first else rank + 0.05 * place + _MERE_MOVE * is_idle, step
        for touch in link.bystanders[:2] if link in way else ():
            yield _INDEXED, inquiry.at_write(touch.step, "was given it, and may have changed it")
        lifetime = link.read.lifetime
        if lifetime and not link.writers and not link.read.is_on_host and link.read.access.role != Role.WRITES:
            is_old = not inquiry.history.saw_all_writes(lifetime.born.sequence, link.read.step)
            text = "what wrote it is not in the recording" if is_old else ""
            if is_old or link.state == State.BAD:
                yield _FIRST if link is source else rank, inquiry.at_entry("allocated", lifetime.born, text)


def _rank_off_the_way(inquiry: Inquiry, link: Link, source: Link | None, way: set[Link]) -> float:
    above = list(link.way_up())
    distance = next((at for at, each in enumerate(above) if each in way), link.depth)
    is_other_kind = inquiry.has_bad_integer and "float" in (link.dtype or "")
    rank = _BEHIND + 0.1 * min(distance, 10) + 0.001 * distance + is_other_kind
    if source in above:
        return rank
    age = inquiry.history.fault.order[0] - above[-1].written_at[0] if above[-1].writers else 1
    return rank + 0.5 * (source is not None) + 0.1 * suspicion(inquiry, above[-1]) - 0.05 / max(age, 1)


def _step(inquiry: Inquiry, link: Link, write: Touch, *, is_first: bool) -> OriginStep:
    is_raced = inquiry.history.ordering.are_unordered(write.step.record, link.read.step.record)
    is_its = write is link.writer and not is_raced
    is_bad = link.state == State.BAD and link.wanted is not None and is_its and inquiry.is_proven(link)
    name = _NAMES.get(str(link.wanted), str(link.wanted))
    if _is_from_host(inquiry, write):
        return inquiry.at_write(write.step, f"{name} came from the host" if is_bad else "from the host")
    if is_first and link.state == State.UNKNOWN and link.wanted == "nan" and can_make_nan(write.step.work):
        return inquiry.at_write(write.step, "can make NaN; its result has been overwritten since")
    if not is_bad:
        return inquiry.at_write(write.step, "converts to float16" if _narrows(link, write) else "")
    was_there = any(not each.past_clean and each.wanted == link.wanted for each in link.inputs_of(write))
    is_new = is_first and link.is_followed and not was_there
    return inquiry.at_write(write.step, f"{name} first appears here" if is_new else f"its result holds {name}")


def _narrows(link: Link, write: Touch) -> bool:
    sources = (each.dtype for each in link.inputs_of(write))
    return only_moves(write.step.work) and write.access.dtype == "float16" and "float16" not in sources


def _is_from_host(inquiry: Inquiry, write: Touch) -> bool:
    work = write.step.work
    if work.kind != Kind.COPY or "Dto" in work.name:
        return False
    return "HtoD" in work.name or any(each.is_on_host for each in write.step.touches if each is not write)


def _indexed(inquiry: Inquiry) -> Iterator[Ranked]:
    """The index may be right, and the tensor too small."""
    fault = inquiry.history.fault
    indexed = next(tensors_in(fault.work.operands), None) if inquiry.has_bad_integer else None
    lifetime = inquiry.history.lifetimes.at(indexed.address, fault.meant_at) if indexed else None
    if lifetime and lifetime.is_pooled and all(root.read.lifetime is not lifetime for root in inquiry.trail.roots):
        yield _INDEXED, inquiry.at_entry("allocated", lifetime.born, "the tensor whose size is the limit")


def _names(inquiry: Inquiry, site: Frame | None, rank: float, depth: int = 2) -> Iterator[Ranked]:
    """A line that launches work is better known by its launches, so it counts for less here."""
    for place, (assignment, frame) in enumerate(inquiry.assignments(site) if depth else ()):
        is_loop = assignment.source.startswith("for ")
        own = rank + 0.02 * place + 1.5 * inquiry.launches_work(frame) + 1.2 * is_loop + 0.8 * assignment.is_called
        verb = "changes" if assignment.in_place else "sets"
        yield own, OriginStep("written", frame, f"{verb} `{assignment.name}`, which line {site and site.line} uses")
        yield from _names(inquiry, frame, own + 0.6, depth - 1)


def _user_frames(inquiry: Inquiry) -> Iterator[Frame]:
    """The faulting line, and the user's lines that called it."""
    stack = inquiry.history.fault.stack
    while site := inquiry.site(stack):
        yield site
        stack = stack[stack.index(site) + 1 :]


def _within_the_call(inquiry: Inquiry, step: OriginStep) -> OriginStep:
    inner = inquiry.site(step.stack[: step.stack.index(step.site)]) if step.site in step.stack else None
    place = f", in {inner.function} at {inner.file.rpartition('/')[2]}:{inner.line}" if inner else ""
    return replace(step, text=step.text + place)
