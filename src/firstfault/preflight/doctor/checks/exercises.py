"""Judges the real work that the probe gave the GPU."""

from collections.abc import Iterator

from firstfault.core.report import Confidence
from firstfault.core.wording import counted, listed
from firstfault.preflight.doctor.checks.libraries import REINSTALL
from firstfault.preflight.doctor.probes.facts import Device
from firstfault.preflight.doctor.results import DRAIN, Fix, Result, Topic
from firstfault.preflight.doctor.survey import Survey

_RIGHT = "runs, and gives the right answer"
_KERNEL = Topic("test kernel", _RIGHT)
_CALLS = {"cuBLAS": Topic("cuBLAS matrix product", _RIGHT), "cuDNN": Topic("cuDNN convolution", _RIGHT)}
_BUSY = ("OUT_OF_MEMORY", "ALLOC", "DEVICE_UNAVAILABLE")
_BROKEN = ("ECC_UNCORRECTABLE", "NVLINK_UNCORRECTABLE", "wrong numbers")
_SPARED = "another job is using it, and a test could take memory that it needs"

_RESET = Fix.of_host(
    "Reset the GPU (nvidia-smi --gpu-reset) and run doctor again. If it fails again, run dcgmi diag -r 3."
)
_WAIT = Fix(
    "See with nvidia-smi what holds the GPU, and whether its compute mode shuts others out.",
    "Look on the host, where other containers' processes show.",
    f"If Slurm gave you this GPU alone, tell the administrator. {DRAIN}",
)


def _failure(topic: Topic, error: str, device: Device, library: str | None) -> Result:
    """Says no more than the error shows: most statuses have several causes."""
    seen = f"{error} on CUDA device {device['ordinal']}"
    summary = f"A small {topic.name} failed on the {device['name']}: {error}."

    def blaming(cause: str, fix: Fix, confidence: Confidence) -> Result:
        result = topic.but(cause=cause).failed(seen, summary, fix, library or "libcuda.so.1", confidence)
        return result.amended(gpu=device["uuid"])

    if any(sign in error for sign in _BUSY):
        return blaming("gpu-out-of-memory", _WAIT, "likely").amended(action="retry")
    if "ARCH_MISMATCH" in error or "NO_BINARY" in error:
        return blaming("arch-mismatch", REINSTALL, "confirmed")
    if library and not any(sign in error for sign in _BROKEN[:2]):  # the plain kernel has run on this GPU
        return blaming("library-mismatch", REINSTALL, "confirmed" if "VERSION_MISMATCH" in error else "likely")
    if any(sign in error for sign in _BROKEN):
        return blaming("hardware-fault", _RESET, "likely")
    return blaming("driver-mismatch", _RESET, "possible")


def _no_device(survey: Survey) -> str:
    heard = survey.software.answer("start") or "error" in survey.software.answer("driver")
    return "CUDA found no GPU" if heard else survey.software.silence


def kernel(survey: Survey) -> Iterator[Result]:
    if not survey.devices:
        yield _KERNEL.skipped(_no_device(survey))
    untested: dict[str, list[int]] = {}
    passed = 0
    for device in survey.devices:
        facts = survey.software.answer(f"kernel {device['ordinal']}")
        if "JIT" in facts.get("code", ""):
            untested.setdefault(f"the driver can't compile PTX here ({facts['code']})", []).append(device["ordinal"])
        elif "error" in facts:
            yield _failure(_KERNEL, facts["error"], device, None)
        elif not facts or facts.get("spared"):
            untested.setdefault(_SPARED if facts else survey.software.silence, []).append(device["ordinal"])
        else:
            passed += 1
    if passed:
        yield _KERNEL.passed(f"right answer on {counted(passed, 'GPU')}")
    for why, ordinals in untested.items():
        yield _KERNEL.skipped(f"CUDA device {listed(ordinals)}: {why}")


def library_calls(survey: Survey) -> Iterator[Result]:
    for family, topic in _CALLS.items():
        facts = survey.software.answer(family)
        error = facts.get("error") or survey.software.crashed_in(family)
        if error:
            yield _failure(topic, error, survey.devices[facts.get("ordinal", 0)], family)
        elif facts:
            yield topic.passed(f"right answer on CUDA device {facts['ordinal']}")
        elif not survey.devices:
            yield topic.skipped(_no_device(survey))
        else:
            finished = survey.software.answer("finished")
            why = f"{family} is not loaded, or no GPU was fit for it" if finished else survey.software.silence
            yield topic.skipped(survey.no_framework or why)
