"""Examines the job's Python: its frameworks, the libraries that they load, and whether those work on the GPU.

The driver starts in one thread while the framework's libraries load in another; each takes about a second.
"""

from __future__ import annotations

import sys
import threading
from queue import SimpleQueue

from . import exercises, frameworks, libraries
from .cuda import Driver
from .facts import Framework
from .packages import installed_packages
from .protocol import hear, say, step


def _test_gpus(fit: SimpleQueue[tuple[Driver, int] | None]) -> None:
    """Starts the driver and runs the test kernel on each GPU. `fit` gets those fit for the library tests, then None."""
    with step("driver") as facts:
        driver = Driver()
        facts["library"] = libraries.mapped_as("libcuda.so") or "libcuda.so.1"
        facts["cuda"] = driver.number("cuDriverGetVersion")
    if "error" not in facts:
        with step("start") as facts:
            facts["devices"] = driver.devices()
    spared = hear() or []  # the PCI addresses of GPUs on which one more context could harm somebody's job
    for device in facts.get("devices", []):
        if device["address"] in spared:
            say(f"kernel {device['ordinal']}", spared=True)
            continue
        with step(f"kernel {device['ordinal']}") as test:
            driver.use(device["ordinal"])
            exercises.kernel(driver, device["capability"])
        if "error" not in test or "JIT" in test.get("code", ""):
            fit.put((driver, device["ordinal"]))
    fit.put(None)


def main() -> None:
    fit: SimpleQueue[tuple[Driver, int] | None] = SimpleQueue()
    gpus = threading.Thread(target=_test_gpus, args=(fit,), daemon=True)
    gpus.start()
    packages = installed_packages()
    with step("python") as facts:
        facts["version"] = ".".join(map(str, sys.version_info[:3]))
        facts["frameworks"] = frameworks.installed(packages)
    files = libraries.candidates(frameworks.bundled_folders())
    _load(next((each for each in facts.get("frameworks", []) if each["cuda"]), None), files)
    with step("libraries") as facts:
        facts["families"] = libraries.describe(files, packages)
    if first := fit.get():
        _exercise(*first)
        # cuDNN loads its parts on first use.
        say("libraries", families=libraries.describe(files, packages))
    gpus.join()


def _load(framework: Framework | None, files: dict[str, str]) -> None:
    if framework:
        with step("load") as facts:
            facts["framework"], facts["exact"] = framework["name"], framework["name"] == "PyTorch"
            if facts["exact"]:
                frameworks.load_torch_libraries()
            else:
                libraries.load_by_search(files, (framework["cuda"] or "").split(".")[0])


def _exercise(driver: Driver, ordinal: int) -> None:
    for family, exercise in (("cuBLAS", exercises.matrix_product), ("cuDNN", exercises.convolution)):
        if library := libraries.loaded(family):
            with step(family) as facts:
                facts["ordinal"] = ordinal
                driver.use(ordinal)
                exercise(driver, library)
