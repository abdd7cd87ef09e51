"""Answers "my code or this GPU?" from a GPU's Xid events and ECC counters."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from firstfault import catalogue
from firstfault.catalogue import Trait, has
from firstfault.catalogue.xids import xid
from firstfault.core.claim import Addition, Basis, Claim, Concern, Detail, Failure, Followup
from firstfault.core.report import Confidence, Evidence, Finding
from firstfault.core.times import seconds_of, timestamp
from firstfault.core.values import value_type
from firstfault.core.wording import counted
from firstfault.sources.health.facts import GpuHealth, XidEvent

BEFORE_SECONDS = 120
"""How long before a failure a GPU's error can be its cause."""
WAITING_SECONDS = 3600
"""The same for a failure that shows only when peers stop waiting."""

_AFTER_SECONDS = 5
_CLOCKS_DIFFER = 30
_MOST_WARNINGS = 8
_HARDWARE = catalogue.get("hardware-fault")
_CONTAINED = 94
_ECC_ERROR = "uncorrected ECC error"


@value_type
class _Sign:
    """Something that speaks against a GPU."""

    gpu: GpuHealth
    text: str
    """A clause, with the GPU as its subject."""
    time: float | None
    is_sure: bool
    """Only hardware causes it."""
    can_stop_work: bool = True
    event: XidEvent | None = None


def claims_of(gpus: Sequence[GpuHealth], ended: float) -> list[Claim]:
    """`ended` is when the job was last seen, for a failure that has no time of its own."""
    return [Followup(Basis.GPU_HEALTH, lambda found: _given(next(iter(found), None), gpus, ended))]


def _given(lead: Finding | None, gpus: Sequence[GpuHealth], ended: float) -> Iterator[Claim]:
    signs = [sign for gpu in gpus for sign in _signs(gpu)]
    failed = (lead and seconds_of(lead.time)) or ended
    fitting = (sign for sign in signs if lead and _may_explain(sign, lead, failed))
    first = min(fitting, key=lambda s: (not _is_the_cause(s, failed), s.time is None, s.time or 0), default=None)
    for order, warning in enumerate(_warnings([each for each in signs if not first or each.gpu != first.gpu])):
        yield Concern(Basis.GPU_HEALTH, warning, order=order)
    if lead and first:
        yield Failure(
            Basis.GPU_HEALTH, _suspect(lead, [each for each in signs if each.gpu == first.gpu], first, failed)
        )
    elif lead and lead.cause in _HARDWARE.leads_to and (own := next((g for g in gpus if g.uuid == lead.gpu), None)):
        yield Detail(Basis.GPU_HEALTH, lambda finding: _cleared(lead, own, failed) if finding == lead else None)


def _signs(gpu: GpuHealth) -> Iterator[_Sign]:
    for event in gpu.xids:
        known = xid(event.number, event.line or "")
        if known and known.cause == _HARDWARE.id:
            yield _Sign(
                gpu, f"logged {_named(event)}", event.time, known.blame == "hardware", known.blame != "notice", event
            )
    if gpu.last and gpu.last.lost:
        yield _Sign(gpu, "no longer answers", None, True)
    before, after = (each.uncorrected if each else None for each in (gpu.first, gpu.last))
    if before is not None and after and after > before:
        yield _Sign(gpu, f"counted {counted(after - before, _ECC_ERROR)} during the job", None, True)
    elif before:
        yield _Sign(gpu, f"has counted {counted(before, _ECC_ERROR)} since its driver was loaded", None, False, False)


def _named(event: XidEvent) -> str:
    known = xid(event.number)
    return f"Xid {event.number}" + (f" ({known.text})" if known else "")


def _label(gpu: GpuHealth) -> str:
    details = " at ".join(filter(None, (gpu.name, gpu.address)))
    return gpu.uuid + (f" ({details})" if details else "")


def _times(sign: _Sign) -> list[float]:
    """A counter has no time of its own, so the events that raised it speak for it."""
    return [sign.time] if sign.time else [each.time for each in _signs(sign.gpu) if each.time and each.is_sure]


def _may_explain(sign: _Sign, lead: Finding, failed: float) -> bool:
    is_waiting = has(lead.cause, Trait.WAITING | Trait.LOST) or lead.is_in_collective
    if not sign.can_stop_work:
        return False
    if not is_waiting and lead.confidence != "possible":
        is_elsewhere = lead.gpu not in (None, sign.gpu.uuid) or lead.host not in (None, sign.gpu.host)
        if is_elsewhere or lead.cause not in (_HARDWARE.id, *_HARDWARE.leads_to) or _is_on_the_host(lead):
            return False
    times = _times(sign)
    slack = 0 if lead.host == sign.gpu.host else _CLOCKS_DIFFER
    earliest = failed - slack - (WAITING_SECONDS if is_waiting or lead.confidence == "possible" else BEFORE_SECONDS)
    return not times or any(earliest <= time <= failed + slack + _AFTER_SECONDS for time in times)


