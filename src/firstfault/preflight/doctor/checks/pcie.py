"""The PCIe links of GPUs and RDMA cards, and the switches between them."""

import os
from collections import Counter
from collections.abc import Iterator

from firstfault.core.wording import counted, listed
from firstfault.host import pci, system
from firstfault.preflight.doctor.results import Fix, Result, Topic
from firstfault.preflight.doctor.survey import Survey

_WIDTH = Topic("PCIe link width", "every lane that both the card and its slot have", "hardware-fault")
_ACS = Topic("PCIe ACS", "off on the switches between GPUs and cards", "p2p-broken")
_IOMMU = Topic("IOMMU", "off or in pass-through mode, where devices talk to each other over PCIe", "p2p-broken")
_RESEAT = Fix.of_host("Power the machine off, reseat the card and its riser, and check the slot's lanes in the BIOS.")


def _devices(survey: Survey) -> dict[str, pci.Device]:
    """By the names that people know them by."""
    gpus = {gpu.label: survey.pci_device(gpu) for gpu in survey.gpus}
    cards = {port.device: survey.pci_device(port) for port in survey.active_ports}
    return {name: device for name, device in {**gpus, **cards}.items() if device}


def link_width(survey: Survey) -> Iterator[Result]:
    """The link's speed is left out: an idle GPU lowers it to save power."""
    known = {name: device for name, device in _devices(survey).items() if device.width and device.widest}
    narrow = {name: device for name, device in known.items() if (device.width or 0) < (device.widest or 0)}
    if not known:
        yield _WIDTH.skipped("no GPU or RDMA card reports one")
    elif not narrow:
        widths = Counter(one.width for one in known.values())
        yield _WIDTH.passed(listed(f"{count} at x{width}" for width, count in widths.items()))
    for name, device in narrow.items():
        seen = f"{name} ({device.address}) has x{device.width}"
        twin = any(one.model == device.model and one.width == device.widest for one in known.values())
        if not twin and system.in_virtual_machine(survey.root):
            yield _WIDTH.skipped(f"{seen}, but a virtual machine doesn't show what its slot has")
            continue
        summary = f"The PCIe link of {name} has {device.width} of its {device.widest} lanes."
        # A slot may be wired for fewer lanes than it reports. In a server whose other cards have them all, it isn't.
        sure = twin and device.slot_known and len(known) > 2
        topic, source = _WIDTH.but(wanted=f"x{device.widest}"), f"{device.folder}/current_link_width"
        yield topic.failed(seen, summary, _RESEAT, source, "likely" if sure else "possible", warns=not sure)


def acs(survey: Survey) -> Result:
    devices = list(_devices(survey).values())
    if not devices:
        return _ACS.skipped("no GPU or RDMA card is visible on the PCI bus")
    if system.in_virtual_machine(survey.root):
        return _ACS.skipped("a virtual machine needs ACS, and can't see the host's switches")
    states = {bridge: pci.redirects_peer_traffic(survey.root, bridge) for bridge in _between(devices)}
    if redirecting := [os.path.basename(bridge) for bridge, state in states.items() if state]:
        summary = "ACS sends traffic between GPUs and cards through the CPU, which makes it slow and can make it hang."
        fix = Fix.of_host(
            "Turn ACS off in the BIOS or, after each boot and for each of these bridges: "
            f"setpci -s {redirecting[0]} ECAP_ACS+0x6.w=0000"
        )
        return _ACS.warning(f"on at {listed(redirecting)}", summary, fix, pci.DEVICES, "likely")
    if None in states.values():
        return _ACS.skipped("only root can read it: sudo lspci -vvv | grep ACSCtl")
    if len(devices) > 1 and not any(device.bridges for device in devices):
        return _ACS.skipped("the bridges can't be seen")
    return _ACS.passed(f"off on {counted(len(states), 'bridge')}" if states else "no two devices share a switch")


def iommu(survey: Survey) -> Result:
    devices = _devices(survey)
    states = {name: pci.iommu_translates(survey.root, device) for name, device in devices.items()}
    translated = [name for name, state in states.items() if state]
    if not devices:
        return _IOMMU.skipped("no GPU or RDMA card is visible on the PCI bus")
    if system.in_virtual_machine(survey.root):
        return _IOMMU.skipped("a virtual machine can't see the host's")
    if not translated:
        return _IOMMU.skipped("its mode can't be read") if None in states.values() else _IOMMU.passed("not translating")
    if not survey.gpus or len(devices) < 2 or (pci.nvswitches(survey.root) and not survey.active_ports):
        return _IOMMU.passed("translating, but no GPU has a peer to reach over PCIe")
    if "flags" not in survey.root.fields("/proc/cpuinfo"):  # NVIDIA's Arm machines run with theirs on
        return _IOMMU.skipped("translating, which is judged only on x86")
    summary = "The IOMMU translates the addresses of PCIe devices, which can slow or stall transfers between them."
    fix = Fix.of_host("If collectives hang or are slow, add iommu=pt to the kernel's command line and reboot.")
    return _IOMMU.warning(f"translating for {listed(translated)}", summary, fix, "/sys/kernel/iommu_groups", "possible")


def _between(devices: list[pci.Device]) -> list[str]:
    """The switch ports on the way from one device to another. Traffic by way of a root port reaches the CPU anyway."""
    shared = ((one, len(set(one.bridges) & set(other.bridges))) for one in devices for other in devices)
    return list(dict.fromkeys(bridge for one, count in shared if count for bridge in one.bridges[count:]))
