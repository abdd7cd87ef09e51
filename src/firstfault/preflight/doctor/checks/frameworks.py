"""Whether each framework's build suits the driver and the GPUs."""

import re
from collections.abc import Iterator

from firstfault.core.wording import listed
from firstfault.preflight.doctor.probes.facts import Device, Framework
from firstfault.preflight.doctor.results import Fix, Result, Topic
from firstfault.preflight.doctor.survey import Survey

_INSTALLED = Topic("frameworks", "a build with CUDA", "library-mismatch")
_RUNTIME = Topic("driver against runtime", cause="driver-mismatch")
_ARCHITECTURE = Topic("GPU architecture", cause="arch-mismatch")
# The first driver of each CUDA major version, which runs every later minor version too.
_FIRST_DRIVER = {11: 450, 12: 525, 13: 580}


def numbers(version: str | None) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"[0-9]{1,9}", (version or "").partition("+")[0])))


def title(framework: Framework) -> str:
    return f"{framework['name']} {framework['version']}"


def installed(survey: Survey) -> Result:
    python = survey.software.answer("python")
    if not python or "error" in python:
        return _INSTALLED.skipped(python.get("error", survey.software.silence))
    where = f"{survey.python} (Python {python['version']})"
    seen = f"{listed(map(title, survey.frameworks))} in {where}"
    if not survey.frameworks:
        return _INSTALLED.skipped(f"no PyTorch, JAX, TensorFlow or CuPy in {where}; --python names another")
    if survey.devices and not survey.cuda_frameworks:
        fix = Fix.of_python(f"Install the CUDA build of {survey.frameworks[0]['name']}.")
        summary = f"{title(survey.frameworks[0])} was installed without CUDA, so it won't use the GPU."
        return _INSTALLED.warning(seen, summary, fix, where)
    return _INSTALLED.passed(seen)


def driver_against_runtime(survey: Survey) -> list[Result]:
    if survey.no_framework or not survey.driver_cuda:
        return [_RUNTIME.skipped(survey.no_framework or "no CUDA driver")]
    return [_runtime(framework, survey.driver_cuda) for framework in survey.cuda_frameworks]


def _runtime(framework: Framework, driver: tuple[int, int]) -> Result:
    supported, built = f"{driver[0]}.{driver[1]}", numbers(framework["cuda"])
    needed = built[:1] if built[0] >= 11 else built[:2]  # from 11 on, any driver of the same major version will do
    topic = _RUNTIME.but(wanted=f"a driver for CUDA {'.'.join(map(str, needed))} or later")
    seen = f"the driver supports CUDA {supported}; {title(framework)} uses {framework['cuda']}"
    if driver >= needed:
        return topic.passed(seen)
    newer = f"version {_FIRST_DRIVER[built[0]]} or later" if built[0] in _FIRST_DRIVER else "a newer version"
    fix = Fix(
        f"Update the driver to {newer}, or install a build of {framework['name']} for CUDA {driver[0]}.",
        f"The driver is the host's. Use an image for CUDA {driver[0]} or, on data-centre GPUs, add cuda-compat.",
        f"Use a build for CUDA {driver[0]}, or ask for nodes with a newer driver (--constraint, --partition).",
    )
    summary = f"{title(framework)} needs CUDA {framework['cuda']}, but the driver stops at CUDA {supported}."
    return topic.failed(seen, summary, fix, "cuDriverGetVersion")


def _runs_on(target: str, capability: int) -> bool:
    """Machine code runs on later GPUs of its own major version, and PTX on any later GPU.

    An `a` target runs on that one GPU, and an `f` target only within its major version.
    """
    match = re.fullmatch(r"(sm|compute)_(\d+)([a-z]?)", target)
    if not match or int(match[2]) > capability:
        return False
    if match[3] == "a":
        return int(match[2]) == capability
    return int(match[2]) // 10 == capability // 10 or (match[1], match[3]) == ("compute", "")


def architecture(survey: Survey) -> Iterator[Result]:
    builds = [framework for framework in survey.cuda_frameworks if framework.get("architectures")]
    if not builds or not survey.devices:
        why = "CUDA found no GPU" if builds else "the framework doesn't list its architectures"
        yield _ARCHITECTURE.skipped(survey.no_framework or why)
    for framework in builds:
        for device in {device["capability"]: device for device in survey.devices}.values():
            yield _fit(framework, device, survey.driver_cuda or (0, 0))


def _fit(framework: Framework, device: Device, driver: tuple[int, int]) -> Result:
    name, gpu, targets = title(framework), f"sm_{device['capability']}", framework["architectures"]
    topic = _ARCHITECTURE.but(wanted=f"a build with code for {gpu}")
    usable = [target for target in targets if _runs_on(target, device["capability"])]
    if any(target.startswith("sm_") for target in usable):
        return topic.passed(f"{name} has code for {gpu}")
    seen = f"{device['name']} is {gpu}; {name} has {' '.join(targets)}"
    listing = ".".join(map(str, divmod(device["capability"], 10)))
    fix = Fix.of_python(
        f"Install a build of {framework['name']} that includes {gpu}, or build it for architecture {listing}."
    )
    is_compilable = numbers(framework["cuda"]) <= driver
    if not usable:
        summary = f"{name} has no code that runs on the {device['name']} ({gpu})."
    elif not is_compilable:
        summary = f"{name} has only PTX for {gpu}, and the driver is too old to compile it."
    else:
        summary = f"{name} has only PTX for {gpu}, so each kernel is compiled at its first use, which is slow."
    result = topic.failed(seen, summary, fix, framework["name"], warns=bool(usable) and is_compilable)
    return result.amended(gpu=device["uuid"])
