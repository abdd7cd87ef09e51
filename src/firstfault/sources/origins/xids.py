"""What the kernel's log says of one process's fault."""

import re
from collections.abc import Sequence

from firstfault.core.values import value_type
from firstfault.host.kernel_log import xid_messages
from firstfault.host.root import Root
from firstfault.recording.facts import Recording
from firstfault.sources.health.facts import GpuHealth, XidEvent

PAGE = 4096
"""The driver gives only the page of an address."""

_EXCEPTION, _MMU_FAULT, _CHANNEL_STOPPED = 13, 31, 43
_ADDRESS = re.compile(r"faulted @ 0x([0-9a-f]{1,8})_([0-9a-f]{8})\..*ACCESS_TYPE_(?:VIRT_)?(\w+)")
_VERBS = {"READ": "read", "WRITE": "wrote to"}
_WARP_STATUS = re.compile(r"Graphics Exception: ESR 0x[0-9a-f]+=0x([0-9a-f]{1,8})\b")
_OUT_OF_RANGE = 0xE
_SHARED, _GLOBAL = 0xC, 0x1
"""The kind of access, as seen on Hopper. Local memory (3) is "Out Of Range" too."""
_SAME_EXCEPTION_SECONDS = 0.2


@value_type
class GpuFault:
    """Empty where the log is out of reach, or has nothing that is surely this process's."""

    address: int | None = None
    verb: str = "accessed"
    left_shared_memory: bool = False
    left_address_space: bool = False
    """A global address had high bits that no address has, so the driver gives none."""


def gpu_fault_of(recording: Recording, gpus: Sequence[GpuHealth]) -> GpuFault:
    """By the last line that names the process."""
    for gpu in (gpu for gpu in gpus if gpu.host == recording.host and gpu.uuid in recording.gpus.values()):
        for at, xid in reversed(list(enumerate(gpu.xids))):
            if xid.pid != recording.pid or not xid.line or "channel" not in xid.line:
                continue
            if xid.number == _MMU_FAULT and (fault := _mmu_fault(xid.line)):
                return fault
            if xid.number in (_EXCEPTION, _CHANNEL_STOPPED):
                kinds = _exceptions(gpu.xids[:at], xid)
                return GpuFault(None, "accessed", *(kinds == {(each, _OUT_OF_RANGE)} for each in (_SHARED, _GLOBAL)))
    return GpuFault()


def logged_fault(pid: int) -> GpuFault:
    """Only the address, from this machine's own log, for a process that is held."""
    lines = (each.line for each in reversed(xid_messages(Root()) or ()) if f" pid={pid}," in each.line)
    return _mmu_fault(next(lines, "")) or GpuFault()


def _mmu_fault(line: str) -> GpuFault | None:
    found = _ADDRESS.search(line)
    return GpuFault(int(found[1] + found[2], 16), _VERBS.get(found[3], "accessed")) if found else None


def _exceptions(earlier: Sequence[XidEvent], last: XidEvent) -> set[tuple[int, int]]:
    """The lines on each warp name no process, or any at all. They come just before the one that names its channel."""
    kinds = set()
    for xid in reversed(earlier):
        if xid.number != _EXCEPTION or "channel" in (xid.line or "") or last.time - xid.time > _SAME_EXCEPTION_SECONDS:
            break
        statuses = (int(each, 16) for each in _WARP_STATUS.findall(xid.line or ""))
        kinds |= {(status >> 24 & 0xF, status & 0xFFFF) for status in statuses if status}
        last = xid
    return kinds
