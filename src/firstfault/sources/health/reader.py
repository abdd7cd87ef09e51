"""What the watcher saves about its GPUs' health, and the facts in it."""

import re

from firstfault.core.values import value_type
from firstfault.sources.health.facts import Counters, GpuHealth, XidEvent

_SAME_EVENT_SECONDS = 5


@value_type
class GpuReadings:
    """Field names are those of `health.ffpart`: only add to them."""

    uuid: str
    name: str | None = None
    address: str | None = None
    first: Counters | None = None
    last: Counters | None = None
    follows_xids: bool = False
    xids: tuple[tuple[int, float], ...] = ()
    """From NVML: a number and its time."""
    logged: tuple[tuple[int, float, str], ...] = ()
    """From the kernel's log, with the line."""
    problem: str | None = None


@value_type
class HealthFile:
    """One watcher's GPUs."""

    host: str
    gpus: tuple[GpuReadings, ...]
    source: str = ""


def read_health(files: list[HealthFile]) -> list[GpuHealth]:
    """An Xid that both NVML and the kernel's log gave counts once."""
    return [_health(gpu, file) for file in files for gpu in file.gpus]


def _health(gpu: GpuReadings, file: HealthFile) -> GpuHealth:
    logged = [_logged(*each) for each in gpu.logged]
    unlogged = (
        XidEvent(number, time)
        for number, time in gpu.xids
        if not any(each.number == number and abs(each.time - time) < _SAME_EVENT_SECONDS for each in logged)
    )
    xids = tuple(sorted((*logged, *unlogged), key=lambda event: event.time))
    # A sandbox has a kernel log of its own, so one without the driver's lines proves nothing.
    since = 0.0 if logged else gpu.first.time if gpu.first and gpu.follows_xids else None
    return GpuHealth(gpu.uuid, file.host, file.source, gpu.name, gpu.address, gpu.first, gpu.last, xids, since)


def _logged(number: int, time: float, line: str) -> XidEvent:
    named = re.search(r"\bpid=(\d{1,10})\b", line)
    return XidEvent(number, time, line[max(line.find("NVRM"), 0) :], int(named[1]) if named else None)
