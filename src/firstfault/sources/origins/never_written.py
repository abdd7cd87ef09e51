"""A tensor, or a part of one, that was read before anything wrote to it."""

from dataclasses import replace
from itertools import islice

from firstfault.recording.facts import Kind, Memory
from firstfault.recording.tensors import Tensor
from firstfault.sources.launches.pointers import words_of
from firstfault.sources.origins.access import Role
from firstfault.sources.origins.elementwise import elementwise_accesses
from firstfault.sources.origins.history import Step, Touch
from firstfault.sources.origins.inquiry import Inquiry, Why
from firstfault.sources.origins.inspector import ABSENT
from firstfault.sources.origins.kernel_kinds import constant_of, is_hand_written, range_of
from firstfault.sources.origins.lifetimes import Lifetime
from firstfault.sources.origins.trail import Link, State, are_floats

_WRITES_LIMIT = 64
_ROUNDING, _TABLE_LIMIT = 512, 1 << 20
_ON_THE_GPU = (Memory.DEVICE, Memory.MAPPED, Memory.POOL)
_ACCUMULATING = ("scatter_add_", "index_add_")
_SCATTERING = ("scatter_", "index_put_", "index_copy_", "index_fill_", "put_")
_INITIALISE = "Give it a value before it is read: zeros or full in place of empty, or load or initialise it."
_COVER_ALL = "Write every element, padding included, or start from zeros or full in place of empty."


def never_written(inquiry: Inquiry) -> Why | None:
    """This goes by what is absent, so the recording must be whole since the allocation."""
    history = inquiry.history
    for link in inquiry.lineage():
        lifetime, step = link.read.lifetime, link.read.step
        if not lifetime or not _has_the_value(link) or not _is_all_seen(inquiry, link, lifetime):
            continue
        earlier = history.users(lifetime, before=step.order)
        writes = [each for each in earlier if history.effect(each) != Role.READS or _may_still_write(each)]
        writes = [each for each in writes if each.step.work.operator not in _ACCUMULATING]
        is_missed = not writes or _misses(inquiry, link, writes)
        is_unwritten = is_missed or _is_left_over(inquiry, link, lifetime, writes)
        if not is_unwritten or _is_in_a_table(inquiry, lifetime, step) or not inquiry.is_proven(link):
            continue
        allocated = inquiry.at_entry("allocated", lifetime.born, "and not initialised")
        if not writes:
            sentence = "The tensor was allocated, and nothing set its values."
            return Why("never-written", sentence, (allocated,), (_INITIALISE,))
        if not is_missed:
            steps = allocated, inquiry.at_write(writes[-1].step, "skips the element, or only adds to it")
            return Why("never-written", "The element still shows what its memory held before.", steps, (_COVER_ALL,))
        steps = allocated, inquiry.at_write(writes[-1].step, "only in part")
        return Why("never-written", "A part of the tensor was written, but not this element.", steps, (_COVER_ALL,))
    return None


def _has_the_value(link: Link) -> bool:
    """Or had it, until an operation in place went over it. No other input of the same launch may have it too."""
    parent, through = link.parent, link.through
    if not parent or not through:
        return link.state == State.BAD
    others = (each for each in parent.inputs_of(through) if each.read.lifetime != link.read.lifetime)
    if any(each.state == State.BAD and each.writers for each in others):
        return False
    if link.state == State.UNKNOWN and through.access.address == link.read.access.address:
        return bool(elementwise_accesses(through.step.work)) and _has_the_value(parent)
    return link.state == State.BAD and link.wanted != "-inf"


def _is_all_seen(inquiry: Inquiry, link: Link, lifetime: Lifetime) -> bool:
    """The host writes unseen to pinned and managed memory, and a library to its own scratch space."""
    history, step = inquiry.history, link.read.step
    holders = (each for each in history.recording.allocations if 0 <= lifetime.base - each.base < each.size)
    is_scratch = lifetime.born.stack == step.record.stack and link.read.access.role != Role.READS
    is_whole = history.is_whole(lifetime) and history.saw_all_writes(lifetime.born.sequence, step)
    is_known = is_whole and not is_scratch and not history.was_filled_unseen(lifetime)
    return is_known and all(each.kind in _ON_THE_GPU for each in holders)


