"""The finding for a use of memory that would have crashed nothing."""

from firstfault.core.report import Finding, Launch, OriginEvent, OriginStep
from firstfault.core.sites import user_frame
from firstfault.core.wording import counted
from firstfault.sources.checks.facts import Hazard, Stack

BOUNDS = "Check the kernel's bounds test, and the sizes, strides and element types that it is given."
_KEEP = "Keep a reference to the tensor for as long as its pointer is in use."
_KEEP_INPUTS = "Keep every tensor that a graph uses, and update its inputs in place, as with copy_()."
_WAIT = "Have the second stream wait for the first, with wait_stream() or an event."
_RECORD = "Call record_stream() on a tensor that another stream uses, or wait for that stream before freeing it."


def hazard_finding(hazard: Hazard) -> Finding:
    """Each kind is certain, but that a kernel writes is only inferred."""
    if hazard.kind == "margin":
        return _outside(hazard)
    return _freed(hazard) if hazard.kind == "freed" or not hazard.other else _race(hazard, hazard.other)


def step_at(event: OriginEvent, stack: Stack, text: str = "") -> OriginStep:
    """At the user's own line."""
    return OriginStep(event, user_frame(stack), text, stack)


def _outside(hazard: Hazard) -> Finding:
    if hazard.first < 0:
        near, far, side = -hazard.last, -hazard.first, "before the start"
    else:
        near, far, side = hazard.first - hazard.size + 1, hazard.last - hazard.size + 1, "past the end"
    reach = counted(far, "byte") if near == far else f"{near:,} to {far:,} bytes"
    return Finding(
        "memory-hazard",
        "confirmed",
        f"{hazard.launch.kernel} wrote {side} of a tensor.",
        launches=(hazard.launch,),
        step=hazard.step,
        mechanism="overrun",
        why=f"It changed memory {reach} {side} of a tensor of {counted(hazard.size, 'byte')}.",
        origin=(step_at("allocated", hazard.allocated),),
        advice=(BOUNDS,),
    )


def _freed(hazard: Hazard) -> Finding:
    is_replayed = hazard.launch.replayed_at is not None
    holder = "The CUDA graph still holds its address" if is_replayed else "Its memory can go to any other tensor"
    return Finding(
        "memory-hazard",
        "confirmed",
        f"{hazard.launch.kernel} was given a tensor that had been freed.",
        launches=(hazard.launch,),
        step=hazard.step,
        mechanism="use-after-free",
        why=f"The tensor had {counted(hazard.size, 'byte')}. {holder}.",
        origin=(step_at("freed", hazard.freed), step_at("allocated", hazard.allocated)),
        advice=(_KEEP_INPUTS if is_replayed else _KEEP,),
    )


def _race(hazard: Hazard, other: Launch) -> Finding:
    does, did = ("writes" if each else "reads" for each in (hazard.writes, hazard.other_writes))
    earlier = OriginStep("written", other.site, f"{other.kernel} {did} it, on the other stream", other.stack)
    is_reused = hazard.kind == "race-after-reuse"
    is_inferred = not (hazard.writes and hazard.launch.operator) and not (hazard.other_writes and other.operator)
    origin: tuple[OriginStep, ...]
    if is_reused:
        summary = f"{hazard.launch.kernel} {does} memory that was freed while another stream still {did} it."
        origin = (step_at("freed", hazard.freed), step_at("reused", hazard.allocated), earlier)
    else:
        summary = f"{hazard.launch.kernel} {does} a tensor that another stream {did}, with nothing to order them."
        origin = (earlier, step_at("allocated", hazard.allocated))
    return Finding(
        "memory-hazard",
        "likely" if is_inferred else "confirmed",
        summary,
        launches=(hazard.launch,),
        step=hazard.step,
        mechanism="use-after-free" if is_reused else "stream-race",
        why="No event, and no wait by the host, makes one come before the other. This run may have been lucky.",
        origin=origin,
        notes=("That the kernel writes it is inferred: the tensor was empty, or the source has a store to it.",)
        if is_inferred
        else (),
        advice=(_RECORD if is_reused else _WAIT,),
    )
