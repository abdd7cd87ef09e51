"""What the kind of fault, and its address, say of a launch's own sizes and arithmetic."""

import math

from firstfault.core.wording import counted, size_text
from firstfault.recording.facts import Kind, Recording
from firstfault.recording.tensors import ITEM_SIZES
from firstfault.sources.launches.pointers import ILLEGAL_ADDRESS
from firstfault.sources.launches.telling_bytes import reinterpret
from firstfault.sources.origins.history import Touch
from firstfault.sources.origins.inquiry import FAR, Inquiry, Why
from firstfault.sources.origins.kernel_kinds import only_moves
from firstfault.sources.origins.trail import State, are_floats
from firstfault.sources.origins.xids import PAGE

_INVALID_VALUE, _MISALIGNED_ADDRESS = 1, 716
_VECTOR = 16
_NULL_WITH_OFFSET = 1 << 24
_MARKERS = -100
"""From here to -1, a number is more probably padding than one that wrapped."""
_DEFAULT_SHARED = 48 << 10
_BLOCK_LIMIT, _GRID_LIMIT = (1024, 1024, 64), (2**31 - 1, 65535, 65535)
_WIDEN = "Compute offsets in 64 bits from the first multiplication on: index.to(tl.int64) in Triton, size_t in CUDA."
_ALIGN_VIEWS = "Start each view at a multiple of 16 bytes, pass a clone of it, or do without vector loads for it."
_ALIGN_OFFSETS = "Check its offsets and strides against the width of its loads, and any multiple_of hint."
_MOVE = "Copy that array to the GPU, or pin it, before a kernel is given its address."
_OPT_IN = "Raise the kernel's limit with cudaFuncAttributeMaxDynamicSharedMemorySize, or use smaller tiles."


def misaligned(inquiry: Inquiry) -> Why | None:
    """The driver's error says so. But most addresses that come from garbage are misaligned too."""
    if inquiry.code != _MISALIGNED_ADDRESS or _was_fed_garbage(inquiry):
        return None
    worst = min(inquiry.history.pointers, key=_alignment, default=None)
    if not worst or not worst.lifetime or not inquiry.is_exact:
        return Why("misaligned", "", advice=(_ALIGN_VIEWS, _ALIGN_OFFSETS))
    if _alignment(worst) >= _VECTOR:
        sentence = "The kernel's pointers are aligned to 16 bytes, so an offset or a stride that it adds is not."
        return Why("misaligned", sentence, advice=(_ALIGN_OFFSETS,))
    place = f"{counted(worst.access.address - worst.lifetime.base, 'byte')} into its allocation"
    sentence = f"The kernel's {_name(inquiry, worst)} points {place}: a multiple of {_alignment(worst)}, but not of 16."
    return Why("misaligned", sentence, advice=(_ALIGN_VIEWS,), is_in_the_call=True)


def offset_overflow(inquiry: Inquiry) -> Why | None:
    """The address lies 2^32 elements before an element of a tensor that has more than 2^31."""
    hit, value = inquiry.gpu_fault.address, inquiry.value
    if value and isinstance(value.value, int) and isinstance(value.high, int):
        is_wrapped = -(2**31) <= value.value < -FAR and value.value + 2**32 < value.high
        sentence = f"The index is {value.value + 2**32:,}, wrapped around in 32 bits."
        advice = "Convert to int64 before the arithmetic, not after it."
        return Why("offset-overflow", sentence, advice=(advice,)) if is_wrapped else None
    indexes = (each.wanted for each in inquiry.trail.roots if inquiry.indexed_by(each))
    index = next((each for each in indexes if isinstance(each, int)), None)
    if index and reinterpret(index):
        return None
    for touch in inquiry.history.pointers:
        back, room = touch.access.address - (hit or touch.access.address), touch.end - touch.access.address
        widths = (round(back / -index),) if index else (1, 2, 4, 8, 16)  # Such an index must itself have wrapped.
        fits = any(back <= width * 2**31 + PAGE and width * 2**32 - back < room for width in widths)
        if touch.is_a_tensor and back >= FAR and fits:
            place = f"{size_text(back)} before {_name(inquiry, touch)}, which has {size_text(room)}"
            sentence = f"The kernel {inquiry.gpu_fault.verb} an address {place}. An offset past 2^31 wraps to there."
            return Why("offset-overflow", sentence, advice=(_WIDEN,))
    return None


def narrowed(inquiry: Inquiry) -> Why | None:
    """No mechanism, but a cast to a type in which a valid index turns into the bad one."""
    value = inquiry.value
    if not value or not isinstance(value.value, int) or not isinstance(value.high, int) or value.value >= _MARKERS:
        return None
    for link in (each for each in inquiry.lineage() if each.wanted == value.value and not each.past_clean):
        width = ITEM_SIZES.get(link.dtype or "", 8)
        meant = value.value + 2 ** (8 * width)
        for source in (each for each in link.inputs if each.through and each.state != State.BAD):
            is_wider = ITEM_SIZES.get(source.dtype or "", 0) > width
            if source.through and is_wider and only_moves(source.through.step.work) and 0 <= meant < value.high:
                step = inquiry.at_write(source.through.step, f"converts to {link.dtype}")
                sentence = f"The index went through {link.dtype}, in which the valid {meant:,} becomes {value.value:,}."
                return Why(None, sentence, (step,), ("Keep the indices in a type that holds the largest of them.",))
    return None


