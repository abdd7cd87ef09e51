"""The proxy, built with each sanitizer, records busy jobs without a complaint.

To do so by hand, with a program that is built with the same `-fsanitize=` flag:

    cmake -B build/asan -DFIRSTFAULT_SANITIZE=address,undefined -DCMAKE_INSTALL_PREFIX=build/asan
    cmake --build build/asan --target install
    FIRSTFAULT_LIBRARIES=build/asan/firstfault/lib firstfault run ./program
"""

import fcntl
import hashlib
import shutil
import subprocess

import pytest
from recorder.harness import ROOT, missing
from recorder.test_graphs import CAPTURED, REPLAYED
from recorder.test_stacks import TANGLED
from standin.build import COMPILER

pytestmark = pytest.mark.timeout(400)

MEMORY, THREADS = "address,undefined", "thread"


def build_recorder(builds, sanitizer):
    """A folder for FIRSTFAULT_LIBRARIES."""
    if not shutil.which("cmake"):
        missing("CMake")
    sources = [path.read_bytes() for path in sorted((ROOT / "recorder").rglob("*")) if path.is_file()]
    folder = builds / f"recorder-{sanitizer.partition(',')[0]}-{hashlib.sha256(b''.join(sources)).hexdigest()[:12]}"
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "installed").exists():
            options = [
                f"-DFIRSTFAULT_SANITIZE={sanitizer}",
                f"-DCMAKE_INSTALL_PREFIX={folder}",
                "-DCMAKE_C_FLAGS=-pipe",
            ]
            subprocess.run(["cmake", "-S", ROOT, "-B", folder / "build", *options], check=True)
            subprocess.run(["cmake", "--build", folder / "build", "--target", "install"], check=True)
            (folder / "installed").touch()
    return folder / "firstfault/lib"


@pytest.fixture
def sanitized(bench):
    """Gives the settings for a run."""

    def settings(sanitizer):
        trial = [COMPILER, f"-fsanitize={sanitizer}", "-x", "c", "-", "-o", bench.folder / "trial"]
        built = subprocess.run(trial, input=b"int main(void) {}", capture_output=True)
        if built.returncode or subprocess.run([bench.folder / "trial"], capture_output=True).returncode:
            missing(f"-fsanitize={sanitizer}")
        return {"FIRSTFAULT_LIBRARIES": build_recorder(bench.builds, sanitizer)}

    return settings


def assert_no_complaint(result):
    assert "Sanitizer" not in result.stderr and "runtime error" not in result.stderr, result.stderr


@pytest.mark.parametrize("marks", [pytest.param("all", marks=pytest.mark.extra), "auto"])
@pytest.mark.parametrize("sanitizer", [MEMORY, THREADS])
def test_busy_threads(bench, sanitized, sanitizer, marks):
    settings = sanitized(sanitizer)
    program = bench.compile("busy.c", bench.driver(), f"-fsanitize={sanitizer}")
    result = bench.run([program], marks=marks, **settings)
    assert_no_complaint(result)
    assert (result.code, result.stdout) == (0, "done\n"), result.stderr
    result.assert_exact() if marks == "all" else result.assert_not_misled()


def test_the_sanitizer_does_watch_the_proxy(bench, sanitized):
    """Without this, the other tests could pass on a proxy that was never loaded or never instrumented."""
    settings = sanitized(MEMORY)
    program = bench.compile("short_argument.c", bench.driver(), f"-fsanitize={MEMORY}")
    stderr = bench.run([program], **settings).stderr
    assert "AddressSanitizer" in stderr and "recorder/proxy/kernels.c" in stderr


def test_a_job_built_with_asan_runs_under_the_ordinary_recorder(bench, sanitized):
    sanitized(MEMORY)
    result = bench.run([bench.compile("linked.c", bench.driver(), f"-fsanitize={MEMORY}")])
    assert_no_complaint(result)
    result.assert_exact()


@pytest.mark.parametrize("script", [TANGLED, CAPTURED + REPLAYED], ids=["stacks", "graphs"])
def test_a_python_job(bench, sanitized, script):
    runtime = subprocess.getoutput(f"{COMPILER} -print-file-name=libasan.so")
    if "/" not in runtime:
        missing("a shared libasan")
    # With PYTHONMALLOC, the sanitizer knows the bounds and lifetime of every object that the proxy reads.
    command = ["env", f"LD_PRELOAD={runtime}", "ASAN_OPTIONS=detect_leaks=0", "PYTHONMALLOC=malloc", *bench.job(script)]
    result = bench.run(command, **sanitized(MEMORY))
    assert_no_complaint(result)
    result.assert_exact()
