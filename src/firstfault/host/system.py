"""The operating system, and the limits that it puts on this process."""

import math
import os
import re

from firstfault.core.values import value_type
from firstfault.core.wording import UNITS
from firstfault.host.root import Root

_CAP_IPC_LOCK = 14
_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
_HYPERVISORS = re.compile(r"QEMU|KVM|VMware|Xen|Virtual Machine|Google Compute Engine|OpenStack|Cloud Hypervisor")


@value_type
class Space:
    """A file system's size and free room, in bytes. A copy's mount table gives only the size."""

    size: int
    free: int | None = None


def size_of(text: str) -> float | None:
    """The bytes that `limit_text` wrote, to its precision."""
    if match := re.fullmatch(r"([0-9]{1,12}(?:\.[0-9])?) ([KMGT]iB|bytes)", text):
        return float(match[1]) * UNITS.get(match[2], 1)
    return math.inf if text == "unlimited" else None


def hostname(root: Root) -> str | None:
    return root.text("/proc/sys/kernel/hostname") or root.text("/etc/hostname") or None


def kernel_release(root: Root) -> str | None:
    return root.text("/proc/sys/kernel/osrelease") or None


def distribution(root: Root) -> str | None:
    return root.fields("/etc/os-release", "=").get("PRETTY_NAME", "").strip("\"'") or None


def in_container(root: Root) -> bool:
    marks = ("/.dockerenv", "/run/.containerenv", "/.singularity.d", "/var/run/secrets/kubernetes.io")
    groups = root.text("/proc/self/cgroup") or ""
    return any(map(root.exists, marks)) or bool(re.search(r"docker[/-]|kubepods|libpod|/lxc/", groups))


def in_virtual_machine(root: Root) -> bool:
    maker = " ".join(root.text(f"/sys/class/dmi/id/{name}") or "" for name in ("sys_vendor", "product_name"))
    if _HYPERVISORS.search(maker) or root.text("/sys/hypervisor/type"):
        return True
    return "hypervisor" in root.fields("/proc/cpuinfo").get("flags", "").split()


def limit(root: Root, name: str) -> tuple[float, float] | None:
    """The soft and hard values of a line of /proc/self/limits, such as `locked memory`. No limit is infinity."""
    value = r"\s+(unlimited|\d{1,20})"
    match = re.search(rf"^\s*Max {name}{value}{value}", root.text("/proc/self/limits") or "", re.MULTILINE)
    if not match:
        return None
    soft, hard = (math.inf if text == "unlimited" else float(text) for text in match.groups())
    return soft, hard


def may_lock_any_amount(root: Root) -> bool:
    """Whether CAP_IPC_LOCK lifts the locked-memory limit. Inside a user namespace it doesn't."""
    held = re.fullmatch(r"[0-9a-f]{1,32}", root.fields("/proc/self/status").get("CapEff", ""))
    mapping = (root.text("/proc/self/uid_map") or "0 0 4294967295").split()
    return bool(held and int(held[0], 16) >> _CAP_IPC_LOCK & 1) and mapping == ["0", "0", "4294967295"]


def process_names(root: Root) -> set[str] | None:
    """Of every process on the host, cut to 15 characters. None when some are hidden from us, as in a container."""
    if in_container(root) or root.text("/proc/1/comm") is None:
        return None
    return {root.text(f"/proc/{pid}/comm") or "" for pid in root.names("/proc") if pid.isdecimal()}


def memory_size(root: Root) -> int | None:
    match = re.match(r"(\d{1,20}) kB", root.fields("/proc/meminfo").get("MemTotal", ""))
    return int(match[1]) << 10 if match else None


def space(path: str) -> Space | None:
    """The file system that holds `path`, on the machine that we run on."""
    try:
        status = os.statvfs(path)
    except OSError:
        return None
    size = status.f_blocks * status.f_frsize
    return Space(size, status.f_bavail * status.f_frsize) if size else None


def shared_memory(root: Root) -> Space | None:
    if root.live:
        return space("/dev/shm")
    table = root.text("/proc/self/mounts") or root.text("/proc/mounts") or root.text("/proc/self/mountinfo") or ""
    mounts = [line for line in table.splitlines() if "/dev/shm" in line.split()]
    if not mounts:
        return None
    if match := re.search(r"\bsize=(\d{1,20})([kmgt]?)(?![\w%])", mounts[-1], re.IGNORECASE):
        return Space(int(match[1]) * _UNITS[match[2].lower()]) if int(match[1]) else None
    memory = memory_size(root)
    return Space(memory // 2) if memory else None  # tmpfs's default


def environment(root: Root) -> dict[str, str]:
    """The variables of the process that a copy was taken from or, failing that, our own."""
    saved = None if root.live else root.data("/proc/self/environ")
    if saved is None:
        return dict(os.environ)
    pairs = (entry.partition("=") for entry in saved.decode(errors="replace").split("\0"))
    return {name: value for name, separated, value in pairs if separated}