def _is_in_a_table(inquiry: Inquiry, lifetime: Lifetime, read: Step) -> bool:
    """Its address was copied to the GPU, so a kernel may have written to it without being given it."""
    recording = inquiry.history.recording
    since = (each for each in recording.records if lifetime.born.sequence < each.sequence < read.order[0])
    copies = (words_of(recording.decoder.payload(each)) for each in since if each.kind == Kind.COPY)
    small = (each for each in copies if len(each) == 3 and each[2] % 8 == 0 and 0 < each[2] <= _TABLE_LIMIT)
    tables = (Tensor(address, "int64", (size // 8,), (1,)) for address, _, size in islice(small, _WRITES_LIMIT))
    return any(inquiry.inspector.find(each, lifetime.base) for each in tables)


def _may_still_write(touch: Touch) -> bool:
    return is_hand_written(touch.step.work) and touch.access.role != Role.READS


def _misses(inquiry: Inquiry, link: Link, writes: list[Touch]) -> bool:
    """Every write has a known layout without the element."""
    element, through = link.element, link.through
    if element is None or any(each.access.layout is None or each.may_cover(element) for each in writes):
        return False
    if not through or (link.read.access.layout is not None and elementwise_accesses(through.step.work)):
        return True
    # The element was found by a search, so it may be one that was not read, or lie past the tensor in its block.
    parts = {inquiry.trail.tensor_of(replace(link, read=each)) for each in writes}
    is_inside = link.read.access.layout is not None or element < link.read.end - _ROUNDING
    if not is_inside or link.wanted is None or len(parts) > _WRITES_LIMIT:
        return False
    return all(part and inquiry.inspector.find(part, link.wanted) == ABSENT for part in parts)


def _is_left_over(inquiry: Inquiry, link: Link, lifetime: Lifetime, writes: list[Touch]) -> bool:
    """Kernels of unknown reach wrote some of it, and the element has what the block's last owner left."""
    element, value = link.element, link.wanted
    is_made_whole = any(each.step.record.stack == lifetime.born.stack for each in writes)
    if element is None or not isinstance(value, int) or is_made_whole:
        return False
    unknown = [each for each in writes if each.may_cover(element)]
    sources = [each for each in link.inputs if each.read.lifetime is not lifetime]
    if any(each.access.layout is not None for each in unknown) or any(each.state == State.BAD for each in sources):
        return False
    if all(each.step.work.operator in _SCATTERING for each in unknown):  # These only move what they are given.
        return are_floats(value) or (len(sources) > len(unknown) and all(each.state == State.CLEAN for each in sources))
    if not (left := _last_owner_s_write(inquiry, lifetime, element)):
        return False
    if (constant := constant_of(left.step.work)) is not None:
        size = 8 if link.dtype == "int64" else 4
        filled = constant.to_bytes(left.access.width, "little", signed=True) * 8
        return abs(value) > 1 and filled[:size] == value.to_bytes(8, "little", signed=True)[:size]
    values = range_of(left.step.work)
    if values is not None and left.access.dtype == link.dtype:
        index = left.access.index_of(element) if "arange" in left.step.work.name else None
        return index is not None and values[index[0]] == value
    return are_floats(value) and "int" not in (left.access.dtype or "") and element > link.read.access.address


def _last_owner_s_write(inquiry: Inquiry, lifetime: Lifetime, element: int) -> Touch | None:
    history = inquiry.history
    owners = history.lifetimes.earlier(element, lifetime.born.position - 1)[:_WRITES_LIMIT]
    writes = (each for owner in owners if owner.is_pooled for each in reversed(history.writes(owner)))
    return next((each for each in writes if each.may_cover(element)), None)
