"""Eight real Gloo ranks. benchmarks/planted_ranks.py runs every planted case."""

import subprocess

import pytest
from sources.ranks.jobs import (
    FIRSTFAULT,
    HURRIED,
    PLANTED,
    Launch,
    ask,
    assert_healthy_for,
    next_round,
    right_verdict,
    verdict_of,
    watched,
)

EIGHT = ["--fork", "8", "--culprit", "5"]
SURVIVOR = """
import glob, gzip, os, signal, time, torch, torch.distributed as dist
other = os.fork()
dist.init_process_group("gloo", init_method="file://" + os.path.abspath("store"), rank=0 if other else 1, world_size=2)
alone = dist.new_group([0])
dist.barrier()
if not other:
    while sum(gzip.open(path).read().count(b'"joined": true') for path in glob.glob("shared/*/ranks.ffpart")) < 2:
        time.sleep(0.1)
    os.kill(os.getpid(), signal.SIGKILL)
os.wait()
print("alone", flush=True)
while not os.path.exists("fail"):
    if os.path.exists("work"):
        dist.barrier(alone)
    time.sleep(0.1)
raise ValueError("much later")  # LATER
"""


@pytest.mark.parametrize("case", ["exception", "sigkill", "segfault", "sizes", "uneven"])
def test_a_failure(case, torch_python, tmp_path):
    with Launch(
        tmp_path, watched(torch_python, PLANTED, case, *EIGHT, options=["--hang-after", "20", "--on-hang", "kill"])
    ) as job:
        assert job.wait() != 0
        assert verdict_of(job.report) == right_verdict(case, 5), job.output
        assert job.output.count("first fault:") == 1


@pytest.mark.extra
def test_a_timeout_that_comes_before_hang_after_still_names_the_stuck_worker(torch_python, tmp_path):
    with Launch(tmp_path, watched(torch_python, PLANTED, "loader", *EIGHT, "--timeout", "8")) as job:
        assert job.wait() == 1
        assert verdict_of(job.report) == right_verdict("loader", 5), job.output


def test_on_hang_kill_ends_every_process_and_keeps_the_verdict(torch_python, tmp_path):
    with Launch(
        tmp_path,
        watched(torch_python, PLANTED, "skip", *EIGHT, options=["--hang-after", "3", "--on-hang", "kill", "--verbose"]),
    ) as job:
        assert job.wait() == -15
        assert "have waited for 3 s" in job.output and "an incident begins" in job.output
        assert verdict_of(job.report) == verdict_of(ask("explain", job.shared)[1]) == right_verdict("skip", 5), (
            job.output
        )
        assert {each["state"] for each in job.report["processes"]} <= {"failed", "ended"}


def test_a_long_checkpoint_is_reported_and_withdrawn(torch_python, tmp_path):
    message = tmp_path / "termination-log"
    message.touch()
    command = watched(torch_python, PLANTED, "checkpoint", *EIGHT, options=["--hang-after", "2"], program=HURRIED)
    with Launch(tmp_path, command, FIRSTFAULT_TERMINATION_LOG=message) as job:
        job.until(lambda: "left running" in job.output.partition("planting")[2], "the report")
        assert verdict_of(job.report) == ("straggler", 5, "CHECKPOINT")
        assert [stack["ranks"] for stack in job.report["findings"][0]["stacks"]] == [[5], [0, 1, 2, 3, 4, 6, 7]]
        code, live = ask("status", job.shared)
        waiting = {each["rank"] for each in live["processes"] if each["state"] == "waiting"}
        assert (code, verdict_of(live)[:2], waiting) == (1, ("straggler", 5), {0, 1, 2, 3, 4, 6, 7})
        assert "straggler" in message.read_text()
        (tmp_path / "go-on").touch()
        assert job.wait() == 0
        assert "withdrawn" in job.output and "compiler imported: False" in job.output
        assert not job.report["findings"] and not message.read_text() and ask("explain", job.shared)[0] == 0


def test_ranks_that_idle_are_not_hung(torch_python, tmp_path):
    with Launch(
        tmp_path, watched(torch_python, PLANTED, "idle", "--fork", "2", options=["--hang-after", "4"], program=HURRIED)
    ) as job:
        job.until(lambda: job.output.count("idle now") == 2, "both ranks idle")
        assert_healthy_for(4, job.shared)
        shown = subprocess.run([*FIRSTFAULT, "status", job.shared], capture_output=True, text=True)
        assert shown.returncode == 0 and shown.stdout.count("after barrier") == 2 and "MiB" in shown.stdout, shown
        (tmp_path / "go-on").touch()
        assert job.wait() == 0
        assert "first fault" not in job.output.partition("idle now")[2]


def test_a_rank_that_is_always_in_a_receive_but_never_the_same_one_is_not_hung(torch_python, tmp_path):
    with Launch(
        tmp_path,
        watched(torch_python, PLANTED, "pipeline", "--fork", "2", options=["--hang-after", "4"], program=HURRIED),
    ) as job:
        assert job.wait() == 0
        assert "first fault" not in job.output.partition("passing")[2]


def test_a_job_that_works_on_without_a_dead_rank_has_got_over_it(torch_python, tmp_path):
    (tmp_path / "job.py").write_text(SURVIVOR)
    with Launch(tmp_path, watched(torch_python, tmp_path / "job.py", program=HURRIED), GLOO_SOCKET_IFNAME="lo") as job:
        job.until(lambda: "alone" in job.output and next_round(job.shared) == "failed", "the death")
        (tmp_path / "work").touch()
        job.until(lambda: next_round(job.shared) != "failed", "the job's recovery")
        (tmp_path / "fail").touch()
        assert job.wait() == 1
        assert verdict_of(job.report) == ("python-exception", 0, "LATER")
        assert [each["cause"] for each in job.report["attempts"]] == ["rank-died", "python-exception"]
