"""`run --save state` on PyTorch without a GPU. tests/gpu/test_state.py has the faults."""

import os
import stat
import sys

from sources.state.rescuing import crash, importable, resume, saved

LAUNCHER = [sys.executable, "-m", "firstfault"]


def test_the_state_is_that_of_a_twin_run_and_resumes_whatever_the_loops_habits(torch_python, tmp_path):
    words = f"forward accumulate scaler habits {tmp_path}/run"
    report, printed = crash(LAUNCHER, torch_python, tmp_path / "run", words, **importable(tmp_path / "run"))
    assert [each[2:] for each in saved(report)] == [(6, "sound"), (9, "sound"), (9, "suspect"), (6, "sound")], printed
    assert "aliases were followed" in printed
    assert report["saved"][3]["arguments"] == "model, optimizer, scheduler, scaler=scaler"
    assert "models, optimizers, schedulers)" in printed
    for doubt in ("in Lookahead", "in moments", "not a parameter's own", "changes 2.weight outside", "only some"):
        assert doubt in " ".join(report["saved"][2]["notes"])
    resume(torch_python, tmp_path / "run", words)


def test_so_is_a_sharded_one_and_it_is_private(torch_python, tmp_path):
    words = "between fsdp bfloat16"
    report, printed = crash(LAUNCHER, torch_python, tmp_path / "run", words)
    assert saved(report) == [("state", "state", 6, "sound")], printed
    assert report["findings"][0]["summary"].startswith("KeyError")
    paths = [tmp_path / "run/state", *(tmp_path / "run/state").rglob("*")]
    assert not any(os.stat(path).st_mode & (stat.S_IRWXG | stat.S_IRWXO) for path in paths)
    resume(torch_python, tmp_path / "run", words)


def test_a_whole_replica_stands_in_for_one_that_failed_inside_the_optimizers_step(torch_python, tmp_path):
    report, printed = crash(LAUNCHER, torch_python, tmp_path / "run", "update ddp")
    assert saved(report) == [("state", "state", 7, "sound")], printed
