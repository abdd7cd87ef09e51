"""RDMA ports and network interfaces, from /sys."""

import re

from firstfault.core.values import value_type
from firstfault.host.root import Root

RDMA = "/sys/class/infiniband"
INTERFACES = "/sys/class/net"
UNKNOWN_CARD = "unknown card"

# By PCI device id; the vendor is Mellanox.
_CARDS = {
    0x1003: "ConnectX-3",
    0x1007: "ConnectX-3 Pro",
    0x1011: "Connect-IB",
    0x1013: "ConnectX-4",
    0x1015: "ConnectX-4 Lx",
    0x1017: "ConnectX-5",
    0x1018: "ConnectX-5 virtual function",
    0x1019: "ConnectX-5 Ex",
    0x101A: "ConnectX-5 Ex virtual function",
    0x101B: "ConnectX-6",
    0x101C: "ConnectX-6 virtual function",
    0x101D: "ConnectX-6 Dx",
    0x101E: "ConnectX virtual function",
    0x101F: "ConnectX-6 Lx",
    0x1021: "ConnectX-7",
    0x1023: "ConnectX-8",
    0x1025: "ConnectX-9",
    0xA2D6: "BlueField-2",
    0xA2DC: "BlueField-3",
}


@value_type
class Port:
    """One port of an InfiniBand, RoCE or other RDMA card."""

    device: str
    number: int
    state: str | None
    """`ACTIVE`, `INIT`, `DOWN` and so on."""
    physical_state: str | None
    """`LinkUp`, `Polling`, `Disabled` and so on."""
    rate: float | None
    """In Gb/s."""
    lanes: int | None
    link_layer: str | None
    card: str
    board: str | None
    firmware: str | None

    @property
    def name(self) -> str:
        return f"{self.device}:{self.number}"

    @property
    def path(self) -> str:
        return f"{RDMA}/{self.device}/ports/{self.number}"

    @property
    def kind(self) -> tuple[str | None, ...]:
        """The same for ports that should behave alike."""
        return self.card, self.board, self.link_layer

    @property
    def active(self) -> bool:
        return self.state in ("ACTIVE", "ACTIVE_DEFER")

    def describe(self) -> str:
        rate = f"{self.rate:g} Gb/s" if self.rate and self.active else None
        return ", ".join(filter(None, (self.state, rate, self.link_layer, self.card)))


@value_type
class Interface:
    name: str
    running: bool
    rate: float | None
    """In Gb/s."""


def rdma_ports(root: Root) -> list[Port]:
    return [
        _port(root, device, int(number))
        for device in root.names(RDMA)
        for number in root.names(f"{RDMA}/{device}/ports")
        if re.fullmatch(r"[0-9]{1,4}", number)
    ]


def _port(root: Root, device: str, number: int) -> Port:
    card, port = f"{RDMA}/{device}", f"{RDMA}/{device}/ports/{number}"
    rate = re.match(r"(\d{1,9}(?:\.\d+)?) Gb/sec(?: \((\d{1,3})X)?", root.text(f"{port}/rate") or "")
    state = _state(root.text(f"{port}/state"))
    return Port(
        device,
        number,
        state=state and state.upper(),
        physical_state=_state(root.text(f"{port}/phys_state")),
        rate=float(rate[1]) if rate else None,
        lanes=int(rate[2]) if rate and rate[2] else None,
        link_layer=root.text(f"{port}/link_layer") or None,
        card=_card(root, card),
        board=root.text(f"{card}/board_id") or None,
        firmware=root.text(f"{card}/fw_ver") or None,
    )


def _state(text: str | None) -> str | None:
    """The kernel writes `4: ACTIVE`."""
    match = re.fullmatch(r"(?:\d+:\s*)?([A-Za-z][\w ]*)", text or "")
    return match[1] if match else None


def _card(root: Root, folder: str) -> str:
    kind = root.text(f"{folder}/hca_type") or ""
    if match := re.fullmatch(r"MT(\d{1,5})", kind):  # the device id, in decimal
        return _CARDS.get(int(match[1]), kind)
    if root.number(f"{folder}/device/vendor") == 0x15B3:
        return _CARDS.get(root.number(f"{folder}/device/device") or 0, kind or "Mellanox card")
    return kind or UNKNOWN_CARD


def interfaces(root: Root) -> list[Interface]:
    return [_interface(root, name) for name in root.names(INTERFACES) if name != "bonding_masters"]


def _interface(root: Root, name: str) -> Interface:
    state = root.text(f"{INTERFACES}/{name}/operstate") or "unknown"  # as loopback and tunnels always are
    megabits = root.number(f"{INTERFACES}/{name}/speed") or 0
    return Interface(name, state in ("up", "unknown"), megabits / 1000 if 0 < megabits < 1 << 31 else None)
