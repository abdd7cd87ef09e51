"""From the launch that faulted to why it did."""

from dataclasses import replace
from functools import partial

from firstfault.core.report import OriginStep
from firstfault.sources.origins.addresses import misaligned, narrowed, offset_overflow, place_of_address, shared_memory
from firstfault.sources.origins.host_buffers import host_buffer_reused
from firstfault.sources.origins.inquiry import Inquiry, Why, same_line
from firstfault.sources.origins.never_written import never_written
from firstfault.sources.origins.overruns import overrun
from firstfault.sources.origins.races import stream_race
from firstfault.sources.origins.ranking import origin_steps
from firstfault.sources.origins.use_after_free import use_after_free

_BY_ELIMINATION = partial(host_buffer_reused, by_elimination=True)
_OF_THE_INPUT = (use_after_free, host_buffer_reused, stream_race, overrun, never_written, _BY_ELIMINATION)
_OF_THE_KERNEL = (offset_overflow, shared_memory, misaligned, narrowed, place_of_address)
_RULES = _OF_THE_INPUT, _OF_THE_KERNEL
_MOST_STEPS = 5


def investigate(inquiry: Inquiry) -> Why:
    """Every rule is heard, so that an inspector at the fault notes all that a report may ask."""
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
