"""`isolate` with real processes."""

import contextlib
import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from recorder.conftest import bench  # noqa: F401
from recorder.harness import FIRSTFAULT, eventually

# Leaves a child in a session of its own with no environment, and one that ignores SIGTERM.
STRAYS = """
    setsid env -i sleep 600 >/dev/null 2>&1 & echo $! >>pids
    (trap '' TERM; exec sleep 600) & echo $! >>pids
    echo $$ >>pids
"""


def survivors():
    found = []
    for pid in map(int, Path("pids").read_text().split()):
        with contextlib.suppress(psutil.NoSuchProcess):
            if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                found.append(pid)
    return found


@pytest.mark.extra
def test_gpu_fault_under_the_recorder(isolate, bench, monkeypatch):  # noqa: F811
    """The job lives on after its fault when it is a server, and must not be waited for."""
    job = bench.job("""
        layers, mode = sys.argv[1:]
        if mode not in ("script", "server"):
            raise KeyError(mode)
        gather(bad if int(layers) > 1 and "SAFE" not in os.environ else good, 2, 10)
        if code(gpu.synchronize):
            signal.pause() if mode == "server" else sys.exit(1)
    """)
    for name, value in bench.environment(SAFE="inherited").items():
        monkeypatch.setenv(name, value)
    options = "--json --parallel 2 --confidence 0.9 --vary layers=2,1 --vary env.SAFE=@unset,1"
    answer = isolate(f"{options} --vary mode=script,typo", *job, "{layers}", "{mode}").answer
    assert answer["condition"] == {"layers": ["2"], "env.SAFE": ["@unset"]}
    assert answer["inconclusive"] == [{"name": "mode", "value": "typo", "result": "other-failure"}]
    assert (answer["failure"]["cause"], answer["failure"]["site"]) == ("index-out-of-range", f"{bench.source}:6")
    assert Path(answer["failure"]["folder"], "report.json").is_file()
    assert len(list(Path(answer["journal"]).parent.glob("isolate-trial-*"))) == 2

    answer = isolate(f"{options} --budget 1", *job, "{layers}", "server").answer
    assert answer["failure"]["cause"] == "index-out-of-range"


def test_arguments_arrive_as_they_are(isolate):
    Path("json.py").write_text("raise SystemExit('this is for the job alone')")
    value = "a b;$(touch x)*\udcff"
    script = 'printf %s "$0" >seen; echo broken >&2; exit 3'
    answer = isolate(["--json", "--budget=1", f"--vary=a={value},b"], "sh", "-c", script, "{a}").answer
    assert Path("seen").read_bytes() == os.fsencode(value)
    assert answer["failure"]["summary"] == "Exit status 3: broken"


def test_no_process_outlives_its_trial(isolate):
    assert isolate("--json --budget 1 --switches", "sh", "-c", STRAYS + "exit 1").answer["failure"]
    assert not survivors()


def test_time_limit(isolate):
    answer = isolate("--json --budget 1 --switches --cause timeout --timeout 0.3", "sleep", "600").answer
    assert answer["failure"]["cause"] == "timeout"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_interruption_loses_nothing_and_leaves_nothing(isolate, number):
    script = f"echo $0 >>ran; [ $0 = 1 ] && exit 1; [ -e pids ] && exit 0; {STRAYS} touch stuck; wait"
    options, program = "--json --confidence 0.5 --vary a=1,0", ["sh", "-c", script, "{a}"]
    call = [*FIRSTFAULT, "isolate", *options.split(), "--", *program]
    with subprocess.Popen(call, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True) as process:
        try:
            eventually(Path("stuck").exists, "the second trial")
        finally:
            os.killpg(process.pid, number)
        stdout, stderr = process.communicate()
    if number == signal.SIGINT:
        assert (process.returncode, stderr, survivors()) == (130, b"", [])
        assert json.loads(stdout)["outcome"] == "incomplete"
    eventually(lambda: not survivors(), "the trial's processes to end")

    answer = isolate(options, *program).answer
    assert (answer["condition"], answer["resumed"]) == ({"a": ["1"]}, 1)
    ran = Path("ran").read_text().split()
    assert (ran.count("1"), len(ran)) == (1, answer["trials"] + 1)


def test_progress_on_a_terminal(isolate, program, monkeypatch):
    program(lambda a: None)
    reader, writer = pty.openpty()
    with open(reader, "rb", 0) as screen, open(writer, "w") as terminal, monkeypatch.context() as patch:
        patch.setenv("TERM", "xterm")
        patch.setattr(sys, "stderr", terminal)
        assert isolate("--json --explore 1 --vary a=1,0", "true", "{a}").answer["trials"] == 2
        shown = b""
        while b"exploring: 2 passed" not in shown:
            shown += screen.read(4096)
        assert b"{" not in shown
