"""What each rank tells rank 0 about itself before the rounds begin."""

import re
import socket
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from firstfault.core.grouping import grouped
from firstfault.core.wording import listed, tallied
from firstfault.host import system
from firstfault.host.machine_facts import machine_summary
from firstfault.host.nccl import NameList
from firstfault.preflight.doctor import checks
from firstfault.preflight.doctor.checks import devices, variables
from firstfault.preflight.doctor.probes.facts import Facts
from firstfault.preflight.doctor.results import Result
from firstfault.preflight.doctor.survey import Survey

_SHARED_VARIABLES = re.compile(r"(NCCL|GLOO|UCX|FI|TORCH_NCCL)_\w+")
# These differ between ranks by design, or are nobody else's business.
_OWN_VARIABLES = re.compile(r"HOSTID|DEBUG|DUMP|COMM_ID|TOKEN|SECRET|PASSWORD|_KEY")
_SHARED_FACTS = ("driver", "kernel", "operating system", "locked-memory limit", "GPUDirect RDMA module")


@dataclass(frozen=True)
class Member:
    rank: int
    host: str
    node: str
    """What NCCL takes for one machine: the host, unless NCCL_HOSTID says otherwise."""
    facts: dict[str, str] = field(default_factory=dict)
    """What should be the same on every rank."""
    results: tuple[Result, ...] = ()
    device: int = 0
    gpu: str | None = None
    wants_nccl: bool = False
    rdma: str | None = None
    """The link layer of the RDMA ports that NCCL should be able to use."""
    rdma_rates: tuple[float, ...] = ()
    """In Gb/s, as is `socket_rate`."""
    socket_rate: float | None = None


class Members(dict[int, Member]):
    """Those that arrived, by rank."""

    def by_host(self, ranks: Iterable[int]) -> dict[str, list[int]]:
        return grouped(sorted(set(ranks)), lambda rank: self[rank].host)

    def who(self, ranks: Iterable[int]) -> str:
        """By host where all of a host's ranks are meant, and by rank otherwise."""
        hosts = self.by_host(self)
        return listed(
            host if len(hosts) > 1 and own == hosts[host] else f"rank{'s' * (len(own) > 1)} {listed(own)} on {host}"
            for host, own in self.by_host(ranks).items()
        )

    def link(self, pair: Iterable[int]) -> str:
        return " and ".join(f"rank {rank} on {self[rank].host}" for rank in pair)

    def place(self, ranks: Collection[int], result: Result) -> Result:
        """Gives a result the host and the rank that it is about, where there is just one."""
        hosts = self.by_host(ranks)
        return result.at(min(hosts) if len(hosts) == 1 else None, min(ranks) if len(ranks) == 1 else None)


def shareable(variable: str) -> bool:
    """Whether it is a network setting that may leave this machine."""
    return bool(_SHARED_VARIABLES.fullmatch(variable)) and not _OWN_VARIABLES.search(variable)


def introduce(rank: int, local_rank: int, survey: Survey, torch: Facts) -> Member:
    """`torch` is the worker's description of PyTorch and of the GPUs that it sees."""
    # With one GPU bound to each task, every task's GPU is number 0.
    device = torch["devices"][local_rank % len(torch["devices"])] if torch["devices"] else None
    own = Survey(survey.root, nvml=survey.nvml, own_gpu=device["address"] if device else None)
    results = [*checks.run(survey, (*checks.HARDWARE, variables.visible_devices))]
    results += checks.run(own, (devices.other_processes, *checks.ENVIRONMENT))
    name = system.hostname(survey.root) or socket.gethostname()
    usable = survey.active_ports or [port for port in survey.all_ports if port.active and not survey.rdma_turned_off]
    ports = [port for port in usable if port.link_layer == "InfiniBand"] or usable
    return Member(
        rank,
        name,
        node=survey.setting("NCCL_HOSTID") or name,
        facts=_facts(survey, torch["versions"]),
        results=tuple(results),
        device=device["ordinal"] if device else 0,
        gpu=device["uuid"] if device else None,
        wants_nccl=torch["has_nccl"] and bool(device or survey.visible_gpus),
        rdma=(ports[0].link_layer or "RDMA") if ports else None,
        rdma_rates=tuple(sorted((port.rate for port in ports if port.rate), reverse=True)),
        socket_rate=_socket_rate(survey),
    )


def _facts(survey: Survey, versions: dict[str, str | None]) -> dict[str, str]:
    summary = machine_summary(survey.root)
    ports = (port.describe().partition(", ")[2] for port in survey.all_ports if port.active)
    settings = {**survey.environment, **{name: setting.value for name, setting in survey.settings.items()}}
    facts = {
        **versions,
        **{name: summary.get(name) for name in _SHARED_FACTS},
        "GPUs": tallied(sorted(gpu.name for gpu in survey.gpus), "; "),
        "active RDMA ports": tallied(sorted(ports), "; "),
        "RDMA firmware": listed(sorted(port.firmware for port in survey.active_ports if port.firmware)),
        **{name: value for name, value in settings.items() if shareable(name)},
    }
    return {name: value for name, value in facts.items() if value}


def _socket_rate(survey: Survey) -> float | None:
    """Of the interface that the sockets use, where that is not in doubt."""
    named = survey.setting("NCCL_SOCKET_IFNAME") or survey.setting("GLOO_SOCKET_IFNAME") or "^docker,lo,virbr"
    interfaces = variables.usable_interfaces(survey) or ()
    rates = {each.rate for each in interfaces if NameList.parse(named).selects(each.name)}
    return rates.pop() if len(rates) == 1 else None
