"""Who holds a GPU's memory, by NVML. Asking makes no CUDA context, and so takes none of that memory."""

import logging
import threading
from functools import cache
from typing import Any

from firstfault.core.values import value_type

_logger = logging.getLogger(__name__)

_PATIENCE = 3.0
_asking: list[threading.Thread] = []


@value_type
class GpuMemory:
    """One GPU, now."""

    total: int
    free: int
    processes: dict[int, int]
    """Bytes by process id. The ids are the host's, even inside a container."""


@cache
def _nvml() -> Any:
    try:
        import pynvml

        pynvml.nvmlInit()
    except Exception:  # No bindings, no library, or no driver: each has an exception of its own.
        _logger.exception("NVML is not available")
        return None
    return pynvml


def gpu_memory(uuid: str) -> GpuMemory | None:
    """None where NVML can't say. It blocks on a wedged GPU, and is then not asked again until it has answered."""
    if any(thread.is_alive() for thread in _asking):
        return None
    answers: list[GpuMemory | None] = []
    _asking[:] = [thread := threading.Thread(target=lambda: answers.append(_ask(uuid)), daemon=True)]
    thread.start()
    thread.join(_PATIENCE)
    return answers[0] if answers else None


def _ask(uuid: str) -> GpuMemory | None:
    if not (nvml := _nvml()):
        return None
    try:
        try:
            device = nvml.nvmlDeviceGetHandleByUUID(uuid)
        except nvml.NVMLError:
            device = nvml.nvmlDeviceGetHandleByUUID(uuid.replace("GPU-", "MIG-"))
        memory = nvml.nvmlDeviceGetMemoryInfo(device)
    except nvml.NVMLError:
        return None
    processes: dict[int, int] = {}
    for list_them in (nvml.nvmlDeviceGetComputeRunningProcesses, nvml.nvmlDeviceGetGraphicsRunningProcesses):
        try:
            processes |= {each.pid: each.usedGpuMemory for each in list_them(device) if each.usedGpuMemory}
        except nvml.NVMLError:
            continue
    return GpuMemory(memory.total, memory.free, processes)