def shared_memory(inquiry: Inquiry) -> Why | None:
    """The GPU says so. But no launch has room for a wild index."""
    work = inquiry.history.fault.work
    if not inquiry.gpu_fault.left_shared_memory or work.shared_bytes is None:
        return None
    given = f"{work.shared_bytes:,} bytes of" if work.shared_bytes else "no"
    sentence = f"The kernel went past the end of its shared memory. It was launched with {given} dynamic shared memory."
    if any(each.state == State.BAD and each.writers for each in inquiry.trail.roots):
        return Why(None, sentence)
    advice = "Give the launch as much shared memory as the kernel indexes. That argument counts bytes, not elements."
    return Why("shared-memory", sentence, advice=(advice,), is_in_the_call=True)


def shared_memory_refused(recording: Recording) -> Why | None:
    """The last launch was refused, and only its shared memory can have been too large."""
    if [(each.kind, each.result) for each in recording.records[-1:]] != [(Kind.KERNEL, _INVALID_VALUE)]:
        return None
    work = recording.decoder.work(recording.records[-1])
    sizes = zip(work.block + work.grid, _BLOCK_LIMIT + _GRID_LIMIT, strict=False)
    fits = math.prod(work.block) <= _BLOCK_LIMIT[0] and all(0 < size <= limit for size, limit in sizes)
    if not fits or not work.shared_bytes or work.shared_bytes <= _DEFAULT_SHARED:
        return None
    sentence = f"The launch asked for {size_text(work.shared_bytes)}. A kernel gets 48 KiB unless it opts in."
    return Why("shared-memory", sentence, advice=(_OPT_IN,))


def place_of_address(inquiry: Inquiry) -> Why | None:
    """No mechanism, but where the address lies: behind a wild index, in freed memory, or next to a tensor."""
    hit = inquiry.gpu_fault.address
    if hit is None or inquiry.code != ILLEGAL_ADDRESS:
        return None
    opening = f"The kernel {inquiry.gpu_fault.verb} the page at {hit:#x}"
    work = inquiry.history.fault.work
    for low, high in (each for each in inquiry.history.recording.notes.host_memory if each[0] <= hit < each[1]):
        for place, (start, size) in enumerate(work.parameters):
            if size == 8 and low <= int.from_bytes(work.data[start : start + 8], "little") < min(high, hit + PAGE):
                sentence = f"{opening}. That is host memory which is not pinned, and argument {place} points into it."
                return Why(None, sentence, advice=(_MOVE,), is_in_the_call=True)
    if hit < _NULL_WITH_OFFSET:
        return Why(None, f"{opening}: a null pointer with an offset.")
    for root in inquiry.trail.roots:
        if indexed := inquiry.indexed_by(root):
            index = f"the value {root.wanted} in {_name(inquiry, root.read)}"
            return Why(None, f"{opening}, which is where {index} leads from {_name(inquiry, indexed)}.")
    nearest = min(inquiry.history.pointers, key=lambda each: abs(_offset(each, hit)), default=None)
    former = inquiry.history.lifetimes.last_freed(hit, inquiry.position)
    freed = inquiry.at_entry("freed", former.died).site if former and former.died else None
    parts = [f"in memory that line {freed.line} had freed"] if freed and freed.line else []
    if nearest and (offset := _offset(nearest, hit)):
        side = "before" if offset < 0 else "past the end of"
        parts.insert(0, f"{size_text(abs(offset))} {side} {_name(inquiry, nearest)}")
    return Why(None, f"{opening}, {' and '.join(parts)}.") if parts else None


def _was_fed_garbage(inquiry: Inquiry) -> bool:
    """A tensor that was written as integers now holds floats."""
    return any("int" in (each.written_dtype or "") and are_floats(each.wanted) for each in inquiry.trail.roots)


def _offset(touch: Touch, address: int) -> int:
    """Negative before the tensor, positive past its end."""
    own = touch.lifetime
    if not own or own.base <= address < own.end:
        return 0
    return address - own.base if address < own.base else address - own.end + 1


def _alignment(touch: Touch) -> int:
    return touch.access.address & -touch.access.address


def _name(inquiry: Inquiry, touch: Touch) -> str:
    step, pointer = touch.step, touch.access.address.to_bytes(8, "little")
    named = inquiry.history.recording.notes.parameters.get((step.record.sequence, step.node), ())
    for index, (start, size) in enumerate(step.work.parameters):
        if pointer in step.work.data[start : start + size]:
            return f"`{named[index].name}`" if index < len(named) else f"argument {index}"
    return "input"
