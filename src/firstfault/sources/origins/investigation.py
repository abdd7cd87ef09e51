"""From the launch that faulted to why it did."""

import math
from dataclasses import replace
from functools import partial

from firstfault.core.report import OriginStep
from firstfault.recording.facts import Recording
from firstfault.recording.tensors import Reading
from firstfault.sources.launches.bounds import bounds_of
from firstfault.sources.launches.narrowing import ASSERT
from firstfault.sources.launches.progress import Progress, Suspect
from firstfault.sources.origins.access import Role, access_to
from firstfault.sources.origins.addresses import misaligned, narrowed, offset_overflow, place_of_address, shared_memory
from firstfault.sources.origins.history import History
from firstfault.sources.origins.host_buffers import host_buffer_reused
from firstfault.sources.origins.inquiry import Inquiry, Why, same_line
from firstfault.sources.origins.inspector import Inspector, Wanted
from firstfault.sources.origins.never_written import never_written
from firstfault.sources.origins.overruns import overrun
from firstfault.sources.origins.races import stream_race
from firstfault.sources.origins.ranking import origin_steps
from firstfault.sources.origins.trail import Link, State, Trail
from firstfault.sources.origins.use_after_free import use_after_free
from firstfault.sources.origins.xids import GpuFault

_BY_ELIMINATION = partial(host_buffer_reused, by_elimination=True)
_OF_THE_INPUT = (use_after_free, host_buffer_reused, stream_race, overrun, never_written, _BY_ELIMINATION)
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
    trail = Trail(history, inspector, _roots(history, reading, code), gpu_fault.address)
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


def _roots(history: History, reading: Reading | None, code: int) -> list[Link]:
    """The input with the bad value; or else those that the operator checks; or else all that the launch points to."""
    fault, value, bounds = history.fault, reading.value if reading else None, bounds_of(history.fault.work)
    named = [bound for bound in bounds.each if value and bound.name == value.name]
    tensors = [bound.tensor for bound in named or bounds.each] or (reading.inputs if reading else ())
    state = State.CLEAN if reading == Reading() and code == ASSERT and bounds.complete else State.UNKNOWN
    roots = [Link(history.touch(fault, access_to(tensor, Role.READS)), state=state) for tensor in tensors]
    if roots and value and (named[0].rule != "total" if named else not bounds.each and value.dtype):
        read = roots[0].read
        element = read.access.address_of(value.position) if len(value.position) == len(tensors[0].shape) else None
        roots[0] = Link(read, _wanted(value.value), element, State.BAD)
    return roots or [Link(touch, is_searched=True) for touch in fault.touches]


def _wanted(number: object) -> Wanted | None:
    if isinstance(number, float):
        return None if math.isfinite(number) else "-inf" if number < 0 else "nan"
    return number if isinstance(number, int) else None
