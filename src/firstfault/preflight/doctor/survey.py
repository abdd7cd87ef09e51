"""Gathers everything that the checks look at."""

import os
import sys
import time
from contextlib import closing

from firstfault.core.errors import FirstfaultError
from firstfault.host import driver, nccl, network, pci, system
from firstfault.host.root import Root
from firstfault.preflight.doctor.gpus import Gpu, from_files, from_nvml, visible
from firstfault.preflight.doctor.probe_process import Child, Transcript

FROM_A_COPY = Transcript(silence="a copy of /proc and /sys doesn't show this")


class Survey:
    """Each `no_` attribute says why something can't be checked, if that is so."""

    def __init__(
        self,
        root: Root,
        python: str | None = None,
        nvml: Transcript = FROM_A_COPY,
        software: Transcript = FROM_A_COPY,
        mpi: Transcript = FROM_A_COPY,
        own_gpu: str | None = None,
    ) -> None:
        """`own_gpu` is, for a rank of a job, the PCI address of its GPU."""
        self.root, self.python, self.nvml, self.software, self.mpi = root, python, nvml, software, mpi
        self.environment = system.environment(root)
        self.settings = nccl.settings(root, self.environment)
        self._find_gpus(own_gpu)
        self._find_frameworks()
        self._find_ports()

    def _find_gpus(self, own_gpu: str | None) -> None:
        self.module = driver.kernel_module(self.root)
        self.gpus = from_nvml(self.nvml) or from_files(self.root)
        self.devices = self.software.answer("start").get("devices", [])
        """The GPUs that CUDA gave the job's Python."""
        addresses = [own_gpu] if own_gpu else [device["address"] for device in self.devices]
        known = [gpu for gpu in self.gpus if gpu.address in addresses]
        self.visible_gpus = known or visible(self.gpus, self.environment.get("CUDA_VISIBLE_DEVICES"))
        self.no_gpu = None if self.gpus else "no NVIDIA GPU"
        start = self.nvml.answer("nvml")
        is_silent = not start or (self.nvml.timed_out and not self.nvml.answer("gpu 0"))
        refusal = f"NVML did not start: {start['error']}" if "error" in start else None
        self.no_nvml = self.nvml.silence if is_silent else self.no_gpu or refusal

    def _find_frameworks(self) -> None:
        code, python = self.software.answer("driver").get("cuda"), self.software.answer("python")
        self.driver_cuda = (code // 1000, code % 1000 // 10) if code else None
        """The newest CUDA version that the driver knows."""
        self.frameworks = python.get("frameworks", [])
        self.cuda_frameworks = [framework for framework in self.frameworks if framework["cuda"]]
        self.libraries = self.software.answer("libraries").get("families", {})
        lack = None if self.cuda_frameworks else "no framework with CUDA"
        self.no_framework = lack if python else self.software.silence

    def _find_ports(self) -> None:
        self.all_ports = network.rdma_ports(self.root)
        self.cards = nccl.NameList.parse(self.setting("NCCL_IB_HCA"))
        self.rdma_turned_off = "NCCL_NET" if self.setting("NCCL_NET").lower() == "socket" else None
        """The setting that keeps NCCL off RDMA, if there is one."""
        if self.setting("NCCL_IB_DISABLE") not in ("", "0"):
            self.rdma_turned_off = "NCCL_IB_DISABLE"
        allowed = [] if self.rdma_turned_off else self.all_ports
        self.ports = [port for port in allowed if self.cards.selects(port.device, port.number)]
        """The RDMA ports that NCCL's settings allow."""
        self.active_ports = [port for port in self.ports if port.active]
        why = f"{self.rdma_turned_off} turns RDMA off" if self.rdma_turned_off else "NCCL_IB_HCA leaves out every port"
        self.no_rdma = None if self.ports else why if self.all_ports else "no RDMA card"
        self.no_active_port = self.no_rdma or (None if self.active_ports else "no RDMA port is active")

    @property
    def rdma_hidden(self) -> bool:
        """A container's /sys shows the host's cards whether or not it was given them."""
        has_files = any("uverbs" in name for name in self.root.names("/dev/infiniband"))
        return self.root.exists("/dev/null") and not has_files

    def setting(self, name: str) -> str:
        return self.settings[name].value if name in self.settings else ""

    def pci_device(self, of: Gpu | network.Port) -> pci.Device | None:
        path = f"{pci.DEVICES}/{of.address}" if isinstance(of, Gpu) else f"{network.RDMA}/{of.device}/device"
        return pci.device_at(self.root, path)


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
