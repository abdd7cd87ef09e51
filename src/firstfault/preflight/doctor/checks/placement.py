"""Whether the process, its GPUs and their RDMA cards are on the same socket."""

from firstfault.core.wording import listed
from firstfault.host import numa
from firstfault.host.network import RDMA, Port
from firstfault.preflight.doctor.results import Fix, Result, Topic
from firstfault.preflight.doctor.survey import Survey

_PROCESS = Topic("NUMA placement of the process", cause="numa-misbinding")
_CARDS = Topic("NUMA placement of RDMA cards", "a card on each GPU's socket", "numa-misbinding")


def _homes(survey: Survey, nodes: dict[int, numa.Node]) -> dict[str, int]:
    """The NUMA node of each of the job's GPUs."""
    homes = {gpu.label: device.numa_node for gpu in survey.visible_gpus if (device := survey.pci_device(gpu))}
    return {name: home for name, home in homes.items() if home in nodes}


def _unknown(survey: Survey) -> str:
    return "the GPUs' NUMA nodes aren't reported" if survey.visible_gpus else "no NVIDIA GPU"


def process(survey: Survey) -> Result:
    nodes = numa.nodes(survey.root)
    homes = _homes(survey, nodes)
    status = survey.root.fields("/proc/self/status")
    cpus, memory = (numa.parse_list(status.get(f"{kind}_allowed_list")) for kind in ("Cpus", "Mems"))
    if len(nodes) == 1:
        return _PROCESS.passed("there is one NUMA node")
    if not homes or not cpus:
        return _PROCESS.skipped("the process's CPUs can't be read" if homes else _unknown(survey))
    running_on = {number for number, node in nodes.items() if node.cpus & cpus}
    near = {number for home in homes.values() for number in nodes[home].near}
    where = listed(f"{name} on node {home}" for name, home in homes.items())
    seen = f"CPUs {status['Cpus_allowed_list']} on node {listed(sorted(running_on))}; {where}"
    far_cpus = any(nodes[number].cpus for number in near) and not running_on & near
    if not far_cpus and (not memory or memory & near):
        return _PROCESS.passed(seen)
    home = min(homes.values())
    fix = Fix(
        f"Start the process with numactl --cpunodebind={home} --membind={home}, or leave it unbound.",
        f"Give the container that node's CPUs (--cpuset-cpus, as lscpu lists them) and --cpuset-mems={home}.",
        "Use --gres-flags=enforce-binding or --gpu-bind=closest, and check the Cores= entries in gres.conf.",
    )
    summary = f"The process is bound to {'CPUs' if far_cpus else 'memory'} on another socket than its GPU's."
    seen += "" if far_cpus else f"; memory on node {status['Mems_allowed_list']}"
    topic = _PROCESS.but(wanted=f"CPUs and memory on node {listed(sorted(set(homes.values())))}")
    return topic.warning(seen, summary, fix, "/proc/self/status")


def cards(survey: Survey) -> Result:
    nodes = numa.nodes(survey.root)
    homes = _homes(survey, nodes)
    if survey.no_active_port:
        return _CARDS.skipped(survey.no_active_port)
    if len(nodes) == 1:
        return _CARDS.passed("there is one NUMA node")
    places = {port: card.numa_node for port in survey.all_ports if port.active and (card := survey.pci_device(port))}
    if not homes or any(places.get(port) is None for port in survey.active_ports):
        return _CARDS.skipped("the cards' NUMA nodes aren't reported" if homes else _unknown(survey))

    def beside(home: int, ports: list[Port]) -> list[str]:
        return [port.device for port in ports if places.get(port) in nodes[home].near]

    far = {name: home for name, home in homes.items() if not beside(home, survey.active_ports)}
    left_out = [device for home in far.values() for device in beside(home, list(places))]
    cards_at = listed(f"{port.device} on node {places[port]}" for port in survey.active_ports)
    seen = f"{listed(f'{name} on node {home}' for name, home in far.items())}; {cards_at}" if far else cards_at
    if left_out:
        summary = f"NCCL_IB_HCA leaves out {listed(left_out)}, so the traffic of {listed(far)} crosses between sockets."
        fix = Fix.of_variable(
            "NCCL_IB_HCA", f"Add {listed(left_out)} to NCCL_IB_HCA, if they are on the compute fabric."
        )
    elif len(far) == len(survey.gpus):  # one card for two sockets is a common design; none near any GPU is a slip
        summary = (
            "Every RDMA card is on another socket than the GPUs, so all traffic between nodes crosses between sockets."
        )
        fix = Fix.of_host("Move the card to a slot on the GPUs' socket; nvidia-smi topo -m shows the layout.")
    else:
        return _CARDS.passed(seen)
    return _CARDS.warning(seen, summary, fix, RDMA, "likely")
