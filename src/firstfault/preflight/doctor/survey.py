"""Gathers everything that the checks look at."""

import os
import sys
import time
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

from firstfault.core.errors import FirstfaultError
from firstfault.host import driver, nccl, network, pci, system
from firstfault.host.root import Root
from firstfault.preflight.doctor.gpus import Gpu, from_files, from_nvml, visible
from firstfault.preflight.doctor.probe_process import Child, Transcript
from firstfault.preflight.doctor.probes.facts import Device, Family, Framework

FROM_A_COPY = Transcript(silence="a copy of /proc and /sys doesn't show this")


@dataclass(frozen=True)
class Survey:
    root: Root
    python: str | None = None
    nvml: Transcript = FROM_A_COPY
    software: Transcript = FROM_A_COPY
    mpi: Transcript = FROM_A_COPY
    own_gpu: str | None = None
    """For a rank of a job, the PCI address of its GPU."""

    @cached_property
    def environment(self) -> dict[str, str]:
        return system.environment(self.root)

    @cached_property
    def settings(self) -> dict[str, nccl.Setting]:
        return nccl.settings(self.root, self.environment)

    def setting(self, name: str) -> str:
        return self.settings[name].value if name in self.settings else ""

    @cached_property
    def module(self) -> driver.Module | None:
        return driver.kernel_module(self.root)

    @cached_property
    def gpus(self) -> list[Gpu]:
        return from_nvml(self.nvml) or from_files(self.root)

    @property
    def no_gpu(self) -> str | None:
        """Each `no_` property says why something can't be checked, if that is so."""
        return None if self.gpus else "no NVIDIA GPU"

    @property
    def no_nvml(self) -> str | None:
        nvml = self.nvml.answer("nvml")
        if not nvml or (self.nvml.timed_out and not self.nvml.answer("gpu 0")):
            return self.nvml.silence
        return self.no_gpu or (f"NVML did not start: {nvml['error']}" if "error" in nvml else None)

    @property
    def driver_cuda(self) -> tuple[int, int] | None:
        """The newest CUDA version that the driver knows."""
        code = self.software.answer("driver").get("cuda")
        return (code // 1000, code % 1000 // 10) if code else None

    @cached_property
    def devices(self) -> list[Device]:
        """The GPUs that CUDA gave the job's Python."""
        return self.software.answer("start").get("devices", [])

    @cached_property
    def visible_gpus(self) -> list[Gpu]:
        addresses = [self.own_gpu] if self.own_gpu else [device["address"] for device in self.devices]
        known = [gpu for gpu in self.gpus if gpu.address in addresses]
        return known or visible(self.gpus, self.environment.get("CUDA_VISIBLE_DEVICES"))

    @cached_property
    def frameworks(self) -> list[Framework]:
        return self.software.answer("python").get("frameworks", [])

    @cached_property
    def cuda_frameworks(self) -> list[Framework]:
        return [framework for framework in self.frameworks if framework["cuda"]]

    @property
    def no_framework(self) -> str | None:
        if not self.software.answer("python"):
            return self.software.silence
        return None if self.cuda_frameworks else "no framework with CUDA"

    @property
    def libraries(self) -> dict[str, Family]:
        return self.software.answer("libraries").get("families", {})

    def pci_device(self, of: Gpu | network.Port) -> pci.Device | None:
        path = f"{pci.DEVICES}/{of.address}" if isinstance(of, Gpu) else f"{network.RDMA}/{of.device}/device"
        return pci.device_at(self.root, path)

    @cached_property
    def all_ports(self) -> list[network.Port]:
        return network.rdma_ports(self.root)

    @cached_property
    def rdma_turned_off(self) -> str | None:
        """The setting that keeps NCCL off RDMA, if there is one."""
        if self.setting("NCCL_IB_DISABLE") not in ("", "0"):
            return "NCCL_IB_DISABLE"
        return "NCCL_NET" if self.setting("NCCL_NET").lower() == "socket" else None

    @cached_property
    def rdma_hidden(self) -> bool:
        """A container's /sys shows the host's cards whether or not it was given them."""
        has_files = any("uverbs" in name for name in self.root.names("/dev/infiniband"))
        return self.root.exists("/dev/null") and not has_files

    @cached_property
    def cards(self) -> nccl.NameList:
        return nccl.NameList.parse(self.setting("NCCL_IB_HCA"))

    @cached_property
    def ports(self) -> list[network.Port]:
        """The RDMA ports that NCCL's settings allow."""
        allowed = [] if self.rdma_turned_off else self.all_ports
        return [port for port in allowed if self.cards.selects(port.device, port.number)]

    @cached_property
    def active_ports(self) -> list[network.Port]:
        return [port for port in self.ports if port.active]

    @property
    def no_rdma(self) -> str | None:
        if not self.all_ports:
            return "no RDMA card"
        if self.rdma_turned_off:
            return f"{self.rdma_turned_off} turns RDMA off"
        return None if self.ports else "NCCL_IB_HCA leaves out every port"

    @property
    def no_active_port(self) -> str | None:
        return self.no_rdma or (None if self.active_ports else "no RDMA port is active")


def open_root(folder: str | None) -> Root:
    if folder is None:
        if sys.platform != "linux":
            raise FirstfaultError("doctor examines Linux machines; here it can only read a copy of one, with --root")
        return Root()
    if not os.path.isdir(folder):
        raise FirstfaultError(f"--root {folder}: no such folder")
    root = Root(os.path.realpath(folder))
    if not any(map(root.names, ("/proc", "/sys", "/etc"))):
        raise FirstfaultError(
            f"--root {folder}: found no files in proc, sys or etc there; name the folder that holds them"
        )
    return root


def probe(root: Root, python: str, limit: float) -> Survey:
    """Runs the three probes side by side, within one time limit."""
    deadline = time.monotonic() + limit
    with (
        closing(Child(python, "software", limit)) as software,
        closing(Child(sys.executable, "nvml", limit)) as nvml,
        closing(Child(sys.executable, "mpi", limit)) as mpi,
    ):
        health = nvml.transcript(deadline, limit)
        # Until it hears this the probe makes no context, so NVML's list of processes never holds our own.
        if not health.timed_out:  # Otherwise the time is up, and the GPUs to spare are unknown.
            software.send([gpu.address for gpu in from_nvml(health) if gpu.must_be_spared])
        return Survey(root, python, health, software.transcript(deadline, limit), mpi.transcript(deadline, limit))
