"""`--on-report`."""

import json
import os
import sys

import psutil
import pytest
from recorder.harness import eventually
from sources.ranks.jobs import Launch, watched

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@pytest.fixture
def notify(tmp_path, monkeypatch):
    from firstfault.watcher.notifier import notify

    monkeypatch.chdir(tmp_path)
    return notify


def test_the_report_is_only_on_stdin(notify, tmp_path, capfd):
    report = b"$(touch injected) " * 100_000
    assert (
        notify('cat > given; env > settings; echo "$@" noise', report, {**os.environ, "FIRSTFAULT_ON_REPORT": "x"})
        is None
    )
    assert (tmp_path / "given").read_bytes() == report
    assert not {"injected", "FIRSTFAULT_ON_REPORT"} & {*os.listdir(), *(tmp_path / "settings").read_text().split("=")}
    assert capfd.readouterr() == ("", "")


def test_a_failure_is_told_with_the_commands_last_line(notify):
    assert notify("echo a; echo no route >&2; exit 7", b"x" * 10**6, os.environ) == "failed with status 7: no route"
    assert notify("kill -TERM 0", b"", os.environ) == "failed with status -15"


def test_a_command_that_hangs_is_ended_with_all_that_it_started(notify, tmp_path):
    assert notify("sleep 600 & echo $! > pid; wait", b"", os.environ, seconds=1) == "was ended after 1 s"
    pid = int((tmp_path / "pid").read_text())
    eventually(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie", "the child's end")


def test_it_runs_for_a_bare_exit_status_too(tmp_path):
    with Launch(tmp_path, watched("sh", "-c", "exit 3"), FIRSTFAULT_ON_REPORT="cat >> told") as job:
        assert job.wait() == 3
        assert json.loads((tmp_path / "told").read_text()) == job.report


def test_it_runs_once_for_all_watchers_and_leaves_the_status_alone(tmp_path):
    meet = "import os, time\nos.mkdir(os.environ['RANK'])\nwhile not {'0', '1'} <= {*os.listdir()}: time.sleep(0.05)\n"
    command = watched(sys.executable, "-c", meet + "1 / 0", options=["--on-report", "cat >> told; exit 9"])
    meeting = {"WORLD_SIZE": 2, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 1}
    with Launch(tmp_path, command, RANK=0, **meeting) as one, Launch(tmp_path, command, RANK=1, **meeting) as other:
        assert {one.wait(), other.wait()} == {1}
        assert json.loads((tmp_path / "told").read_text())["findings"][0]["cause"] == "python-exception"
        assert one.output.count("the --on-report command failed with status 9") == 1


OUTER, OTHER = "echo outer >> told", "echo other >> told"
DIVERGES = "for step in 1 2 3 4; do echo step $step loss nan; done"


@pytest.mark.parametrize(
    ("inner", "script", "told"),
    [
        ([], "kill -SEGV $$", ["outer"]),
        (["--on-report", OUTER], "kill -SEGV $$", ["outer"]),
        (["--on-report", OUTER], "exit 3", ["outer"]),
        (["--on-report", OUTER], DIVERGES, ["outer"]),
        (["--on-report", OTHER], "kill -SEGV $$", ["other", "outer"]),
    ],
)
def test_nested_runs_run_each_command_once(tmp_path, inner, script, told):
    command = [sys.executable, "-m", "firstfault", "run", *inner, "sh", "-c", script]
    with Launch(tmp_path, watched(*command, options=["--on-report", OUTER])) as job:
        job.wait()
        assert (tmp_path / "told").read_text().split() == told
