"""Which tensor's guard a faulting kernel ran into."""

from collections.abc import Sequence

from firstfault.catalogue import Trait, has
from firstfault.core.claim import Addition
from firstfault.core.report import Finding, OriginStep
from firstfault.core.wording import counted
from firstfault.recording.facts import Recording
from firstfault.sources.checks.hazards import BOUNDS, step_at
from firstfault.sources.health.facts import GpuHealth
from firstfault.sources.launches.narrowing import Narrower
from firstfault.sources.launches.pointers import ILLEGAL_ADDRESS
from firstfault.sources.origins.history import History
from firstfault.sources.origins.lifetimes import Lifetime
from firstfault.sources.origins.xids import PAGE, gpu_fault_of

_GAP = 32 << 20
"""Unmapped, on each side of a span: see recorder/checks/spans.c."""
_NO_ADDRESS = (
    "The kernel's log (dmesg) is out of reach, so the address is not known. Each of these tensors ends at a guard."
)


def overrun_in(recordings: Sequence[Recording], gpus: Sequence[GpuHealth], finding: Finding) -> Addition | None:
    """The driver gives only the page of the address, and only in the kernel's log."""
    recording = next((each for each in recordings if (each.pid, each.host) == (finding.pid, finding.host)), None)
    if not has(finding.cause, Trait.BAD_ACCESS) or not finding.launches or not recording or not recording.fault:
        return None
    suspects = Narrower(recording, recording.fault.code).narrow(()).suspects
    if recording.fault.code != ILLEGAL_ADDRESS or not suspects or not recording.journal.entries:
        return None
    history, fault = History(recording, suspects[0]), gpu_fault_of(recording, gpus)
    held = (touch.lifetime for touch in history.fault.touches)
    given = list(dict.fromkeys(each for each in held if each and each.is_pooled))
    if fault.address is None:
        steps = tuple(_allocated(each, recording, counted(each.size, "byte")) for each in given)
        return Addition(why=_NO_ADDRESS, origin=steps) if steps else None
    hit = fault.address
    near = [each for each in given if each.base - _GAP <= hit < each.end + _GAP]
    if not (tensor := min(near, key=lambda each: max(each.base - hit, hit - each.end), default=None)):
        # A library's kernel may keep its pointers where we don't see them.
        then = history.fault.meant_at
        living = history.lifetimes.overlapping(hit - PAGE, hit, until=then, outliving=then)
        tensor = next((each for each in living if each.is_pooled), None)
    if not tensor or tensor.base <= hit < tensor.end:
        return None
    if hit >= tensor.end:
        reach, side = hit - tensor.end + 1, "past the end"
    else:
        reach, side = tensor.base - hit - PAGE + 1, "before the start"
    place = f"{reach:,} to {reach + PAGE - 1:,} bytes {side} of a tensor of {counted(tensor.size, 'byte')}"
    sentence = f"The kernel {fault.verb} an address {place}."
    return Addition(mechanism="overrun", why=sentence, origin=(_allocated(tensor, recording),), advice=(BOUNDS,))


def _allocated(tensor: Lifetime, recording: Recording, text: str = "") -> OriginStep:
    return step_at("allocated", recording.decoder.stack(tensor.born.stack), text)
