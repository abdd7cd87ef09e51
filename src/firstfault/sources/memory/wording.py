"""The pieces that this package's findings are made of."""

import os
import re
from dataclasses import replace

from firstfault import catalogue
from firstfault.core.report import Evidence, Finding, Frame, ThreadStack
from firstfault.core.sites import user_frame
from firstfault.core.times import timestamp
from firstfault.sources.memory.facts import Ledger, Stack

_LIBRARIES = {
    "libcudnn": "cuDNN",
    "libcublas": "cuBLAS",
    "libcurand": "cuRAND",
    "libcufft": "cuFFT",
    "libcusolver": "cuSOLVER",
    "libcusparse": "cuSPARSE",
    "libnccl": "NCCL",
    "libc10": "PyTorch",
    "libtorch": "PyTorch",
}


def library_name(path: str) -> str | None:
    """The name that users know a library by."""
    if re.search(r"/cupy(?:_backends)?/", path):
        return "CuPy"
    return next((name for start, name in _LIBRARIES.items() if os.path.basename(path).startswith(start)), None)


def fact(ledger: Ledger, text: str, seconds: float, site: Frame | None = None) -> Evidence:
    """One fact from a ledger."""
    return Evidence(ledger.source, None, text, ledger.rank, ledger.host, timestamp(ledger.started + seconds), site=site)


def titled(title: str, stack: Stack, *, fewest: int = 1) -> tuple[ThreadStack, ...]:
    """A stack without the framework's frames, unless that leaves too few to tell anything."""
    frames = tuple(frame for frame in stack if user_frame([frame])) or stack
    if len(frames) < fewest:
        return ()
    is_python = any(frame.file.endswith(".py") or frame.file.startswith("<") for frame in stack)
    return (ThreadStack(title, frames, "python" if is_python else "native"),)


def located(ledger: Ledger, device: int, found: Finding) -> Finding:
    """On the ledger's process, at the time of its last piece of evidence, and with its cause's action."""
    gpu = next((each.gpu for each in ledger.devices if each.number == device), None)
    time, action = found.evidence[-1].time, catalogue.get(found.cause).action
    return replace(found, rank=ledger.rank, host=ledger.host, pid=ledger.pid, gpu=gpu, time=time, action=action)
