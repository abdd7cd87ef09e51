"""Which copy of each library wins, and whether it is the one that the framework needs.

Several copies are normal, and a newer one is often put first on purpose. Neither is reported as a problem.
"""

import os
import re
from collections.abc import Iterator

from firstfault.core.report import Confidence
from firstfault.core.wording import listed
from firstfault.preflight.doctor.checks.frameworks import numbers, title
from firstfault.preflight.doctor.probes.facts import Copy, Family, Framework
from firstfault.preflight.doctor.probes.libraries import FAMILIES
from firstfault.preflight.doctor.results import Fix, Result, Topic
from firstfault.preflight.doctor.survey import Survey

_LOAD = Topic("framework libraries load", "no missing file or symbol", "library-mismatch")
_UCX = Topic("UCX and MPI", cause="library-mismatch")
REINSTALL = Fix.of_python(
    "Take other CUDA installations off LD_LIBRARY_PATH and LD_PRELOAD. If that isn't it, install the framework "
    "afresh in a new environment, which brings the libraries that it was built with."
)


def _fix(intruder: Copy | None) -> Fix:
    """For a library that a variable put ahead of the framework's own."""
    if not intruder or intruder["via"] not in ("LD_LIBRARY_PATH", "LD_PRELOAD"):
        return REINSTALL
    place = os.path.dirname(intruder["path"]) if intruder["via"] == "LD_LIBRARY_PATH" else intruder["path"]
    return Fix.of_python(f"Take {place} off {intruder['via']}.")


def load(survey: Survey) -> Result:
    facts = survey.software.answer("load")
    error = facts.get("error") or survey.software.crashed_in("load")
    if error and not survey.gpus and "libcuda.so" in error:  # some builds link to the driver
        return _LOAD.skipped("no NVIDIA GPU")
    if error:
        error = re.sub(r"^OSError: (/\S*/)?", "", error)
        symbol = error.partition("undefined symbol")[2].lower()
        named = (copy for name, each in survey.libraries.items() if name.lower() in symbol for copy in each["copies"])
        intruder = next((copy for copy in named if copy["via"].startswith("LD_")), None)
        summary = f"{title(survey.cuda_frameworks[0])} can't load its libraries: {error}"
        confidence: Confidence = "confirmed" if symbol or "shared object" in error else "likely"
        return _LOAD.failed(error, summary, _fix(intruder), str(survey.python), confidence)
    if not facts:
        return _LOAD.skipped(survey.no_framework or survey.software.silence)
    if facts["exact"]:
        return _LOAD.passed(f"those of {facts['framework']} do")
    return _LOAD.skipped(f"{facts['framework']} loads them on demand; the copies below are the loader's first choice")


def _described(copy: Copy) -> str:
    via = "" if copy["via"] == "pip" else f" ({copy['via']})"
    return f"{copy['version'] or 'unknown version'} at {copy['path']}{via}"


def _strays(family: Family) -> list[Copy]:
    """The parts that come from another installation than the main file."""
    homes = [os.path.dirname(copy["path"]) for copy in family["copies"] if copy["loaded"]]
    return [part for part in family["parts"] if os.path.dirname(part["path"]) not in homes]


def copies(survey: Survey) -> Iterator[Result]:
    for name in FAMILIES:
        topic = Topic(f"{name} copies", "the framework's own copy, or a newer one", "library-mismatch")
        if not survey.libraries or survey.no_framework:
            yield topic.skipped(survey.no_framework or survey.software.silence)
        else:
            yield _judged(topic, name, survey.libraries[name], survey.cuda_frameworks[0])


def _judged(topic: Topic, name: str, family: Family, framework: Framework) -> Result:
    everything, strays = family["copies"], _strays(family)
    if not (loaded := [copy for copy in everything if copy["loaded"]]):
        return topic.skipped("none is loaded" + f"; found {listed(map(_described, everything))}" * bool(everything))
    winner = loaded[0]
    others = listed(_described(copy) for copy in everything if copy is not winner)
    beside = f", with {listed(part['path'] for part in strays)}" if strays else others and f" wins over {others}"
    seen, path, packages = _described(winner) + beside, winner["path"], winner["packages"]
    if own := _newer_own_version(name, winner, everything, framework):
        intruder = (*strays, winner)[0]
        summary = f"{title(framework)} comes with {name} {own}, but gets the older {winner['version']}."
        refused = name == "cuDNN" and framework["name"] == "PyTorch"  # it checks this one as it starts
        topic = topic.but(wanted=f"{name} {own} or later")
        return topic.failed(seen, summary, _fix(intruder), intruder["path"], "likely", warns=not refused)
    if strays:
        fix = _fix(strays[0])
        summary = f"The parts of {name} come from different installations, and need to be of one release."
    elif len(loaded) > 1:
        seen, fix = listed(copy["path"] for copy in loaded), REINSTALL
        summary = f"{len(loaded)} copies of {name} are loaded into the same process."
    elif len(packages) > 1:
        seen = f"{' and '.join(packages)} both own {path}"
        summary = f"Two packages installed {name} to the same file, and whichever came last overwrote the other."
        names = " ".join(package.split()[0] for package in packages)
        fix = Fix.of_python(f"Run pip uninstall {names}, and install only the one for the framework's CUDA version.")
    else:
        return topic.passed(seen)
    return topic.but(wanted="one installation").warning(seen, summary, fix, path, "possible")


def _newer_own_version(name: str, winner: Copy, everything: list[Copy], framework: Framework) -> str | None:
    version = numbers(winner["version"])
    wanted = [pin for package, pin in framework.get("pins", {}).items() if package.split("-")[1] == name.lower()]
    if winner["via"] != "pip":
        wanted += [copy["version"] for copy in everything if copy["via"] == "pip" and copy["version"]]
    # A copy for another major version has another file name, and is no rival.
    own = next((each for each in wanted if numbers(each)[:1] == version[:1]), None)
    return own if numbers(own)[:2] > version[:2] else None


def ucx_and_mpi(survey: Survey) -> Result:
    facts = survey.mpi.answer("mpi")
    if not facts or "error" in facts:
        return _UCX.skipped(facts.get("error", survey.mpi.silence))
    path, version = facts["ucx"] or (None, None)
    folder, needed = facts.get("built_with") or (None, None)
    seen = f"{facts.get('mpi', 'no MPI on PATH')}, " + (f"UCX {version} at {path}" if path else "no UCX")
    if not path or not needed:
        comparable = path and "mpi" in facts
        return _UCX.skipped(f"{seen}; can't tell which UCX it was built with" if comparable else seen)
    topic = _UCX.but(wanted=f"UCX {needed} or later")
    if numbers(version) >= numbers(needed):
        return topic.passed(seen)
    summary = f"{facts['mpi']} was built with UCX {needed}, but would load the older {version}."
    fix = Fix.of_variable("LD_LIBRARY_PATH", f"Put {folder}/lib first on LD_LIBRARY_PATH.")
    return topic.warning(seen, summary, fix, path, "likely")