def _is_on_the_host(lead: Finding) -> bool:
    """A stop from outside, or a crash that never entered the driver."""
    in_driver = any("/libcuda.so" in frame.file for stack in lead.stacks for frame in stack.frames)
    return has(lead.cause, Trait.STOP) or (has(lead.cause, Trait.CRASH) and bool(lead.stacks) and not in_driver)


def _by_programs(gpu: GpuHealth, failed: float) -> list[XidEvent]:
    near = (event for event in gpu.xids if failed - BEFORE_SECONDS <= event.time <= failed + _AFTER_SECONDS)
    return [event for event in near if (known := xid(event.number)) and known.blame == "software"]


def _is_the_cause(sign: _Sign, failed: float) -> bool:
    """A program's own fault explains the failure, unless the hardware's error came before it."""
    times = _times(sign)
    own = _by_programs(sign.gpu, failed)
    return sign.is_sure and (not own or min(times, default=own[0].time) < own[0].time)


def _evidence(sign: _Sign) -> Evidence:
    text = (sign.event and sign.event.line) or f"{sign.gpu.uuid} {sign.text}"
    return Evidence(sign.gpu.source, None, text, host=sign.gpu.host, time=timestamp(sign.time or 0))


def _finding(first: _Sign, signs: Sequence[_Sign], confidence: Confidence) -> Finding:
    xids = [sign.event and xid(sign.event.number, sign.event.line or "") for sign in (first, *signs)]
    passing = xids[0] if all(known and not known.needs_drain for known in xids) else None
    action, advice = (passing.action, (passing.remedy,)) if passing else (_HARDWARE.action, _HARDWARE.advice)
    distinct = {sign.text: sign for sign in reversed((first, *signs))}
    return Finding(
        _HARDWARE.id,
        confidence,
        f"{_label(first.gpu)} {first.text}.",
        host=first.gpu.host,
        gpu=first.gpu.uuid,
        time=timestamp(first.time or 0),
        action=action,
        evidence=tuple(map(_evidence, sorted(distinct.values(), key=lambda sign: sign is not first)[:8])),
        advice=advice if confidence != "possible" else ("Check the node with: firstfault doctor",),
    )


def _warnings(signs: Sequence[_Sign]) -> Iterator[Finding]:
    for gpu in list(dict.fromkeys(sign.gpu for sign in signs))[:_MOST_WARNINGS]:
        own = [sign for sign in signs if sign.gpu == gpu]
        first = max(own, key=lambda sign: sign.is_sure)
        finding = _finding(first, own, "likely" if first.is_sure else "possible")
        yield replace(finding, action="investigate", advice=("Check the node with: firstfault doctor",))


def _suspect(lead: Finding, signs: Sequence[_Sign], first: _Sign, failed: float) -> Finding:
    # A contained error stops only the process that met it, and that one gets an error code of its own.
    is_anothers = first.event and first.event.number == _CONTAINED and lead.confidence == "confirmed" and lead.gpu
    if not _is_the_cause(first, failed) or is_anothers:
        return _finding(first, signs, "possible")
    finding = _finding(first, signs, "likely")
    if lead.gpu == first.gpu.uuid:
        finding = replace(finding, rank=lead.rank, pid=lead.pid)
    note = "Such an error stops whichever kernels are running, so the job's own error probably only follows from it."
    return replace(finding, time=finding.time or lead.time, notes=(note,))


def _cleared(lead: Finding, gpu: GpuHealth, failed: float) -> Addition | None:
    """Says what was checked, and no more."""
    signs = list(_signs(gpu))
    if any(sign.can_stop_work for sign in signs):
        return None
    # On a shared GPU, an Xid may be another process's. Only the kernel's log says whose.
    own = [event for event in _by_programs(gpu, failed) if event.pid in (None, lead.pid)]
    # The finding's time is cut to whole seconds, so it is never later than the fault.
    saw_xids = gpu.xids_since is not None and gpu.xids_since <= failed
    unknown = [event for event in gpu.xids if xid(event.number) is None]
    facts = [f"logged Xid {own[-1].number} (which programs cause)"] if own else []
    if unknown:
        facts.append(f"logged Xid {unknown[-1].number} (which firstfault does not know)")
    elif saw_xids and not any(sign.event for sign in signs):
        facts.append("logged no Xid that points to hardware")
    if gpu.last and gpu.last.uncorrected == 0 and gpu.last.time >= failed:
        facts.append("has no uncorrected ECC error")
    if not facts:
        return None
    unseen = "" if saw_xids or own else " Its Xid events were not followed at the time."
    listed = " and ".join(filter(None, (", ".join(facts[:-1]), facts[-1])))
    logged = (
        Evidence(gpu.source, None, each.line, host=gpu.host, time=timestamp(each.time))
        for each in own[-1:]
        if each.line
    )
    return Addition(notes=(f"The GPU {listed}.{unseen}",), evidence=tuple(logged))
