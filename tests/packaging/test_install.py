"""Installs the package as users do, in a new environment outside the checkout. `make test-install` runs these."""

import json
import os
import subprocess
import sysconfig
from contextlib import closing
from pathlib import Path

import pytest

from recorder import harness

pytestmark = [
    pytest.mark.skipif(
        not os.environ.get("FIRSTFAULT_TEST_INSTALL"), reason="needs a package index: make test-install"
    ),
    pytest.mark.timeout(400),
]

ROOT = Path(__file__).parents[2]
LIBRARIES = {"lib/libutil.so.01", *(f"lib/libfirstfault_{each}.so" for each in ("proxy", "scalars", "operators"))}
UNOPTIMISED = "None"
"""A build type that takes a third of the time. All other tests run the optimised build."""
LOG = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 20.00 GiB.\n"
IMPORT_EVERYTHING = """
import importlib, pkgutil, firstfault
for module in pkgutil.walk_packages(firstfault.__path__, "firstfault."):
    try:
        module.name.endswith("__main__") or importlib.import_module(module.name)
    except ModuleNotFoundError as error:
        assert error.name.partition(".")[0] in ("IPython", "pyarrow", "pytest", "ray", "torch"), error
"""


class Environment:
    def __init__(self, folder, python):
        self.folder = folder
        self.bin = folder / "venv/bin"
        self.run(python, "-m", "venv", "venv")

    def run(self, *command, expect=0, **variables):
        inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        done = subprocess.run(command, cwd=self.folder, env=inherited | variables, capture_output=True, text=True)
        assert done.returncode == expect, done.stdout + done.stderr
        return done

    def pip(self, *arguments, **variables):
        self.run(self.bin / "python", "-m", "pip", "--disable-pip-version-check", *arguments, **variables)

    def firstfault(self, *arguments, expect=0):
        return self.run(self.bin / "firstfault", *arguments, expect=expect)

    def libraries(self):
        (package,) = self.folder.glob("venv/lib/python*/site-packages/firstfault")
        return {name for name in LIBRARIES if (package / name).is_file()}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("install"), harness.python("3.10"))


@pytest.fixture
def environment(shared):
    """The oldest supported Python. It keeps the dependencies from test to test, but not firstfault."""
    yield shared
    shared.pip("uninstall", "--yes", "firstfault")


def assert_explains(environment):
    (environment.folder / "job.log").write_text(LOG)
    report = json.loads(environment.firstfault("explain", "--json", "--html", "page.html", "job.log", expect=1).stdout)
    assert report["findings"][0]["cause"] == "gpu-out-of-memory"
    assert "Tried to allocate" in (environment.folder / "page.html").read_text(encoding="utf-8")
    assert list(environment.folder.glob("venv/lib/python*/site-packages/firstfault/render/report.schema.json"))


def assert_runs_a_job(environment):
    assert environment.firstfault("run", "sh", "-c", "echo working; exit 7", expect=7).stdout == "working\n"


def assert_names_a_fault(environment, bench):
    """The job's interpreter is another one, without firstfault."""
    job = bench.job(harness.GATHER, harness.python("3.12"))
    bench.finish(bench.spawn([environment.bin / "firstfault", "run", "--dir", bench.recording, *job])).assert_exact()


@pytest.fixture
def bench(tmp_path, pytestconfig):
    with closing(harness.Workbench(tmp_path, pytestconfig.cache.mkdir("standin"))) as workbench:
        yield workbench


def test_a_wheel_is_for_any_python_and_holds_the_recorder(environment, bench):
    environment.pip("wheel", "--no-deps", "--wheel-dir", "dist", ROOT, SKBUILD_CMAKE_BUILD_TYPE=UNOPTIMISED)
    (wheel,) = environment.folder.glob("dist/*.whl")
    assert wheel.name.endswith(f"-py3-none-{sysconfig.get_platform().replace('-', '_')}.whl")
    environment.pip("install", "--no-compile", wheel)
    assert environment.libraries() == LIBRARIES
    environment.run(environment.bin / "python", "-c", IMPORT_EVERYTHING)
    environment.pip("install", "--no-compile", "pytest")
    assert "--firstfault" in environment.run(environment.bin / "pytest", "--help").stdout
    assert_explains(environment)
    assert_names_a_fault(environment, bench)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")
@pytest.mark.extra
def test_an_install_from_git_on_the_newest_python(tmp_path, bench):
    environment = Environment(tmp_path, harness.python("3.14"))
    environment.pip("install", "--no-compile", f"git+{ROOT.as_uri()}", SKBUILD_CMAKE_BUILD_TYPE=UNOPTIMISED)
    assert environment.libraries() == LIBRARIES
    assert_explains(environment)
    assert_names_a_fault(environment, bench)


@pytest.mark.extra
def test_with_no_compiler_the_install_still_explains_logs(environment):
    environment.pip("install", "--no-compile", ROOT, PATH=str(environment.bin), CC="/no/such/compiler")
    assert environment.libraries() == set()
    assert_explains(environment)
    assert_runs_a_job(environment)
