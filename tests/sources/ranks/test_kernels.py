"""Kernels that do not end, on the stand-in driver."""

import os
import signal
import time

from recorder.harness import eventually
from sources.ranks.jobs import HURRIED, assert_healthy_for, next_round

SPIN = """
    flag = gpu.array([0])
    add()
    spin(flag)  # FAULT
    add()
"""


def start(bench, script, *options, **settings):
    return bench.spawn([*HURRIED, "run", "--dir", bench.recording, *options, "--", *bench.job(script)], **settings)


def test_an_endless_kernel_is_named(bench):
    options = "--hang-after", "1", "--on-hang", "kill"
    result = bench.finish(start(bench, SPIN + "    gpu.synchronize()", *options))
    assert (result.code, result.finding["cause"], result.finding["confidence"]) == (-15, "kernel-hang", "likely")
    assert result.suspects[0] == "FAULT" and result.launches[0]["kernel"] == "spin_kernel"


def test_without_room_for_marks_it_is_named_too_but_may_be_only_slow(bench):
    job = start(bench, SPIN + "    gpu.synchronize()", "--hang-after", "0.5", "--on-hang", "kill", variant="12.2")
    assert any("left running" in line for line in job.stderr)
    found = bench.report()["findings"][0]
    assert (found["cause"], found["confidence"]) == ("kernel-hang", "possible")
    assert found["launches"][0]["kernel"] == "spin_kernel"


def test_time_spent_suspended_is_no_wait(bench):
    job = start(bench, SPIN + "    show(0); gpu.synchronize()", "--hang-after", "4", "--on-hang", "kill")
    job.stdout.readline()
    next_round(bench.recording)
    os.killpg(job.pid, signal.SIGSTOP)
    time.sleep(4.5)  # Longer than makes a hang, and than any round takes.
    resumed = time.time()
    os.killpg(job.pid, signal.SIGCONT)
    assert bench.finish(job).finding["cause"] == "kernel-hang"
    assert (bench.recording / "report.json").stat().st_mtime > resumed + 3


def test_a_process_that_idles_after_unmarked_launches_is_not_hung(bench):
    job = start(bench, "add(); add(); wait_for_test()", "--hang-after", "0.5", "--on-hang", "kill")
    job.stdout.readline()
    assert_healthy_for(1, bench.recording)
    bench.finish(job).assert_healthy()


def test_a_job_that_ends_well_when_it_is_killed_for_a_hang_has_still_failed(bench):
    script = SPIN + "    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))\n    signal.pause()"
    result = bench.finish(start(bench, script, "--hang-after", "1", "--on-hang", "kill"))
    assert (result.code, result.finding["cause"]) == (0, "kernel-hang")


def test_without_pytorch_a_rank_waits_in_nccls_kernel_for_one_that_does_not(bench):
    script = """
    if os.environ["RANK"] == "0":
        gpu.kernel("ncclDevKernel_AllReduce_Sum_f32_RING_LL", "spin")(gpu.array([0]))
        gpu.synchronize()
    signal.pause()  # LATE
    """
    seat = {"WORLD_SIZE": 2, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 29500}
    jobs = [start(bench, script, "--hang-after", "3", RANK=rank, **seat) for rank in (0, 1)]
    first = eventually(bench.report, "the report")["findings"][0]
    assert (first["cause"], first["rank"], first["site"]["source"]) == ("straggler", 1, "signal.pause()  # LATE")
    assert [job.poll() for job in jobs] == [None, None]
