"""Whether the active RDMA ports are as fast as they should be, and alike."""

from collections.abc import Iterable

from firstfault.core.wording import listed, tallied
from firstfault.host.network import RDMA, UNKNOWN_CARD, Port
from firstfault.preflight.doctor.results import Fix, Result, Topic
from firstfault.preflight.doctor.survey import Survey

_RATE = Topic("RDMA port rate", "the same on cards of one kind", "network-fabric")
_LAYER = Topic("RDMA link layer", "one kind among the ports that NCCL uses", "network-config")
_CARD = Topic("RDMA card type", "one model and firmware among the ports that NCCL uses", "network-config")
_SLOWEST_SIGNAL = 10  # Gb/s: what four lanes give when an InfiniBand link can agree on nothing better


def _choose(ports: Iterable[Port]) -> Fix:
    names = ",".join(port.name for port in ports)
    return Fix.of_variable("NCCL_IB_HCA", f"Keep NCCL to the compute fabric's ports, such as NCCL_IB_HCA=={names}")


def _enough(survey: Survey, ports: list[Port]) -> bool:
    """NCCL gives each GPU its nearest and fastest port, so with one for every GPU it leaves the storage ports alone."""
    return 0 < len(survey.gpus) <= len(ports)


def rate(survey: Survey) -> Result | list[Result]:
    ports = [port for port in survey.active_ports if port.rate]
    if not ports:
        return _RATE.skipped(survey.no_active_port or "the rates can't be read")
    problems = [result for port in ports if (result := _slow(survey, port, ports))]
    return problems or _RATE.passed(tallied(f"{port.rate:g} Gb/s" for port in ports))


def _slow(survey: Survey, port: Port, ports: list[Port]) -> Result | None:
    alike = [one for one in ports if one.kind == port.kind]
    own, best = port.rate or 0, max(one.rate or 0 for one in alike)
    fastest = [one for one in alike if one.rate == best]
    collapsed = port.link_layer == "InfiniBand" and own <= _SLOWEST_SIGNAL
    if not collapsed and (own == best or _enough(survey, fastest)):
        return None
    seen = f"{port.name} runs at {own:g} Gb/s" + f" on {port.lanes}X" * bool(port.lanes)
    against = f"while the same kind of card runs at {best:g} Gb/s" if own < best else "InfiniBand's lowest rate"
    fix = Fix.of_host(
        f"Reseat or replace the cable, and check the switch's port; mlxlink -d {port.device} shows its errors."
    )
    topic = _RATE.but(wanted=f"{best:g} Gb/s" if own < best else "the card's full rate")
    is_usual = not collapsed and len(fastest) <= len(alike) / 2
    return topic.failed(seen, f"{seen}, {against}.", fix, f"{port.path}/rate", "likely", warns=is_usual)


def link_layer(survey: Survey) -> Result:
    active = survey.active_ports
    layers = {layer: [port for port in active if port.link_layer == layer] for layer in ("InfiniBand", "Ethernet")}
    seen = tallied(port.link_layer for port in survey.active_ports if port.link_layer)
    if not seen:
        return _LAYER.skipped(survey.no_active_port or "it can't be read")
    if not all(layers.values()) or _enough(survey, layers["InfiniBand"]):
        return _LAYER.passed(seen)
    summary = "NCCL may use both InfiniBand and Ethernet ports here, and a connection between the two kinds fails."
    seen = "; ".join(f"{layer} on {listed(port.name for port in ports)}" for layer, ports in layers.items())
    return _LAYER.warning(seen, summary, _choose(layers["InfiniBand"]), RDMA, "possible")


def card_type(survey: Survey) -> Result:
    ports = [port for port in survey.active_ports if port.link_layer == "InfiniBand"] or survey.active_ports
    if all(port.card == UNKNOWN_CARD for port in ports):
        return _CARD.skipped(survey.no_active_port or "the cards don't name their model")
    fastest = max(ports, key=lambda port: port.rate or 0)
    main = [port for port in ports if port.card == fastest.card]
    seen = tallied(port.card + f" (firmware {port.firmware})" * bool(port.firmware) for port in ports)
    if len(main) < len(ports) and not _enough(survey, main):
        summary = "NCCL may use RDMA cards of different models here, and a collective runs at the pace of the slowest."
        return _CARD.warning(seen, summary, _choose(main), RDMA, "possible")
    if len({port.firmware for port in main if port.board == fastest.board and port.firmware}) > 1:
        fix = Fix.of_host("Bring the cards to one firmware version with mlxfwmanager.")
        return _CARD.warning(seen, "Cards of one model run different firmware.", fix, RDMA, "possible")
    return _CARD.passed(seen)
