"""`doctor` on one machine."""

from collections.abc import Iterator

from firstfault.core.errors import FirstfaultError
from firstfault.core.report import Report, Version
from firstfault.host import system
from firstfault.preflight.doctor import checks
from firstfault.preflight.doctor.probe_process import find_python
from firstfault.preflight.doctor.results import report_of
from firstfault.preflight.doctor.survey import Survey, open_root, probe

PROBE_SECONDS = 4.0
"""With start-up and printing, this keeps the command under 5 s."""


def examine(*, root: str | None = None, python: str | None = None, timeout: float | None = None) -> Report:
    """Checks this machine or, with `root`, a copy of one. A copy is probed only if `python` is named too."""
    machine = open_root(root)
    if machine.live or python is not None:
        survey = probe(machine, find_python(python), timeout or PROBE_SECONDS)
    else:
        survey = Survey(machine)
    if python is not None and not survey.software.answer("started") and not survey.software.timed_out:
        raise FirstfaultError(f"--python {python} is not a working Python 3.8 or later: {survey.software.silence}")
    name = system.hostname(machine)
    results = [result.at(name) for result in checks.run(survey)]
    return report_of(results, _versions(survey), conclusive=_conclusive(survey))


def _conclusive(survey: Survey) -> bool:
    """Finding no fault means little when there was no GPU to look at, or when a probe was cut short."""
    if not survey.python:
        return bool(survey.gpus)
    tests = (survey.software.answer(f"kernel {device['ordinal']}") for device in survey.devices)
    ran = any("seconds" in test for test in tests)
    return ran and all(probe.answer("finished") for probe in (survey.software, survey.nvml))


def _versions(survey: Survey) -> Iterator[Version]:
    cuda, mpi = survey.driver_cuda, survey.mpi.answer("mpi")
    families = survey.libraries
    pairs = [
        ("kernel", system.kernel_release(survey.root)),
        ("driver", survey.module and survey.module.version),
        ("CUDA driver API", cuda and f"{cuda[0]}.{cuda[1]}"),
        *(("GPU", gpu.name) for gpu in survey.gpus),
        ("Python", survey.software.answer("python").get("version")),
        *((framework["name"], framework["version"]) for framework in survey.frameworks),
        *((name, copy["version"]) for name, family in families.items() for copy in family["copies"] if copy["loaded"]),
        ("MPI", mpi.get("mpi")),
        ("UCX", ucx[1] if (ucx := mpi.get("ucx")) else None),
    ]
    return (Version(name, version) for name, version in pairs if version)
