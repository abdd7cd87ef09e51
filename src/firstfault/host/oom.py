"""Host memory's limit, and the traces that the out-of-memory killer leaves."""

from __future__ import annotations

import re

from firstfault.core.values import value_type
from firstfault.host.root import Root

_NO_LIMIT = 1 << 62  # Version 1 of control groups writes a number just under 2**63.


@value_type
class MemoryGroup:
    """The control groups that this process's memory counts against."""

    root: Root
    own: str | None
    tightest: str | None
    limit: int | None
    legacy: bool

    @classmethod
    def find(cls, root: Root) -> MemoryGroup:
        """Any part may be missing: not every container shows its groups."""
        groups = dict(re.findall(r"^\d+:(memory|):(.*)$", root.text("/proc/self/cgroup") or "", re.MULTILINE))
        legacy = "memory" in groups
        name = "memory.limit_in_bytes" if legacy else "memory.max"
        top, path = ("/sys/fs/cgroup/memory", groups["memory"]) if legacy else ("/sys/fs/cgroup", groups.get("", ""))
        parts = path.rstrip("/").split("/")
        upwards = (top + "/".join(parts[:count]) for count in range(len(parts), 0, -1))
        folders = [folder for folder in upwards if root.exists(f"{folder}/{name}")]
        limits = [(size, each) for each in folders if (size := root.number(f"{each}/{name}")) and size < _NO_LIMIT]
        limit, tightest = min(limits, default=(None, None))
        return cls(root, next(iter(folders), None), tightest, limit, legacy)

    def used(self) -> int | None:
        """What the tightest group holds and can't give back: the page cache is left out, shared memory is not."""
        if self.tightest is None:
            return None
        fields = self.root.fields(f"{self.tightest}/memory.stat", " ")
        sizes = [fields.get(name, "") for name in (("total_rss", "total_shmem") if self.legacy else ("anon", "shmem"))]
        return sum(int(size) for size in sizes if size.isdecimal()) if fields else None

    def kills(self) -> int:
        """How many processes of this group any out-of-memory killer has taken."""
        return _kills(self.root, self._events) or 0

    def counts_kills(self) -> bool:
        """Whether `kills` means anything here."""
        return _kills(self.root, self._events) is not None

    def machine_kills(self) -> int:
        """The same for the whole machine, other users' jobs included."""
        return _kills(self.root, "/proc/vmstat") or 0

    @property
    def _events(self) -> str:
        return f"{self.own}/{'memory.oom_control' if self.legacy else 'memory.events'}" if self.own else "/dev/null"


def _kills(root: Root, path: str) -> int | None:
    count = root.fields(path, " ").get("oom_kill", "")
    return int(count) if count.isdecimal() else None
