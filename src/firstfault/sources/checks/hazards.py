"""The finding for a use of memory that would have crashed nothing."""

from dataclasses import replace

from firstfault.core.report import Finding, Launch, OriginEvent, OriginStep
from firstfault.core.sites import user_frame
from firstfault.core.wording import counted
from firstfault.sources.checks.facts import Hazard, Stack

BOUNDS = "Check the kernel's bounds test, and the sizes, strides and element types that it is given."
_KEEP = "Keep a reference to the tensor for as long as its pointer is in use."
_KEEP_INPUTS = "Keep every tensor that a graph uses, and update its inputs in place, as with copy_()."
_WAIT = "Have the second stream wait for the first, with wait_stream() or an event."
_RECORD = "Call record_stream() on a tensor that another stream uses, or wait for that stream before freeing it."
_INFERRED = "That the kernel writes it is inferred: the tensor was empty, or the source has a store to it."


def hazard_finding(hazard: Hazard) -> Finding:
    """Each kind is certain, but that a kernel writes is only inferred."""
    finding = Finding("memory-hazard", "confirmed", "", launches=(hazard.launch,), step=hazard.step)
    if hazard.kind == "margin":
        return _outside(finding, hazard)
    return _race(finding, hazard, hazard.other) if hazard.other and hazard.kind != "freed" else _freed(finding, hazard)


def step_at(event: OriginEvent, stack: Stack, text: str = "") -> OriginStep:
    """At the user's own line."""
    return OriginStep(event, user_frame(stack), text, stack)


def _outside(finding: Finding, hazard: Hazard) -> Finding:
    if hazard.first < 0:
        near, far, side = -hazard.last, -hazard.first, "before the start"
    else:
        near, far, side = hazard.first - hazard.size + 1, hazard.last - hazard.size + 1, "past the end"
    reach = counted(far, "byte") if near == far else f"{near:,} to {far:,} bytes"
    return replace(
        finding,
        summary=f"{hazard.launch.kernel} wrote {side} of a tensor.",
        mechanism="overrun",
        why=f"It changed memory {reach} {side} of a tensor of {counted(hazard.size, 'byte')}.",
        origin=(step_at("allocated", hazard.allocated),),
        advice=(BOUNDS,),
    )


def _freed(finding: Finding, hazard: Hazard) -> Finding:
    is_replayed = hazard.launch.replayed_at is not None
    holder = "The CUDA graph still holds its address" if is_replayed else "Its memory can go to any other tensor"
    return replace(
        finding,
        summary=f"{hazard.launch.kernel} was given a tensor that had been freed.",
        mechanism="use-after-free",
        why=f"The tensor had {counted(hazard.size, 'byte')}. {holder}.",
        origin=(step_at("freed", hazard.freed), step_at("allocated", hazard.allocated)),
        advice=(_KEEP_INPUTS if is_replayed else _KEEP,),
    )


def _race(finding: Finding, hazard: Hazard, other: Launch) -> Finding:
    does, did = ("writes" if each else "reads" for each in (hazard.writes, hazard.other_writes))
    earlier = OriginStep("written", other.site, f"{other.kernel} {did} it, on the other stream", other.stack)
    is_inferred = not (hazard.writes and hazard.launch.operator) and not (hazard.other_writes and other.operator)
    raced = replace(
        finding,
        confidence="likely" if is_inferred else "confirmed",
        why="No event, and no wait by the host, makes one come before the other. This run may have been lucky.",
        notes=(_INFERRED,) if is_inferred else (),
    )
    if hazard.kind == "race-after-reuse":
        summary = f"{hazard.launch.kernel} {does} memory that was freed while another stream still {did} it."
        life = step_at("freed", hazard.freed), step_at("reused", hazard.allocated)
        return replace(raced, summary=summary, mechanism="use-after-free", origin=(*life, earlier), advice=(_RECORD,))
    summary = f"{hazard.launch.kernel} {does} a tensor that another stream {did}, with nothing to order them."
    origin = earlier, step_at("allocated", hazard.allocated)
    return replace(raced, summary=summary, mechanism="stream-race", origin=origin, advice=(_WAIT,))
