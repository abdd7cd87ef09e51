"""Real torchrun, Slurm and Open MPI."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from recorder.harness import missing
from sources.ranks.jobs import (
    PLANTED,
    Launch,
    ask,
    assert_example_is_solved,
    right_verdict,
    torchrun,
    verdict_of,
    watched,
)

CLUSTER = Path(__file__).with_name("cluster.sh")
# A rank without PyTorch. One of them dies once all have started, and the others wait as they would for it.
PLAIN_RANK = """
import os, signal, time
open(f"up-{os.getpid()}-{os.uname().nodename}-{os.environ.get('SLURM_RESTART_COUNT')}", "w").close()
if os.uname().nodename == "n2":
    while sum(name.endswith(f"-{os.environ.get('SLURM_RESTART_COUNT')}") for name in os.listdir()) < 3:
        time.sleep(0.1)
    os.kill(os.getpid(), signal.SIGKILL)
time.sleep(600)
"""


def cluster(kind, *programs):
    for program in ("unshare", *programs):
        if not shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin"):
            missing(program)
    if subprocess.run(["unshare", "--net", "--pid", "--fork", "--mount-proc", "true"], capture_output=True).returncode:
        pytest.skip("a private network needs root")
    return [CLUSTER, kind]


def assert_one_report(output, victims):
    assert output.count("first fault:") == 1, output
    assert output.count("The report is in") == victims, output


@pytest.mark.extra
def test_torchrun_restarts_are_kept_apart(torch_python, tmp_path):
    with Launch(
        tmp_path,
        watched(
            *torchrun(torch_python, 2, "--max-restarts=1"),
            PLANTED,
            "exception",
            "--then",
            "sigkill",
            "--store",
            tmp_path / "store",
        ),
    ) as job:
        assert job.wait() == 1
        assert verdict_of(job.report) == right_verdict("sigkill", 1), job.output
        assert [each["cause"] for each in job.report["attempts"]] == ["python-exception", "rank-died"]
        assert [each["rank"] for each in job.report["processes"]] == [0, 1]


def test_a_hang_under_srun_is_reported_once_and_ended_on_every_node(torch_python, tmp_path):
    rank = watched(
        torch_python,
        PLANTED,
        "sleep",
        "--store",
        tmp_path / "store",
        options=["--hang-after", "12", "--on-hang", "kill"],
    )
    with Launch(tmp_path, [*cluster("slurm", "slurmctld", "slurmd", "munged"), "srun", "--nodes=3", *rank]) as job:
        assert job.wait() != 0
        assert verdict_of(job.report) == right_verdict("sleep", 1), job.output
        assert job.report["findings"][0]["host"] == "n2"
        assert_one_report(job.output, victims=2)


def test_a_requeued_slurm_job_that_loses_the_same_node_twice(tmp_path):
    step = shlex.join(["srun", "--kill-on-bad-exit", *watched(sys.executable, "-c", PLAIN_RANK)])
    (tmp_path / "batch.sh").write_text(
        f"#!/bin/sh\n{step}\n"
        '[ -n "$SLURM_RESTART_COUNT" ] && exec touch over\n'
        "touch started\nscontrol requeue $SLURM_JOB_ID\nsleep 600\n"
    )
    # Slurm would hold a requeued job back for two minutes. But a node refuses one that it ended in the same second.
    script = """sbatch --nodes=3 --open-mode=append --output=output.txt batch.sh
    until [ -e started ] && [ -n "$(squeue --noheader --states=pending)" ]; do sleep 0.5; done
    sleep 2
    until [ -e over ]; do scontrol update JobId=1 StartTime=now 2>/dev/null; sleep 0.5; done"""
    with Launch(tmp_path, [*cluster("slurm", "slurmctld", "slurmd", "munged"), "sh", "-c", script]) as job:
        assert job.wait() == 0
    _, report = ask("explain", job.shared)
    assert [each["cause"] for each in report["attempts"]] == ["rank-died"] * 2, job.output
    assert (report["findings"][0]["rank"], report["findings"][0]["host"]) == (1, "n2")
    assert "Node n2 had the first fault in 2 attempts" in report["warnings"][0]["summary"]


@pytest.mark.extra
def test_mpirun(torch_python, tmp_path):
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", "3"]
    mpirun += ["--mca", "oob_tcp_if_include", "lo", "--mca", "if_base_retain_loopback", "1"]
    rank = watched(torch_python, PLANTED, "index", "--store", tmp_path / "store")
    with Launch(tmp_path, [*cluster("loopback", "mpirun"), *mpirun, *rank]) as job:
        assert job.wait() != 0
        assert verdict_of(job.report) == right_verdict("index", 1), job.output
        assert job.output.count("first fault:") == 1
        assert verdict_of(ask("explain", job.shared)[1]) == right_verdict("index", 1)


@pytest.mark.extra
def test_the_example(torch_python, tmp_path):
    assert_example_is_solved(torch_python, tmp_path)
