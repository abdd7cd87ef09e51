"""Child processes, and what is left when the job or the watcher is killed."""

import os
import shutil
import signal
import sys

import pytest
from recorder.harness import GATHER, eventually, missing

from firstfault.recording.reader import read_recording


def test_the_child_that_faults_is_named(bench):
    script = """
        if "RANK" not in os.environ:
            add(), gpu.synchronize()
            children = [subprocess.Popen([sys.executable, __file__], env=os.environ | {"RANK": rank}) for rank in "012"]
            assert [child.wait() for child in children] == [0, 1, 0]
            show(children[1].pid)
        else:
            gather(bad if os.environ["RANK"] == "1" else good, 2, 10)  # FAULT
            gpu.synchronize()
    """
    result = bench.run(script)
    result.assert_exact()
    assert (result.code, result.finding["rank"], result.finding["pid"]) == (0, 1, result.printed)


def test_a_forked_child_leaves_its_parents_recording_alone(bench):
    result = bench.run("""
        fail(0)
        fail(700)  # FAULT
        if not os.fork():
            errors = {code(fail, 0) for _ in range(100)} | {code(gpu.synchronize), code(gpu.alloc, 8), code(gpu.reset)}
            sys.exit(errors != {3})
        assert os.wait()[1] == 0
        fail(0)
        show(os.getpid())
        gpu.synchronize()
    """)
    result.assert_exact()
    assert (result.finding["pid"], result.launches[0]["total"]) == (result.printed, 5)


def test_a_child_forked_before_cuda_starts_is_recorded(bench):
    bench.source.write_text(
        "import ctypes, os\n"
        "ctypes.CDLL('libcuda.so.1')\n"
        "if os.fork():\n"
        "    os._exit(os.wait()[1] >> 8)\n"
        "from cuda.prelude import *\n"
        "fail(700)  # FAULT\n"
        "gpu.synchronize()\n"
    )
    bench.run([sys.executable, bench.source]).assert_exact()


def test_forking_while_other_threads_launch(bench):
    bench.run("""
        import warnings
        warnings.simplefilter("ignore")
        done = threading.Event()
        def launch():
            while not done.is_set():
                add()
        def fork():
            statuses = [os.waitpid(os.fork() or os._exit(code(add) + code(add.unload)), 0)[1] for _ in range(30)]
            done.set()
            assert set(statuses) == {6 << 8}
        in_threads(launch, launch, fork)
    """).assert_healthy()


def test_a_process_that_replaces_itself(bench):
    bench.run("""
        if len(sys.argv) == 1:
            add(), os.execv(sys.executable, [sys.executable, __file__, "again"])
        fail(700)  # FAULT
        gpu.synchronize()
    """).assert_exact()


def assert_noticed_as_unrecorded(bench, wrapper):
    job = bench.start([*wrapper, *bench.job("add(), gpu.synchronize(), wait_for_test()")])
    pid = job.stdout.readline().strip()
    eventually(lambda: any(f"Process {pid} " in run.read_text() for run in bench.recording.glob("*/run.json")), "a gap")
    result = bench.finish(job)
    assert result.code == 0 and f"Process {pid} " in result.stderr
    assert bench.explain().report["outcome"] == "unknown"


def test_a_process_that_cleared_its_environment_is_not_called_healthy(bench):
    kept = [f"{name}={bench.environment()[name]}" for name in ("LD_LIBRARY_PATH", "PYTHONPATH")]
    assert_noticed_as_unrecorded(bench, ["env", "-i", *kept])


def test_a_process_that_cannot_reach_the_watcher_is_not_called_healthy(bench):
    apart = ["unshare", "--map-root-user", "--net"]
    if not shutil.which("unshare") or bench.finish(bench.spawn([*apart, "true"])).code:
        missing("a private network")
    assert_noticed_as_unrecorded(bench, apart)


def test_a_job_that_is_killed_after_its_fault(bench):
    result = bench.run("fail(700)  # FAULT\ncode(gpu.synchronize), os.kill(os.getpid(), signal.SIGKILL)")
    result.assert_exact()
    assert result.code == -signal.SIGKILL


