"""A tensor that a kernel meant for its neighbour wrote over.

A hand-written kernel next door is no evidence. Something must show that the tensor changed behind its writers' backs.
"""

from collections.abc import Iterator
from itertools import islice, takewhile

from firstfault.core.wording import size_text
from firstfault.recording.facts import Kind, Work
from firstfault.sources.origins.access import Role, tensors_in
from firstfault.sources.origins.elementwise import elementwise_accesses
from firstfault.sources.origins.history import Step, Touch
from firstfault.sources.origins.host_buffers import has_landed
from firstfault.sources.origins.inquiry import Inquiry, Why
from firstfault.sources.origins.kernel_kinds import is_generated, is_hand_written, only_moves, range_of
from firstfault.sources.origins.launch_index import Order
from firstfault.sources.origins.lifetimes import Lifetime
from firstfault.sources.origins.trail import Link, State, are_floats

_REACH = 1 << 20
_PASSES = 4
_NEIGHBOURS = 2000
_EDGE = 512
_RUN = 64 << 10
"""How far floats are taken to have run on, over other tensors."""
_ADVICE = "Mask that kernel's stores, and check its grid, its strides and its element type against its buffer."
_FOR_COPIES = "Check that call's size against its destination: it counts bytes."


def overrun(inquiry: Inquiry) -> Why | None:
    """Only a transfer's reach is known. For a kernel, the nearest pointer is taken to be the one."""
    for link in inquiry.lineage():
        victim, element = link.read.lifetime, link.element
        if not victim or link.state != State.BAD or element is None:
            continue
        write = next((each for each in link.writers if inquiry.history.effect(each) == Role.WRITES), None)
        written = write.step.order if write else (victim.born.sequence, 0)
        passed = _last_pass(inquiry, link, written)
        neighbours = list(_neighbours(inquiry, link, victim, passed or written))
        if exact := next((pair for pair in neighbours if pair[0].access.index_of(element) is not None), None):
            return _why(inquiry, *exact, victim)
        kernels = [pair for pair in neighbours if is_hand_written(pair[0].step.work)]
        if not kernels:
            continue
        culprit, own = min(kernels, key=lambda pair: (_gap(pair[1], victim, element), -pair[0].step.order[0]))
        is_left_alone = not link.bystanders and link.writer in (None, write)
        starts_with_it = 0 <= victim.base - own.end <= _RUN and element - victim.base < _EDGE
        is_contradicted = write is not None and _contradicts_writer(inquiry, link, write)
        if write and has_landed(inquiry, write) is not None:  # A pinned source that was refilled looks the same.
            is_contradicted &= starts_with_it
        is_left_alone &= inquiry.history.saw_all_writes((passed or written)[0], link.read.step)
        has_changed = bool(passed or is_contradicted) and is_left_alone
        is_shown = has_changed or (starts_with_it and _is_foreign(inquiry, link, write))
        if is_shown and (inquiry.is_proven(link) or "int" in (link.written_dtype or "")):
            return _why(inquiry, culprit, own, victim)
    return None


def _why(inquiry: Inquiry, culprit: Touch, own: Lifetime, victim: Lifetime) -> Why:
    is_kernel, is_below = culprit.step.work.kind == Kind.KERNEL, own.base < victim.base
    gap = victim.base - own.end if is_below else own.base - victim.end
    who = "A kernel" if is_kernel else "A copy or memset"
    place = "next to it" if gap < _EDGE else f"{size_text(gap)} from it"
    side = "past the end" if is_below else "before the start"
    sentence = f"{who} wrote {side} of its tensor. This input lies {place}."
    allocated = inquiry.at_entry("allocated", own.born, "the tensor that it overran")
    steps = inquiry.at_step("overran", culprit.step), allocated
    return Why("overrun", sentence, steps, (_ADVICE if is_kernel else _FOR_COPIES,), wrote_astray=True)


def _gap(own: Lifetime, victim: Lifetime, element: int) -> int:
    return victim.base - own.end if own.base < victim.base else own.base - element


