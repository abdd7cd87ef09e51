"""NUMA nodes, and which of them this process may use."""

import re

from firstfault.core.values import value_type
from firstfault.host.root import Root

_NODES = "/sys/devices/system/node"
_MOST_CPUS = 1 << 16
# Firmware gives 10 for a node itself, 11 or 12 within a socket, and 20 or more between sockets.
_ANOTHER_SOCKET = 20


@value_type
class Node:
    cpus: frozenset[int]
    near: frozenset[int]
    """The nodes on the same socket, itself included."""


def parse_list(text: str | None) -> frozenset[int]:
    """The kernel's `0-3,8`."""
    spans = re.findall(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", text or "")
    return frozenset(n for low, high in spans for n in range(int(low), min(int(high or low) + 1, _MOST_CPUS)))


def nodes(root: Root) -> dict[int, Node]:
    numbers = sorted(int(name[4:]) for name in root.names(_NODES) if re.fullmatch(r"node[0-9]{1,4}", name))
    found = {}
    for number in numbers:
        distances = map(int, re.findall(r"[0-9]{1,3}", root.text(f"{_NODES}/node{number}/distance") or ""))
        near = {other for other, distance in zip(numbers, distances, strict=False) if distance < _ANOTHER_SOCKET}
        found[number] = Node(parse_list(root.text(f"{_NODES}/node{number}/cpulist")), frozenset({number, *near}))
    return found