def test_a_job_that_is_killed_while_it_launches(bench):
    job = bench.start("""
        def launch():
            while True:
                gather(good, 2, 10)
        def report():
            while gpu.count("kernels_run") < 3000:
                pass
            show(os.getpid())
        in_threads(launch, launch, launch, report)
    """)
    os.kill(int(job.stdout.readline()), signal.SIGKILL)
    result = bench.finish(job)
    assert result.code == -signal.SIGKILL
    assert "Traceback" not in result.stderr
    for report in (result.report, bench.explain().report):
        assert report["outcome"] == "failed"
        assert report["findings"][0]["cause"] in ("preempted", "rank-died", "host-out-of-memory")


def test_the_recording_survives_the_watcher(bench):
    job = bench.start("fail(700)  # FAULT\ncode(gpu.synchronize), wait_for_test()")
    pid = int(job.stdout.readline())
    eventually(bench.report, "the report")
    job.kill(), os.kill(pid, signal.SIGKILL), job.wait()
    (bench.recording / "report.json").unlink()
    bench.explain().assert_exact()


def test_killing_everything_loses_only_the_last_seconds(bench):
    def launches_on_disk():
        return sum(read_recording(str(path)).header.launches for path in bench.recording.rglob("*.ffrec"))

    job = bench.start("add(), wait_for_test(), add(), spin(0), wait_for_test()")
    job.stdout.readline()
    eventually(lambda: launches_on_disk() == 3, "the first copy")
    print(file=job.stdin, flush=True)
    eventually(lambda: launches_on_disk() == 5, "the next copy")
    os.killpg(job.pid, signal.SIGKILL), job.wait()
    report = bench.explain().report
    assert report["outcome"] == "unknown"
    assert any("watcher was killed" in warning["summary"] for warning in report["warnings"])
    assert not any("damaged" in warning["summary"] for warning in report["warnings"])


def test_the_job_survives_the_watcher(bench):
    job = bench.start("""
        import time
        wait_for_test()
        print("still here", flush=True)
        fail(700)
        start = time.monotonic()
        outcome = code(gpu.synchronize), time.monotonic() - start < 4
        os.write(os.open("outcome", os.O_CREAT | os.O_WRONLY), repr(outcome).encode())
    """)
    job.stdout.readline()
    job.kill(), job.wait(), job.stdin.close()
    outcome = bench.folder / "outcome"
    assert eventually(lambda: outcome.exists() and outcome.read_text(), "the job") == "(700, True)"
    assert bench.explain().report["outcome"] != "healthy"


def test_a_recording_opens_elsewhere_without_the_sources(bench):
    live = bench.run(GATHER)
    moved = shutil.move(bench.recording, bench.folder / "moved")
    bench.source.unlink(), (moved / "report.json").unlink()
    explained = bench.explain(moved)
    assert explained.code == 1
    assert explained.launches == live.launches
    assert explained.launches[0]["site"]["source"].strip().startswith("gather(bad, 2, 10)")


def test_a_full_disk_costs_only_the_recording(bench):
    fill = 'mount -t tmpfs -o size=4k none "$0" && head -c 4096 /dev/zero > "$0/ballast" && exec "$@"'
    (disk := bench.folder / "disk").mkdir()
    under = ["unshare", "--map-root-user", "--mount", "sh", "-c", fill, disk]
    if not shutil.which("unshare") or bench.finish(bench.spawn([*under, "true"])).code:
        missing("a private mount")
    bench.recording = disk / "recording"
    result = bench.run("show(code(fail, 700) + code(gpu.synchronize)), sys.exit(7)", under=under)
    assert (result.code, result.printed) == (7, 700)
    assert "Traceback" not in result.stderr
    assert result.stderr.count("No space left") == 1


@pytest.mark.parametrize("limit", ["-f 2048", "-n 24"])
def test_a_job_with_tight_limits_runs(bench, limit):
    command = bench.job("add(), gpu.synchronize(), show('done')")
    result = bench.run(["sh", "-c", f'ulimit {limit} && exec "$@"', "sh", *command])
    assert (result.code, result.printed) == (0, "done")
    assert len(result.stderr.splitlines()) <= 1