def _neighbours(inquiry: Inquiry, link: Link, victim: Lifetime, since: Order) -> Iterator[tuple[Touch, Lifetime]]:
    """The writable pointers to tensors nearby, of the launches from then until the read."""
    history, read = inquiry.history, link.read.step
    then, now = history.lifetimes.position_of(since[0]), history.lifetimes.position_of(read.order[0])
    near = history.lifetimes.overlapping(victim.base - _REACH, victim.end + _REACH, until=now, outliving=then)
    apart = (each for each in near if each.is_pooled == victim.is_pooled and not victim.base <= each.base < victim.end)
    for own in sorted(apart, key=lambda each: abs(each.end - victim.base))[:_NEIGHBOURS]:
        for touch in history.users(own, since, read.order) if own.end <= victim.base or own.base >= victim.end else ():
            if touch.access.role != Role.READS and not is_generated(touch.step.work):
                yield touch, own


def _last_pass(inquiry: Inquiry, link: Link, written: Order) -> Order | None:
    """The last time since that write that the same elements went the same way, and got through the same check.

    Only an operator's check counts: a hand-written kernel may have used other elements then.
    """
    history, read = inquiry.history, link.read
    is_copied = all(_is_a_copy(each.through.step.work) for each in link.way_up() if each.through)
    if not history.fault.work.operator or not is_copied:
        return None
    since = reversed(history.users(read.lifetime, written, read.step.order))
    for step in islice((each.step for each in since if each.access == read.access), _PASSES):
        check = _next_check(inquiry, step) if link.depth else step
        is_alike = check and _shapes(check.work) == _shapes(history.fault.work) and _is_same_call(step, read.step)
        if check and is_alike and inquiry.progress.has_finished(check.record):
            return step.order
    return None


def _next_check(inquiry: Inquiry, step: Step) -> Step | None:
    """The first launch after it of the same kernel, and from the same line, as the one that faulted."""
    history, fault = inquiry.history, inquiry.history.fault.record
    since = takewhile(lambda each: each.sequence > step.order[0], history.earlier_on_stream(history.fault))
    same = [each for each in since if (each.subject, each.stack, each.result) == (fault.subject, fault.stack, 0)]
    return history.step((same[-1].sequence, 0)) if same and fault.kind == Kind.KERNEL else None


def _is_same_call(one: Step, other: Step) -> bool:
    return one.work.name == other.work.name and bool(one.work.operator or one.work.stack == other.work.stack)


def _shapes(work: Work) -> list[tuple[int, ...]]:
    return [tensor.shape for tensor in tensors_in(work.operands)]


def _is_a_copy(work: Work) -> bool:
    return only_moves(work) and (work.kind == Kind.COPY or bool(elementwise_accesses(work)))


def _contradicts_writer(inquiry: Inquiry, link: Link, write: Touch) -> bool:
    """The last write can't have left this value."""
    work = write.step.work
    if not isinstance(link.wanted, int) or not inquiry.history.is_intact(link.read):
        return False
    if (landed := has_landed(inquiry, write)) is not None:
        later = inquiry.history.writes(write.lifetime, write.step.order)
        return not landed and not any(
            each.overlaps(write) and inquiry.history.may_have_run(each.step) for each in later
        )
    if write.access.dtype == link.dtype and (values := range_of(work)) is not None:
        return link.wanted not in values
    sources = [(each.state, each.dtype) for each in link.inputs_of(write)]
    return _is_a_copy(work) and sources == [(State.CLEAN, link.dtype)]


def _is_foreign(inquiry: Inquiry, link: Link, write: Touch | None) -> bool:
    """The bytes are floats, and neither the tensor's writer nor its sources account for them."""
    value, lifetime = inquiry.value, link.read.lifetime
    if not are_floats(link.wanted) or any(each.state == State.BAD for each in link.inputs):
        return False
    if not write:  # Either it was written long ago, or these floats are only what its block held before.
        return bool(lifetime and not inquiry.history.is_whole(lifetime))
    if write.step.work.kind == Kind.COPY:  # Floats from the host would be all over it.
        return not has_landed(inquiry, write) and (value is None or link.depth > 0 or value.count != value.total)
    return "float" not in (write.access.dtype or "") and not is_hand_written(write.step.work)
