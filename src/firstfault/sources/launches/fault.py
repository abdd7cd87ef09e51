"""The finding for one process whose GPU context died."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from firstfault import catalogue
from firstfault.catalogue import Trait, has
from firstfault.catalogue.cuda_errors import HARDWARE, driver_error
from firstfault.core.assertion import DeviceAssertion
from firstfault.core.report import Confidence, Evidence, Finding
from firstfault.core.sites import user_frame
from firstfault.core.times import timestamp
from firstfault.recording.facts import Condition, DriverError, Flag, Kind, Recording
from firstfault.sources.launches import advice
from firstfault.sources.launches.bounds import cause_of
from firstfault.sources.launches.launches import compiled_bound, compiled_sites, make_launch
from firstfault.sources.launches.narrowing import ASSERT, Narrowed, Narrower, is_compiled
from firstfault.sources.launches.telling_bytes import with_reading

_LISTED = 200
_WITH_ARGUMENTS = 8
_PROVEN_BY_CODE = frozenset({700, ASSERT, 716, 717})
_FROM_OUTSIDE = {
    **dict.fromkeys(HARDWARE, "hardware-fault"),
    810: "preempted",
    911: "network-fabric",
}
_DID = {
    700: "accessed an illegal address",
    702: "ran past the GPU's time limit",
    ASSERT: "failed an assertion",
    714: "overflowed or corrupted its stack",
    715: "ran an illegal instruction",
    716: "accessed a misaligned address",
    717: "used a pointer in the wrong address space",
    718: "jumped to an invalid address",
}


def describe_error(recording: Recording, error: DriverError) -> Evidence:
    """Which call the driver returned an error from, and where."""
    known = driver_error(error.code)
    name = f"{known.name} ({error.code})" if known else f"error {error.code}"
    text = f"{error.call} returned {name}" if error.call else f"the driver reported {name}"
    time = timestamp(error.time / 1e9)
    return Evidence(recording.source, None, text, recording.rank, recording.host, time, site=user_frame(error.stack))


def diagnose_fault(recording: Recording, fault: DriverError, assertions: Sequence[DeviceAssertion]) -> Finding:
    """What killed the context, and which launch did it."""
    narrower = Narrower(recording, fault.code)
    narrowed = narrower.narrow(assertions)
    first = narrowed.suspects[0] if narrowed.suspects else None
    devices = (s.device for s in recording.streams.values() if s.context == fault.context or len(recording.gpus) == 1)
    device = recording.streams[first.record.stream].device if first else next(devices, -1)
    finding = Finding(
        cause="illegal-memory-access",
        confidence="likely",
        summary="",
        rank=recording.rank,
        host=recording.host,
        pid=recording.pid,
        gpu=recording.gpus.get(device),
        time=timestamp(fault.time / 1e9),
        evidence=(*(each.evidence for each in narrowed.assertions[:3]), describe_error(recording, fault)),
    )
    if fault.code in _FROM_OUTSIDE:
        finding = _from_outside(finding, fault)
    else:
        finding = _from_a_kernel(finding, recording, fault, narrower, narrowed)
    cause = catalogue.get(finding.cause)
    return replace(finding, action=cause.action, advice=finding.advice or cause.advice)


def _from_outside(finding: Finding, fault: DriverError) -> Finding:
    known = driver_error(fault.code)
    return replace(
        finding,
        cause=_FROM_OUTSIDE[fault.code],
        confidence="confirmed" if fault.code in (214, 220, 810) else "possible",
        summary=f"The driver reported: {known.text if known else fault.code}.",
        notes=("An error of this kind stops whichever kernels are running, so no launch is named.",),
    )


def _from_a_kernel(
    finding: Finding, recording: Recording, fault: DriverError, narrower: Narrower, narrowed: Narrowed
) -> Finding:
    bound = compiled_bound(narrowed.assertions)
    is_bounds_check = any("index out of bounds: " in each.condition for each in narrowed.assertions)
    launches, notes = [], []
    for place, suspect in enumerate(narrowed.suspects[:_LISTED]):
        sites = compiled_sites(recording, suspect, bound) if is_bounds_check else []
        arguments = narrower.memory.arguments(suspect, fault.code) if place < _WITH_ARGUMENTS else ()
        launches.append(make_launch(recording, suspect, arguments, sites[0] if len(sites) == 1 else None))
        if len(sites) > 1 and not place:
            lines = ", ".join(f"{site.file}:{site.line}" for site in sites[:8])
            notes.append(f"In the compiled function, the check belongs to one of these lines: {lines}.")
    doubts = list(_doubts(recording, narrowed))
    finding = replace(finding, launches=tuple(launches), notes=(*doubts, *notes, *_limits(recording, fault, narrowed)))
    finding, proven = _with_cause(finding, fault, narrowed, bound)
    sure = proven and narrowed.is_one_call and not doubts
    # With no launch to get wrong, the error's own code is all that is claimed.
    confidence: Confidence = "confirmed" if sure or (proven and not launches and not recording.damage) else "likely"
    return replace(finding, confidence=confidence)


def _with_cause(finding: Finding, fault: DriverError, narrowed: Narrowed, bound: int | None) -> tuple[Finding, bool]:
    """The finding with its cause, summary and advice, and whether the evidence proves that cause."""
    launches = finding.launches
    if narrowed.reading and narrowed.reading.value:
        work, value = narrowed.suspects[0].work, narrowed.reading.value
        tips = advice.advise(work, launches[0], narrowed.reading)
        summary, value = advice.summarise(work, value), with_reading(value)
        finding = replace(finding, cause=cause_of(work), summary=summary, values=(value,), advice=tips)
        # Other errors also end a context that the driver has reset, whatever its kernels were given.
        return finding, fault.code in _PROVEN_BY_CODE
    who = f"Kernel {launches[0].kernel}" if launches and narrowed.is_one_call else "A kernel"
    if fault.code == ASSERT:
        return _with_assertion(finding, who, narrowed.assertions, bound)
    known = driver_error(fault.code)
    summary = f"{who} {_DID.get(fault.code, f'failed: {known.text if known else fault.code}')}."
    finding = replace(finding, cause=(known and known.cause) or finding.cause, summary=summary)
    if problem := next((each.problem for launch in launches[:1] for each in launch.arguments if each.problem), None):
        finding = replace(finding, advice=(advice.POINTER_ADVICE[problem],))
    elif launches and has(finding.cause, Trait.BAD_ACCESS):
        finding = replace(finding, advice=advice.ACCESS_ADVICE)
    if problem == "other-gpu":
        # The pointer was passed; that the kernel followed it is an inference.
        return replace(finding, cause="wrong-device", summary=f"{summary} It was given another GPU's memory."), False
    return finding, fault.code in _PROVEN_BY_CODE


def _with_assertion(
    finding: Finding, who: str, assertions: Sequence[DeviceAssertion], bound: int | None
) -> tuple[Finding, bool]:
    if len({each.cause for each in assertions}) != 1:
        return replace(finding, cause="device-assert", summary=f"{who} failed an assertion."), True
    assertion = assertions[0]
    summary = f"{who} failed the assertion {assertion.condition[:200]}."
    if bound is not None:
        summary = f"A compiled kernel got an index outside a dimension of size {bound}."
    if is_compiled(assertion) and "index out of bounds: " in assertion.condition:
        finding = replace(finding, advice=advice.COMPILED_ADVICE)
    # An unknown assertion's cause is a guess from the words in its condition.
    proven = bool(assertion.operators) or has(assertion.cause, Trait.GENERIC) or "out of bounds" in assertion.condition
    return replace(finding, cause=assertion.cause, summary=summary), proven


def _doubts(recording: Recording, narrowed: Narrowed) -> Iterator[str]:
    """Why the culprit may be none of those listed."""
    conditions, suspects = recording.conditions, narrowed.suspects
    if recording.damage:
        yield "The recording is damaged, so the launch that faulted may be missing from it."
    elif narrowed.lost_work and not narrowed.reading:  # A bad value proves its launch, whatever else ran.
        yield "Some launches that were never seen to finish are older than the recording reaches."
    if narrowed.contradicted:
        yield "The inputs of the launch that fits the assertion are in range now, so they changed or it is innocent."
    if conditions & (Condition.LOST_LAUNCHES | Condition.UNWATCHED_CALL):
        yield "The job used a driver call that is not recorded, so the launch that faulted may be missing."
    if unknown := next((each.work.name for each in suspects if each.work.kind == Kind.GRAPH and each.work.name), None):
        yield f"The recorder doesn't know {unknown}: its work is a suspect until the job synchronises the device."
    if Condition.SHARED_GPU in conditions:
        yield "The GPU is shared through MPS, where another client's fault stops this one's kernels too."
    if any(suspect.record.flags & Flag.EDITED for suspect in suspects[:1]):
        yield "The graph's nodes were changed after it was instantiated; the kernel named is the original one."
    if any(suspect.work.name.startswith("nccl") for suspect in suspects[:1]):
        yield "A collective's kernel also fails when a peer dies: look at the other ranks first."


def _limits(recording: Recording, fault: DriverError, narrowed: Narrowed) -> Iterator[str]:
    count = len(narrowed.suspects)
    if not count:
        yield "No recorded launch was unfinished, so the kernel is not known."
    elif not narrowed.is_one_call:
        shown = f" (the first {_LISTED} are listed)" if count > _LISTED else ""
        yield f"Any of {count:,} launches can have faulted{shown}. `--marks all` narrows that to one on each stream."
        if Condition.SHORT_QUEUE in recording.conditions:
            yield (
                "The driver's launch queue could not be enlarged (that takes CUDA 12.6), so no progress marks were put "
                "behind collectives and the job's own kernels: there they could hang a job that fills the queue."
            )
    elif fault.code != ASSERT:
        yield "It faulted here; an earlier kernel may have written the bad pointer or index that it used."
    if narrowed.unread:
        yield narrowed.unread
    elif fault.code == ASSERT and Condition.NO_OPERATORS in recording.conditions:
        yield "No value is shown: this PyTorch's operators could not be hooked. That takes 2.4 or later, on x86-64."
    elif count and not narrowed.suspects[0].work.operator and any(each.operators for each in narrowed.assertions):
        yield "No value is shown: the call did not go through one of the PyTorch operators that are watched."
