"""What the program does before any command has begun."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs `run` and /dev/full")
FIRSTFAULT = [sys.executable, "-m", "firstfault"]


def test_the_jobs_import_path_is_for_the_job_alone(tmp_path):
    (modules := tmp_path / "modules").mkdir()
    for name in ("typer", "psutil"):
        (modules / f"{name}.py").write_text("print('theirs')")
    done = subprocess.run(
        [*FIRSTFAULT, "run", sys.executable, "-c", "import typer"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": "modules"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (0, "theirs\n"), done.stderr


def test_a_version_that_cannot_be_written_is_one_line():
    with open("/dev/full", "w") as full:
        done = subprocess.run([*FIRSTFAULT, "--version"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "firstfault: cannot write the result: No space left on device\n")


def imported_by(folder, *arguments):
    command = [sys.executable, "-X", "importtime", "-m", "firstfault", *arguments]
    lines = subprocess.run(command, cwd=folder, capture_output=True, text=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_a_small_log_waits_for_no_other_evidence(tmp_path):
    (tmp_path / "job.log").write_text("RuntimeError: CUDA error: an illegal memory access was encountered\n")
    imported = imported_by(tmp_path, "explain", "job.log")
    assert {name for name in imported if name.endswith(".facts")} == {"firstfault.sources.logs.facts"}
    assert not imported & {"chardet", "hyperscan", "msgspec", "numpy", "tempfile", "xopen"}


def test_a_healthy_run_waits_for_nothing_heavy(tmp_path):
    imported = imported_by(tmp_path, "run", "true")
    heavy = {"msgspec", "numpy", "psutil", "rich", "firstfault.core.report", "firstfault.recording.facts"}
    assert "firstfault.watcher.watch" in imported and not imported & heavy
