"""Whether the GPUs are there, answer, are joined to their NVLink fabric, and are free."""

from collections.abc import Iterator

from firstfault.core.wording import limit_text, listed, tallied
from firstfault.host import pci, system
from firstfault.preflight.doctor.results import Fix, Result, Topic
from firstfault.preflight.doctor.survey import Survey

_PRESENT = Topic("GPUs", "every GPU answers", "hardware-fault")
_FABRIC = Topic("fabric manager", "running, where GPUs are joined by NVSwitch", "driver-mismatch")
_OTHERS = Topic("other processes", "none on the job's GPUs", "gpu-out-of-memory")
_NO_FABRIC, _FABRIC_READY = 0, 3

_REPAIR = Fix.of_host(
    "Power-cycle the machine. If the GPU is lost again, send nvidia-bug-report.sh's output to its vendor."
)
_INSTALL = Fix.of_host(
    "Install NVIDIA's driver, or rebuild it for this kernel (dkms autoinstall), and run modprobe nvidia."
)
_START_FABRIC = Fix.of_host(
    "Install nvidia-fabricmanager at exactly the driver's version, and run systemctl enable --now nvidia-fabricmanager."
)
_FREE_IT = Fix(
    "Stop those processes if they are left over (see nvidia-smi), or pick other GPUs with CUDA_VISIBLE_DEVICES.",
    "Run nvidia-smi on the host, where other containers' processes show, or choose other GPUs with --gpus device=N.",
    "Ask for GPUs with --gres=gpu:N. If Slurm gave you these, an earlier job left them: tell the administrator.",
)


def present(survey: Survey) -> Iterator[Result]:
    lost = [gpu for gpu in survey.gpus if gpu.lost]
    for gpu in lost:
        summary = f"{gpu.label} doesn't answer: {gpu.lost}."
        yield _PRESENT.failed(f"{gpu.label}: {gpu.lost}", summary, _REPAIR, "NVML", "likely").amended(gpu=gpu.uuid)
    if survey.no_gpu:
        yield _PRESENT.skipped(survey.no_gpu)
    elif _driver_missing(survey):
        summary = "The machine has an NVIDIA GPU, but NVIDIA's kernel module is not loaded."
        seen = f"{listed(gpu.address for gpu in survey.gpus)} on the PCI bus, with no driver"
        yield _PRESENT.but(cause="driver-mismatch").failed(seen, summary, _INSTALL, "/proc/driver/nvidia", "likely")
    elif not lost:
        yield _PRESENT.passed(tallied(gpu.name for gpu in survey.gpus))


def _driver_missing(survey: Survey) -> bool:
    """Only when /proc shows its absence: a partial copy and some sandboxes simply lack the file."""
    modules = survey.root.text("/proc/modules")
    if survey.module or survey.devices or survey.nvml.answer("gpu 0") or modules is None:
        return False
    return not any(line.startswith("nvidia ") for line in modules.splitlines())


def fabric_manager(survey: Survey) -> Result:
    joined = [gpu for gpu in survey.gpus if gpu.fabric and gpu.fabric[0] != _NO_FABRIC]
    waiting = [gpu.label for gpu in joined if gpu.fabric and tuple(gpu.fabric) != (_FABRIC_READY, 0)]
    switches = pci.nvswitches(survey.root)
    if survey.software.answer("start").get("code") == "CUDA_ERROR_SYSTEM_NOT_READY":
        summary = "CUDA is waiting for the fabric manager, which is not running or is not of the driver's version."
        seen = "cuInit returned CUDA_ERROR_SYSTEM_NOT_READY"
        return _FABRIC.failed(seen, summary, _START_FABRIC, "cuInit", "confirmed" if waiting else "likely")
    if waiting and len(survey.gpus) > 1:
        summary = "Not every GPU has joined the NVLink fabric, so traffic between GPUs may be slow or fail."
        return _FABRIC.warning(f"{listed(waiting)} not registered with it", summary, _START_FABRIC, "NVML", "likely")
    if joined and not waiting:
        return _FABRIC.passed("every GPU has joined the NVLink fabric")
    if survey.devices:
        return _FABRIC.passed("CUDA starts, so it is running" if switches else "CUDA starts without waiting for one")
    if not switches:
        return _FABRIC.skipped(survey.no_gpu or "no NVSwitch is visible")
    names = system.process_names(survey.root)
    if names is None:
        return _FABRIC.skipped("the host's processes can't be seen from here")
    if any(name.startswith("nv-fabricmanag") for name in names):
        return _FABRIC.passed("nv-fabricmanager is running")
    summary = "The GPUs are joined by NVSwitch, but no fabric manager is running, and CUDA needs one to start."
    seen = f"{len(switches)} NVSwitch devices and no nv-fabricmanager process"
    return _FABRIC.failed(seen, summary, _START_FABRIC, "/proc", "likely")


def other_processes(survey: Survey) -> Iterator[Result]:
    known = [gpu for gpu in survey.visible_gpus if gpu.memory or gpu.processes is not None]
    if not known:
        yield _OTHERS.skipped(survey.no_nvml or "NVML doesn't say")
    elif not any(gpu.in_use for gpu in known):
        yield _OTHERS.passed("none")
    for gpu in (gpu for gpu in known if gpu.in_use):
        pids = f"process {listed(pid for pid, _ in gpu.processes)}" if gpu.processes else "processes that we can't see"
        total, free = gpu.memory or (0, 0)
        room = f", leaving {limit_text(free)} of {limit_text(total)} free" if total else ""
        seen = f"{gpu.label} is in use by {pids}{room}"
        yield _OTHERS.warning(seen, f"{seen}.", _FREE_IT, "NVML", "possible").amended(gpu=gpu.uuid)
