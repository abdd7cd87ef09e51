"""NCCL's settings, read and matched by the rules that NCCL itself applies (src/misc/param.cc and utils.cc)."""

from __future__ import annotations

import re
from collections.abc import Mapping

from firstfault.core.values import value_type
from firstfault.host.root import Root


@value_type
class Setting:
    value: str
    source: str


def settings(root: Root, environment: Mapping[str, str]) -> dict[str, Setting]:
    """The NCCL_ and GLOO_ variables in force: the environment's, then the user's file's, then the system's."""
    found = {
        name: Setting(value, "environment")
        for name, value in environment.items()
        if name.startswith(("NCCL_", "GLOO_"))
    }
    own = environment.get("NCCL_CONF_FILE") or f"{environment.get('HOME', '/root')}/.nccl.conf"
    for path in (own, "/etc/nccl.conf"):
        for name, value in root.fields(path, "=").items():
            if name.startswith("NCCL_"):
                found.setdefault(name, Setting(value, path))
    return found


@value_type
class NameList:
    """A value of NCCL_SOCKET_IFNAME or NCCL_IB_HCA: `name[:port],...`, with `^` to exclude and `=` for whole names."""

    entries: tuple[str, ...] = ()
    excludes: bool = False
    exact: bool = False

    @classmethod
    def parse(cls, text: str) -> NameList:
        rest = text.removeprefix("^")
        entries = tuple(entry for entry in rest.removeprefix("=").split(",") if entry.partition(":")[0])
        return cls(entries, text.startswith("^"), rest.startswith("="))

    def matches(self, entry: str, name: str, port: int | None = None) -> bool:
        wanted, _, rest = entry.partition(":")
        wanted_port = re.match(r"[0-9]{1,9}", rest)
        if wanted_port and port is not None and int(wanted_port[0]) != port:
            return False
        return name == wanted if self.exact else name.startswith(wanted)

    def selects(self, name: str, port: int | None = None) -> bool:
        listed = not self.entries or any(self.matches(entry, name, port) for entry in self.entries)
        return listed != self.excludes
