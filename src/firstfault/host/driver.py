"""What NVIDIA's kernel module says about itself in /proc and /sys. Reading it starts neither NVML nor CUDA."""

import os
import re

from firstfault.core.values import value_type
from firstfault.host.root import Root

VERSION_FILE = "/proc/driver/nvidia/version"
_GPUS = "/proc/driver/nvidia/gpus"


@value_type
class Module:
    version: str
    open_source: bool


def kernel_module(root: Root) -> Module | None:
    line = root.fields(VERSION_FILE).get("NVRM version", "")
    match = re.search(r"\b\d{3,}\.\d+(\.\d+)?\b", line or root.text("/sys/module/nvidia/version") or "")
    return Module(match[0], "Open Kernel Module" in line) if match else None


def listed_gpus(root: Root) -> dict[str, str]:
    """Their models by their PCI addresses, in the order in which `nvidia-smi` numbers them."""
    described = {address.lower(): root.fields(f"{_GPUS}/{address}/information") for address in root.names(_GPUS)}
    return {address: fields.get("Model", "unknown model") for address, fields in described.items()}


def peer_memory_loaded(root: Root) -> bool:
    """Whether a module lets RDMA cards reach GPU memory. The folders are those in which NCCL looks."""
    folders = ("/sys/module/nvidia_peermem", *(f"/sys/kernel/mm/memory_peers/nv_mem{end}" for end in ("", "_nc")))
    listed = re.search(r"^(nvidia_peermem|nv_peer_mem) ", root.text("/proc/modules") or "", re.MULTILINE)
    return any(map(root.exists, folders)) or bool(listed)


def machine_has_gpu() -> bool:
    """Whether an NVIDIA device is visible here, WSL's and Jetson's included."""
    return any(map(os.path.exists, ("/dev/nvidiactl", "/dev/dxg", "/dev/nvmap")))
