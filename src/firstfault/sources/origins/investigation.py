"""From the launch that faulted to why it did."""

import math
from collections.abc import Iterator
from dataclasses import replace

from firstfault.core.report import OriginStep
from firstfault.recording.facts import Recording
from firstfault.recording.tensors import ITEM_SIZES, Reading, Tensor
from firstfault.sources.launches.bounds import bounds_of
from firstfault.sources.launches.narrowing import ASSERT
from firstfault.sources.launches.progress import Progress, Suspect
from firstfault.sources.origins.access import Role, access_to
from firstfault.sources.origins.addresses import misaligned, narrowed, offset_overflow, place_of_address, shared_memory
from firstfault.sources.origins.history import History
from firstfault.sources.origins.host_buffers import host_buffer_changed, host_buffer_reused
from firstfault.sources.origins.inquiry import Inquiry, Why, same_line
from firstfault.sources.origins.inspector import Inspector, Wanted
from firstfault.sources.origins.never_written import never_written
from firstfault.sources.origins.overruns import overrun
from firstfault.sources.origins.races import stream_race
from firstfault.sources.origins.ranking import origin_steps
from firstfault.sources.origins.trail import Link, State, Trail
from firstfault.sources.origins.use_after_free import use_after_free
from firstfault.sources.origins.xids import GpuFault

_OF_THE_INPUT = (use_after_free, host_buffer_reused, stream_race, overrun, never_written, host_buffer_changed)
_OF_THE_KERNEL = (offset_overflow, shared_memory, misaligned, narrowed, place_of_address)
_RULES = _OF_THE_INPUT, _OF_THE_KERNEL
_MOST_STEPS = 5


def investigate(
    recording: Recording, suspect: Suspect, inspector: Inspector, gpu_fault: GpuFault, *, is_exact: bool
) -> Why:
    """Every rule is heard, so that an inspector at the fault notes all that a report may ask."""
    history = History(recording, suspect)
    reading = recording.notes.readings.get(suspect.key)
    code = recording.fault.code if recording.fault else ASSERT
    trail = Trail(history, inspector, list(_roots(history, reading, code)), gpu_fault.address)
    value = reading.value if reading else None
    inquiry = Inquiry(history, trail, inspector, Progress(recording), code, value, gpu_fault, is_exact)
    why = _weigh(inquiry)
    others, own = origin_steps(inquiry, is_in_the_call=why.is_in_the_call)
    steps: list[OriginStep] = []
    for step in (*why.steps, *others):
        if step.site and len(steps) < _MOST_STEPS and not any(same_line(step.site, each.site) for each in steps):
            steps.append(step)
    return replace(why, steps=(*steps, own) if own and not why.mechanism else tuple(steps))


def _weigh(inquiry: Inquiry) -> Why:
    """What spoilt an input comes before what the kernel did with it. With no proof of that, it may be either."""
    spoilt, own = (next(filter(None, [rule(inquiry) for rule in rules]), None) for rules in _RULES)
    is_seen = inquiry.value or any(map(inquiry.indexed_by, inquiry.trail.roots))
    if spoilt and own and own.mechanism in ("offset-overflow", "shared-memory") and not is_seen:
        return Why(None, f"{own.sentence} But also: {spoilt.sentence}", spoilt.steps, (*own.advice, *spoilt.advice))
    return spoilt or own or Why(None, "")


def _roots(history: History, reading: Reading | None, code: int) -> Iterator[Link]:
    """The input with the bad value; or else those that the operator checks; or else all that the launch points to."""
    is_in_range = reading == Reading() and code == ASSERT and bounds_of(history.fault.work).complete
    fault, value = history.fault, reading.value if reading else None
    bounds = bounds_of(fault.work).each
    named = [bound for bound in bounds if value and bound.name == value.name]
    tensors = [bound.tensor for bound in named or bounds] or (reading.inputs if reading else ())
    for place, tensor in enumerate(tensors):
        link = Link(
            history.touch(fault, access_to(tensor, Role.READS)), state=State.CLEAN if is_in_range else State.UNKNOWN
        )
        is_element = (named and named[0].rule != "total") or (not bounds and value and value.dtype)
        if value and is_element and not place:
            link = replace(link, wanted=_wanted(value.value), element=_element(tensor, value.position), state=State.BAD)
        yield link
    if not tensors:
        yield from (Link(touch, is_searched=True) for touch in history.touches(fault))


def _wanted(number: object) -> Wanted | None:
    if isinstance(number, float):
        return None if math.isfinite(number) else "-inf" if number < 0 else "nan"
    return number if isinstance(number, int) else None


def _element(tensor: Tensor, position: tuple[int, ...]) -> int | None:
    if len(position) != len(tensor.strides):
        return None
    offset = sum(index * stride for index, stride in zip(position, tensor.strides, strict=True))
    return tensor.address + offset * ITEM_SIZES.get(tensor.dtype, 1)
