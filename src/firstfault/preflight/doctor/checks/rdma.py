"""Whether the job can use RDMA at all: access to the cards, the state of their ports, and GPUDirect."""

from collections.abc import Iterator
from functools import partial

from firstfault.core.wording import counted, listed
from firstfault.host import driver, system
from firstfault.host.network import Port
from firstfault.preflight.doctor.checks.frameworks import numbers
from firstfault.preflight.doctor.results import DRAIN, Fix, Result, Topic
from firstfault.preflight.doctor.survey import Survey

_ACCESS = Topic("RDMA access", "/dev/infiniband/uverbs*", "network-config")
_STATE = Topic("RDMA port state", "ACTIVE", "network-fabric")
_GPUDIRECT = Topic("GPUDirect RDMA", "nvidia_peermem loaded, or DMA-BUF", "network-config")

_PASS_DEVICES = Fix(
    "Load the ib_uverbs module and install rdma-core.",
    "Use docker run --device=/dev/infiniband --ulimit memlock=-1. "
    "In Kubernetes, request the RDMA device plugin's resource.",
    "With Pyxis and Enroot, set MELLANOX_VISIBLE_DEVICES=all. Otherwise check the devices that cgroup.conf allows.",
)
_LOAD_PEERMEM = Fix.of_host(
    "Run modprobe nvidia-peermem, and list it in /etc/modules-load.d so that it survives a reboot."
)


def access(survey: Survey) -> Result:
    if survey.no_active_port:
        return _ACCESS.skipped(survey.no_active_port)
    if survey.rdma_hidden:
        summary = (
            "The machine has RDMA cards, but this process can't open them, so NCCL will use sockets between nodes."
        )
        return _ACCESS.warning("no such device files", summary, _PASS_DEVICES, "/dev/infiniband", "likely")
    if survey.root.names("/dev/infiniband"):
        return _ACCESS.passed("the device files are there")
    return _ACCESS.skipped("the copy has no /dev")


def state(survey: Survey) -> Iterator[Result]:
    if survey.no_rdma:
        yield _STATE.skipped(survey.no_rdma)
    idle = [port for port in survey.ports if port.state and not port.active]
    problems = [result for port in idle if (result := _idle_port(survey, port))]
    yield from problems
    if unread := [port.name for port in survey.ports if not port.state]:
        yield _STATE.skipped(f"the state of {listed(unread)} can't be read")
    if not problems and len(unread) < len(survey.ports):
        unused = f"; {listed(port.name for port in idle)} not in use" if idle else ""
        yield _STATE.passed(f"{counted(len(survey.active_ports), 'port')} active{unused}")


def _idle_port(survey: Survey, port: Port) -> Result | None:
    """Many machines have ports that were never cabled, so one is blamed only on a sign that it is meant to work."""
    seen = f"{port.name} is {port.state}" + f" ({port.physical_state})" * bool(port.physical_state)
    if port.state != "DOWN":
        summary = f"{port.name} has a link, but no subnet manager has brought it up."
        fix = Fix.of_host("Check with sminfo that the fabric's subnet manager is running and reaches this port.")
        return _STATE.failed(seen, summary, fix, f"{port.path}/state", "likely")
    fix = Fix(
        f"Check the cable and the switch's port (ibstat {port.device}). If the port isn't meant to be used, leave it "
        "out with NCCL_IB_HCA, or set NCCL_IB_DISABLE=1 on a machine that works alone.",
        "The link is the host's: repair it there.",
        DRAIN,
    )
    down = partial(_STATE.failed, seen, f"RDMA port {port.name} is down.", fix, f"{port.path}/state", "likely")
    active = [one for one in survey.all_ports if one.active]
    is_named = not survey.cards.excludes and {port.name, port.device} & set(survey.cards.entries)
    if is_named and (port.name in survey.cards.entries or port.device not in (one.device for one in active)):
        return down()
    alike = [one for one in survey.ports if (one.kind, one.number) == (port.kind, port.number)]
    working = sum(one.active for one in alike)
    is_spare = _card(survey, port) in (_card(survey, one) for one in active)
    if is_spare or (port.link_layer != "InfiniBand" and not working):
        return None
    if not survey.active_ports or working > len(alike) / 2:
        return down()
    return down(warns=True) if port.physical_state != "Disabled" and working else None


def _card(survey: Survey, port: Port) -> str:
    """The same for all ports of one card. Most cards show each port as a PCI function of its own."""
    device = survey.pci_device(port)
    return (device and device.address.rpartition(".")[0]) or port.device


def gpudirect(survey: Survey) -> Result:
    why, kernel = survey.no_active_port or survey.no_gpu, numbers(system.kernel_release(survey.root))[:2]
    if why or not any(port.link_layer in ("InfiniBand", "Ethernet") for port in survey.active_ports):
        return _GPUDIRECT.skipped(why or "these cards use a plug-in of their own")
    if driver.peer_memory_loaded(survey.root):
        return _GPUDIRECT.passed("the peer-memory module is loaded")
    if all("GeForce" in gpu.name for gpu in survey.gpus):
        return _GPUDIRECT.skipped("GeForce GPUs don't support it")
    if not survey.module or not kernel:
        return _GPUDIRECT.skipped("the driver's or the kernel's version can't be read")
    by_versions = survey.module.open_source and kernel >= (5, 12)
    if any(device["dma_buf"] for device in survey.devices) if survey.devices else by_versions:
        return _GPUDIRECT.passed("through DMA-BUF")
    seen = "no peer-memory module, and no DMA-BUF (which needs the open driver and Linux 5.12)"
    summary = "GPUDirect RDMA is not available, so traffic between nodes is copied through the host's memory."
    return _GPUDIRECT.warning(seen, summary, _LOAD_PEERMEM, "/sys/module/nvidia_peermem", "likely")
