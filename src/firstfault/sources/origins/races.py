"""Work on two streams that nothing put in order.

Much code has races that it always wins. So a missing wait is not enough: something must show that this one was lost.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from firstfault.core.report import OriginStep
from firstfault.recording.facts import Kind
from firstfault.sources.launches.narrowing import ASSERT
from firstfault.sources.launches.telling_bytes import reinterpret
from firstfault.sources.origins.access import Role
from firstfault.sources.origins.history import Step, Touch
from firstfault.sources.origins.host_buffers import has_landed
from firstfault.sources.origins.inquiry import Inquiry, Why
from firstfault.sources.origins.kernel_kinds import constant_of, only_moves, range_of
from firstfault.sources.origins.lifetimes import Lifetime
from firstfault.sources.origins.trail import Link, State, are_floats
from firstfault.sources.origins.use_after_free import life_of

_NEAREST = 32
"""How many writes on either side of a read are looked at."""
_WAIT_FOR_WRITER = "Make the reading stream wait for the writing one first: reader.wait_stream(writer), or an event."
_WAIT_FOR_READER = "Make the writing stream wait for the reader (writer.wait_stream(reader)), or use two buffers."
_WAIT_FOR_FIRST = "Make the second stream wait for the first before it writes: second.wait_stream(first)."
_SAME_STREAM = "Launch that kernel on the current stream: at::cuda::getCurrentCUDAStream(), or CuPy's ExternalStream."
_RECORD_STREAM = "Call tensor.record_stream(stream) for each other stream that uses it, or keep it until that is done."


def stream_race(inquiry: Inquiry) -> Why | None:
    """A write too early, a read too early, a write too late, or one in vain."""
    rules = (_overwritten_early, _read_early, _written_late, _left_no_trace)
    links = inquiry.lineage() if len(inquiry.history.recording.streams) > 1 else ()
    if inquiry.code != ASSERT:  # Whichever floats a kernel gets, they make no address.
        links = (each for each in links if each.depth or "float" not in (each.dtype or ""))
    return next((why for link in links for rule in rules if (why := rule(inquiry, link))), None)


def _overwritten_early(inquiry: Inquiry, link: Link) -> Why | None:
    """A later write, to a tensor that has the block next or to this one, got ahead of the read."""
    history, read = inquiry.history, link.read
    tenants = history.later_tenants(read) if read.step.node is None else ()
    own = history.writes(read.lifetime, after=read.step.order)
    writes = chain(_racing(inquiry, read, tenants), _racing(inquiry, read, own))
    write = next((each for each in writes if _may_have_come_first(inquiry, link, each)), None)
    if not write or not read.lifetime:
        return None
    if write.lifetime is not read.lifetime:
        return _block_reused(inquiry, read.lifetime, read, write, "read")
    steps = (inquiry.at_write(write.step, "later, on another stream"), *_reader(inquiry, link))
    sentence = "Another stream overwrote the input before it was read."
    return Why("stream-race", sentence, steps, (_WAIT_FOR_READER,), saw_the_value=not link.depth)


def _read_early(inquiry: Inquiry, link: Link) -> Why | None:
    for write in _racing(inquiry, link.read, link.writers):
        if _came_too_late(inquiry, link, write):
            steps = (inquiry.at_write(write.step, "on another stream"), *_reader(inquiry, link))
            sentence = "The input was read without waiting for the stream that writes it."
            return Why("stream-race", sentence, steps, (_WAIT_FOR_WRITER,))
    return None


def _written_late(inquiry: Inquiry, link: Link) -> Why | None:
    """An earlier write, to this tensor or to one that had its block before, came down on top of the last."""
    history, lifetime, element = inquiry.history, link.read.lifetime, link.element
    if not (last := link.writer) or not lifetime or link.state != State.BAD or element is None:
        return None
    owners = (each for each in history.lifetimes.earlier(element, lifetime.born.position) if each.is_pooled)
    for owner in islice(owners, 4):
        for write in _racing(inquiry, last, reversed(history.writes(owner, before=last.step.order))):
            if not write.may_cover(element) or not _left_the_value(inquiry, link, write, instead_of=last):
                continue
            if owner is not lifetime:
                return _block_reused(inquiry, owner, write, last, "write")
            steps = inquiry.at_write(last.step, "without waiting"), inquiry.at_write(write.step, "on another stream")
            sentence = "Two streams wrote the input without waiting for each other, and the earlier write came last."
            return Why("stream-race", sentence, steps, (_WAIT_FOR_FIRST,))
    return None


def _left_no_trace(inquiry: Inquiry, link: Link) -> Why | None:
    """An update in place is in no order with the write before it or the read after it, and the element is unchanged."""
    if link.state != State.BAD or len(link.writers) < 2:
        return None
    update, before = link.writers[:2]
    has_it = any((each.state, each.wanted) == (State.BAD, link.wanted) for each in link.inputs_of(before))
    is_copied = has_it and only_moves(before.step.work)
    is_astray = all(any(_racing(inquiry, each, [update])) for each in (link.read, before))
    if not is_astray or not (is_copied or constant_of(before.step.work) == link.wanted):
        return None
    steps = inquiry.at_write(update.step, "on another stream"), inquiry.at_write(before.step, "left the bad value")
    sentence = "A kernel that changes the input ran on another stream, in no order with its writer or its reader."
    return Why("stream-race", sentence, steps, (_SAME_STREAM,))


def _block_reused(inquiry: Inquiry, freed: Lifetime, pending: Touch, reuse: Touch, verb: str) -> Why:
    """A pool reuses a block only for the stream that it was allocated on. The launch on the other one is at fault."""
    owners = filter(None, (freed, reuse.lifetime))
    first_uses = ((owner, use.step.record) for owner in owners for use in inquiry.history.users(owner)[:1])
    home = next((record.stream for owner, record in first_uses if record.stack == owner.born.stack), None)
    reused = inquiry.at_step("reused", reuse.step, "on another stream")
    if home == pending.step.record.stream:
        sentence = (
            f"A new tensor was written on another stream, while this one had yet to {verb} the block's last owner."
        )
        steps = reused, inquiry.at_write(pending.step, "was still queued"), *life_of(inquiry, freed)
        return Why("stream-race", sentence, steps, (_WAIT_FOR_FIRST,), wrote_astray=verb == "write")
    sentence = f"A tensor was freed, and its block reused, while another stream had yet to {verb} it."
    life = life_of(inquiry, freed, reused)
    return Why("use-after-free" if home else None, sentence, life, (_RECORD_STREAM,), wrote_astray=verb == "write")


def _racing(inquiry: Inquiry, touch: Touch, writes: Iterable[Touch]) -> Iterator[Touch]:
    """The sure ones among the writes that are to the same bytes, and in no order with the touch."""
    history = inquiry.history
    for write in islice(writes, _NEAREST):
        is_unordered = history.ordering.are_unordered(write.step.record, touch.step.record)
        is_racing = is_unordered and not _blocks(write.step) and not _blocks(touch.step) and _meet(write, touch)
        if is_racing and (history.effect(write) == Role.WRITES or _must_write(inquiry, write)):
            yield write


def _meet(one: Touch, other: Touch) -> bool:
    first, second = one.access, other.access
    starts_inside = first.index_of(second.address) is not None or second.index_of(first.address) is not None
    return first.address == second.address or starts_inside


def _must_write(inquiry: Inquiry, touch: Touch) -> bool:
    """It is an operator's target, a kernel's only writable pointer, or to a tensor that holds a placeholder."""
    writable = [each for each in touch.step.touches if each.access.role != Role.READS]
    before = _sure_write_before(inquiry, touch)
    is_placeholder = before and (constant_of(before.step.work) is not None or before.step.work.kind == Kind.MEMSET)
    return bool(touch.step.work.operator or writable == [touch] or is_placeholder)


def _sure_write_before(inquiry: Inquiry, touch: Touch) -> Touch | None:
    earlier = reversed(inquiry.history.writes(touch.lifetime, before=touch.step.order))
    return next((each for each in earlier if each.overlaps(touch) and each.access.role == Role.WRITES), None)


def _blocks(step: Step) -> bool:
    return step.work.kind in (Kind.COPY, Kind.MEMSET) and step.node is None and "Async" not in step.work.name


def _came_too_late(inquiry: Inquiry, link: Link, write: Touch) -> bool:
    """Whether something shows that the read did not get what this write brings."""
    parent, before = link.parent, _sure_write_before(inquiry, write)
    if inquiry.cannot_have_started(write.step):
        return inquiry.history.may_have_run(write.step)  # Otherwise it only waited behind the fault.
    if before and not inquiry.progress.has_finished(write.step.record) and _came_of_placeholder(inquiry, link, before):
        return True
    if link.state != State.BAD:
        is_good_now = link.state == State.CLEAN  # and so not what was passed on
        if not parent or not link.through or parent.state != State.BAD:
            return is_good_now and not parent
        was_placeholder = before is not None and constant_of(before.step.work) == parent.wanted
        is_leftover = reinterpret(parent.wanted) is not None
        return (is_good_now and only_moves(link.through.step.work)) or was_placeholder or is_leftover
    if inquiry.progress.has_finished(write.step.record):
        return False
    is_old = constant_of(before.step.work) == link.wanted if before else reinterpret(link.wanted) is not None
    return is_old or has_landed(inquiry, write) is False or _cannot_write(link, write)


def _came_of_placeholder(inquiry: Inquiry, link: Link, fill: Touch) -> bool:
    """The element is as the fill left it, and arithmetic on this tensor alone made every element of the input bad.

    One bad element would show nothing: the write may have brought the same number, as for a count of 0.
    """
    value, constant, dtype = inquiry.value, constant_of(fill.step.work), link.dtype or ""
    if not value or not 1 < (value.count or 0) == value.total or constant is None or link.element is None:
        return False
    is_alone = all(each.parent.inputs_of(each.through) == [each] for each in link.way_up() if each.parent)
    is_known = "int" in dtype and fill.access.dtype == dtype and inquiry.history.is_intact(link.read)
    return is_alone and is_known and inquiry.inspector.integer(link.element, dtype) == constant


def _may_have_come_first(inquiry: Inquiry, link: Link, write: Touch) -> bool:
    """A write that waits for all that is before the read can hardly get ahead of it."""
    history = inquiry.history
    if inquiry.cannot_have_started(write.step) or (link.element is not None and not write.may_cover(link.element)):
        return False
    before = next((each for each in history.earlier_on_stream(link.read.step) if each.is_work), None)
    has_head_start = before is not None and not history.ordering.precedes(before, write.step.record)
    return has_head_start and not _cannot_write(link, write) and not _was_bad_anyway(inquiry, link)


def _cannot_write(link: Link, write: Touch) -> bool:
    """The bad value is not among those that this write makes."""
    values = range_of(write.step.work) if write.access.dtype == link.dtype and link.state == State.BAD else None
    return values is not None and isinstance(link.wanted, int) and link.wanted not in values


def _was_bad_anyway(inquiry: Inquiry, link: Link) -> bool:
    """What the read should have got is out of range too: a copy of such a tensor, or a range that is too long."""
    value, write = inquiry.value, link.writer
    if link.depth or not value or not isinstance(value.high, int) or not write:
        return False
    if (values := range_of(write.step.work)) is not None:
        return link.wanted in values
    copied = link.inputs_of(write) if only_moves(write.step.work) else []
    intact = (each for each in copied if each.read.access.layout and inquiry.history.is_intact(each.read))
    tensors = (each for each in map(inquiry.trail.tensor_of, intact) if each and "int" in each.dtype)
    return any((inquiry.inspector.extreme(tensor) or 0) >= value.high for tensor in tensors)


def _left_the_value(inquiry: Inquiry, link: Link, write: Touch, *, instead_of: Touch) -> bool:
    if inquiry.cannot_have_started(write.step) or inquiry.cannot_have_started(instead_of.step):
        return False
    are_its_floats = are_floats(link.wanted) and "int" not in (write.access.dtype or "")
    is_its = are_its_floats or constant_of(write.step.work) == link.wanted or has_landed(inquiry, write)
    return bool(is_its or has_landed(inquiry, instead_of) is False or _cannot_write(link, instead_of))


def _reader(inquiry: Inquiry, link: Link) -> tuple[OriginStep, ...]:
    """The read, unless it is the launch that faulted."""
    return (inquiry.at_write(link.read.step, "reads it, and passes it on"),) if link.depth else ()
