"""A pinned buffer that the host refilled before its queued copy had read it.

The recorder takes a digest of the buffer when the copy is queued. What arrived should have the same.
"""

from firstfault.core.report import OriginStep
from firstfault.recording.facts import Kind
from firstfault.recording.journal import Entry
from firstfault.sources.origins.access import Role
from firstfault.sources.origins.history import Touch
from firstfault.sources.origins.inquiry import Inquiry, Why
from firstfault.sources.origins.kernel_kinds import is_hand_written
from firstfault.sources.origins.trail import Link

_SENTENCE = "The host refilled a pinned buffer while its asynchronous copy was still waiting in the queue."
_ADVICE = "Record an event after the copy, and wait for it before refilling the buffer; or pin a new one each time."


def has_landed(inquiry: Inquiry, copy: Touch) -> bool | None:
    """Whether the destination holds what its source had when the copy was queued. None unless that is pinned."""
    queued = copy.step.queued
    now = _digest_now(inquiry, copy) if queued else None
    return None if queued is None or now is None else now == queued.address


def host_buffer_reused(inquiry: Inquiry, *, by_elimination: bool = False) -> Why | None:
    """What arrived is a later filling, or the buffer was seen to change while the copy had yet to start.

    Where nothing on the GPU accounts for it, it is enough that neither what arrived nor the buffer is what was queued.
    """
    copies = ((link, write) for link in inquiry.lineage() for write in link.writers[:2])
    copy = next((write for link, write in copies if _was_refilled(inquiry, link, write, by_elimination)), None)
    if not copy:
        return None
    site = inquiry.site(copy.step.stack)
    line = (site and site.line) or 0
    in_turn = sorted(inquiry.assignments(site), key=lambda pair: (pair[0].line < line, pair[0].line))  # as a loop goes
    refills = [
        OriginStep("reused", place, f"changes `{each.name}`, going by the source")
        for each, place in in_turn
        if each.in_place and not inquiry.launches_work(place)
    ]
    steps = (*refills[:1], inquiry.at_step("copied", copy.step, "only queues the copy"), *refills[1:])
    return Why("host-buffer-reused", _SENTENCE, steps, (_ADVICE,))


def _was_refilled(inquiry: Inquiry, link: Link, copy: Touch, by_elimination: bool) -> bool:
    history, queued, sequence = inquiry.history, copy.step.queued, copy.step.record.sequence
    source = next((each for each in copy.step.touches if each is not copy), None)
    if not queued or not source or not source.lifetime or inquiry.cannot_have_started(copy.step):
        return False
    writable = (each for each in history.users(source.lifetime) if each.access.role != Role.READS)
    by_gpu = (each.step for each in writable if each.overlaps(source) and history.may_have_run(each.step))
    if not all(history.ordering.host_saw_finish(step.record, sequence) for step in by_gpu):
        return False
    later = [entry for entry in _later_digests(inquiry, source) if entry.address != queued.address]
    mark = next((each.sequence for each in history.earlier_on_stream(copy.step) if each.kind == Kind.MARK), 0)
    was_waiting = any(entry.size < mark for entry in later)
    is_whole = copy is link.writer and history.is_intact(Touch(link.read.step, copy.access, copy.lifetime))
    arrived = _digest_now(inquiry, copy) if is_whole else None
    if arrived is None or arrived == queued.address:
        return arrived is None and was_waiting
    fillings = {_digest_now(inquiry, source), *(entry.address for entry in later)} - {None, queued.address}
    since = (each for each in history.users(copy.lifetime, copy.step.order) if each.step is not history.fault)
    is_left_alone = all(each.access.role == Role.READS or not is_hand_written(each.step.work) for each in since)
    return was_waiting or arrived in fillings or (by_elimination and bool(fillings) and is_left_alone)


def _later_digests(inquiry: Inquiry, source: Touch) -> list[Entry]:
    """Of the same bytes, for copies that were queued behind this one before the host had waited for it."""
    history, own = inquiry.history, source.step.record
    same = (each.step for each in history.users(source.lifetime, source.step.order) if each.access == source.access)
    behind = (each for each in same if each.record.stream == own.stream)
    early = (each for each in behind if not history.ordering.host_saw_finish(own, each.record.sequence))
    return [each.queued for each in early if each.queued]


def _digest_now(inquiry: Inquiry, touch: Touch) -> int | None:
    return inquiry.inspector.digest(touch.access.address, touch.end - touch.access.address)
