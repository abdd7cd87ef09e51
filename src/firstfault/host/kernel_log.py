"""The NVIDIA driver's Xid messages in the kernel's log."""

import os
import re
from contextlib import suppress

from firstfault.core.values import value_type
from firstfault.host.root import Root

_DEVICE = "/dev/kmsg"
_SAVED = (_DEVICE, "/dmesg", "/dmesg.txt", "/var/log/dmesg", "/var/log/kern.log")
_MOST_RECORDS = 200_000
_XID = re.compile(r"NVRM: Xid \((?:PCI:)?([0-9a-fA-F]+:[0-9a-fA-F]+:[0-9a-fA-F]+)[^)]*\): (\d{1,4})\b.*")
_STAMP = re.compile(r"^\d+,\d+,(\d{1,20}),|\[ *(\d{1,12}\.\d+)\]")


@value_type
class XidMessage:
    number: int
    address: str
    line: str
    source: str
    age: float | None
    """In seconds."""


def xid_messages(root: Root) -> list[XidMessage] | None:
    """Oldest first. None when the log can't be read, as is usual without root or in a container."""
    logs = {_DEVICE: _read_device()} if root.live else {path: root.text(path) for path in _SAVED}
    source, text = next((log for log in logs.items() if log[1] is not None), ("", None))
    if text is None:
        return None
    uptime = re.match(r"\d{1,12}(\.\d+)?", root.text("/proc/uptime") or "")
    found = []
    for line in text.splitlines():
        if xid := _XID.search(line):
            stamp = _STAMP.search(line[: xid.start()])
            since_boot = (int(stamp[1]) / 1e6 if stamp[1] else float(stamp[2])) if stamp else None
            age = max(0.0, float(uptime[0]) - since_boot) if uptime and since_boot is not None else None
            found.append(XidMessage(int(xid[2]), f"{xid[1].lower()}.0", line[:600], source, age))
    return found


def _read_device() -> str | None:
    """Each read gives one record. Unlike /proc/kmsg, the device leaves them for other readers."""
    try:
        descriptor = os.open(_DEVICE, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return None
    records = []
    with suppress(OSError):  # the end of the log is EAGAIN
        for _ in range(_MOST_RECORDS):
            with suppress(BrokenPipeError):  # a record was overwritten while we read
                records.append(os.read(descriptor, 8192))
                if not records[-1]:
                    break
    os.close(descriptor)
    return b"".join(records).decode(errors="replace") or None
