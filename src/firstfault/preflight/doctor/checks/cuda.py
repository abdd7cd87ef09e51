"""Whether the driver's two halves, the kernel module and the libraries, fit together and start."""

import re

from firstfault.core.wording import counted
from firstfault.host import driver
from firstfault.preflight.doctor.results import DRAIN, Fix, Result, Topic
from firstfault.preflight.doctor.survey import Survey

_HALVES = Topic("kernel module against library", "the same version", "driver-mismatch")
_STARTS = Topic("CUDA starts", "cuInit succeeds and finds a GPU", "driver-mismatch")
_NVML_VERSION_MISMATCH = 18
_MISMATCHES = ("CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE")
_LIBRARY_FOLDERS = ("/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64")

_MATCH_THEM = Fix(
    "Reboot, so that the kernel module of the last driver update is loaded, "
    "and take other libcuda.so.1 files off LD_LIBRARY_PATH.",
    "Install no driver in the image, and take /usr/local/cuda/compat off its library path: --gpus brings the host's.",
    f"The node needs the reboot. {DRAIN}",
)
_NO_STUBS = Fix.of_variable("LD_LIBRARY_PATH", "Take CUDA's stubs folder off LD_LIBRARY_PATH; it is only for linking.")
_GIVE_ACCESS = Fix(
    "Check that nvidia-smi works, that /dev/nvidia* can be read and written, and that nvidia_uvm is loaded.",
    "Install the NVIDIA Container Toolkit and use docker run --gpus all, with compute in NVIDIA_DRIVER_CAPABILITIES.",
    "Ask for GPUs (--gres=gpu:N), and run doctor inside the job with srun.",
)


def _version_in(path: str | None) -> str | None:
    match = re.search(r"\.so\.(\d{3,}\.[.0-9]+)$", path or "")
    return match[1] if match else None


def _library(survey: Survey) -> str | None:
    if survey.python:
        return survey.software.answer("driver").get("library")
    links = (f"{folder}/libcuda.so.1" for folder in _LIBRARY_FOLDERS)
    return next((survey.root.resolve(link) for link in links if survey.root.exists(link)), None)


def module_against_library(survey: Survey) -> Result:
    library, nvml = _library(survey), survey.nvml.answer("nvml")
    module, version = survey.module.version if survey.module else None, _version_in(library)
    code = survey.software.answer("start").get("code")
    if code in _MISMATCHES:
        return _mismatch(module, library, code)
    if nvml.get("status") == _NVML_VERSION_MISMATCH:
        return _mismatch(module, nvml["library"], f"NVML: {nvml['error']}")
    if module and module == version:
        return _HALVES.passed(f"both {module}")
    if survey.devices:  # a forward-compatibility library is newer than the module by design
        return _HALVES.passed(f"module {module or 'unknown'} accepts {library}")
    if module and version and not survey.python:
        return _mismatch(module, library, None)
    return _HALVES.skipped(survey.no_gpu or f"module {module or 'not found'}, library {library or 'not found'}")


def _mismatch(module: str | None, library: str | None, refusal: str | None) -> Result:
    seen = f"module {module or 'of unknown version'}, library {library}" + (f" ({refusal})" if refusal else "")
    versions = f" ({module} and {_version_in(library)})" if module and _version_in(library) else ""
    summary = f"The driver's kernel module and its library are of different versions{versions}."
    return _HALVES.failed(seen, summary, _MATCH_THEM, driver.VERSION_FILE, "confirmed" if refusal else "likely")


def starts(survey: Survey) -> Result:
    loading, start = survey.software.answer("driver"), survey.software.answer("start")
    error, code = loading.get("error") or start.get("error"), loading.get("code") or start.get("code")
    if survey.devices:
        return _STARTS.passed(counted(len(survey.devices), "GPU"))
    if crash := survey.software.crashed_in("start"):
        summary = "The process crashed while CUDA was starting."
        return _STARTS.but(cause="native-crash").failed(crash, summary, _MATCH_THEM, "cuInit", "possible")
    if not error:
        return _STARTS.skipped(survey.software.silence)
    if survey.no_gpu:
        return _STARTS.skipped(survey.no_gpu)
    if code == "CUDA_ERROR_STUB_LIBRARY":
        summary = f"{loading['library']} is a stub, and it is found before the real driver."
        return _STARTS.failed(error, summary, _NO_STUBS, str(loading["library"]))
    if code in (*_MISMATCHES, "CUDA_ERROR_SYSTEM_NOT_READY"):  # each has its own check
        return _STARTS.skipped(error)
    if not survey.visible_gpus:
        return _STARTS.skipped("CUDA_VISIBLE_DEVICES hides every GPU")
    summary = "The machine has an NVIDIA GPU, but CUDA can't reach it from here."
    # With no sign that a GPU is wanted, this may be a CPU job on a GPU machine.
    wanted = survey.cuda_frameworks or survey.nvml.answer("gpu 0")
    return _STARTS.failed(error, summary, _GIVE_ACCESS, "libcuda.so.1", "possible", warns=not wanted)
