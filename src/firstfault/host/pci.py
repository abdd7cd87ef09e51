"""PCI devices, their links and the bridges above them, from /sys."""

import re

from firstfault.core.values import value_type
from firstfault.host.root import Root

DEVICES = "/sys/bus/pci/devices"
_ADDRESS = re.compile(r"[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")
_NVIDIA = 0x10DE
_FIRST_EXTENDED_CAPABILITY, _ACS = 0x100, 0x000D
_REDIRECT_REQUESTS, _REDIRECT_COMPLETIONS = 1 << 2, 1 << 3


@value_type
class Device:
    address: str
    folder: str
    bridges: tuple[str, ...]
    """The folders of the bridges above it, the root port first."""
    model: tuple[int | None, int | None]
    """Vendor and device ids."""
    numa_node: int | None
    width: int | None
    widest: int | None
    """The most lanes that both ends of the link have."""
    slot_known: bool
    """Whether `widest` takes the other end into account."""


def device_at(root: Root, path: str) -> Device | None:
    """The device that a path in /sys leads to."""
    folder = root.resolve(path)
    if not root.names(folder):
        return None
    parts = folder.split("/")
    bridges = tuple("/".join(parts[: n + 1]) for n, part in enumerate(parts[:-1]) if _ADDRESS.fullmatch(part))
    own, slot = _width(root, folder, "max"), _width(root, bridges[-1], "max") if bridges else None
    node = root.number(f"{folder}/numa_node")
    return Device(
        address=parts[-1] if _ADDRESS.fullmatch(parts[-1]) else folder,
        folder=folder,
        bridges=bridges,
        model=(root.number(f"{folder}/vendor"), root.number(f"{folder}/device")),
        numa_node=node if node is not None and node >= 0 else None,
        width=_width(root, folder, "current"),
        widest=min(own, slot) if own and slot else own,
        slot_known=slot is not None,
    )


def _width(root: Root, folder: str, which: str) -> int | None:
    lanes = root.number(f"{folder}/{which}_link_width")
    return lanes if lanes and 0 < lanes <= 32 else None  # virtual functions report 0, 63 or 255


def _nvidia(root: Root, classes: tuple[int, ...]) -> list[str]:
    folders = {address: f"{DEVICES}/{address}" for address in root.names(DEVICES)}
    return [
        address
        for address, folder in folders.items()
        if root.number(f"{folder}/vendor") == _NVIDIA and (root.number(f"{folder}/class") or 0) >> 8 in classes
    ]


def nvidia_gpus(root: Root) -> list[str]:
    """The addresses of NVIDIA's GPUs, but for those handed on to a virtual machine."""
    addresses = _nvidia(root, (0x0300, 0x0302))
    return [address for address in addresses if not root.resolve(f"{DEVICES}/{address}/driver").endswith("/vfio-pci")]


def nvswitches(root: Root) -> list[str]:
    return root.names("/proc/driver/nvidia-nvswitch/devices") or _nvidia(root, (0x0680,))


def iommu_translates(root: Root, device: Device) -> bool | None:
    """Whether an IOMMU translates the device's addresses. An old kernel doesn't say."""
    if not root.exists(f"{device.folder}/iommu_group"):
        return False if root.exists("/sys/kernel/iommu_groups") else None
    mode = root.text(f"{device.folder}/iommu_group/type") or ""
    return True if mode.startswith("DMA") else False if mode == "identity" else None


def redirects_peer_traffic(root: Root, bridge: str) -> bool | None:
    """Whether ACS makes the bridge send peer-to-peer traffic up to the CPU. Only root can read that far."""
    config = root.data(f"{bridge}/config") or b""
    if len(config) < _FIRST_EXTENDED_CAPABILITY:
        return None
    at, seen = _FIRST_EXTENDED_CAPABILITY, set()
    while _FIRST_EXTENDED_CAPABILITY <= at <= len(config) - 8 and at not in seen:
        seen.add(at)
        header = int.from_bytes(config[at : at + 4], "little")
        if header & 0xFFFF == _ACS:
            return bool(config[at + 6] & (_REDIRECT_REQUESTS | _REDIRECT_COMPLETIONS))
        at = header >> 20 & 0xFFC
    return False
