"""`run --save state` on a real GPU. Set FIRSTFAULT_TEST_UNDER to a command that each failing program runs under."""

import os
import sys

import pytest
from sources.state.rescuing import crash, resume, saved

pytestmark = pytest.mark.gpu
LAUNCHER = [*os.environ.get("FIRSTFAULT_TEST_UNDER", "").split(), "firstfault"]
EXPANDABLE = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}


@pytest.mark.parametrize(
    ("words", "environment"),
    [
        ("trainer", {}),
        ("forward fsdp", EXPANDABLE),
        ("backward ddp fused", {}),
        ("forward fsdp1", {}),
        ("between fsdp1 fused", {}),
        ("forward accumulate", {}),
        ("backward fused scaler", EXPANDABLE),
        ("between bfloat16 fused", {}),
        ("forward oom", EXPANDABLE),
        ("forward wild", {}),
    ],
    ids=lambda value: value.replace(" ", "-") if isinstance(value, str) else "",
)
def test_the_state_is_that_of_a_twin_run_and_resumes(words, environment, tmp_path):
    report, printed = crash(LAUNCHER, sys.executable, tmp_path / "run", words, **environment)
    assert saved(report) == [("state", "state", 6, "suspect" if "wild" in words else "sound")], printed[-3000:]
    resume(sys.executable, tmp_path / "run", words)


def test_a_fault_inside_the_optimizers_step_saves_nothing(tmp_path):
    report, _ = crash(LAUNCHER, sys.executable, tmp_path / "run", "update")
    assert saved(report) == []
    assert any("in the middle of step 7" in note for note in report["findings"][0]["notes"])


def test_weights_that_were_swapped_through_data_are_suspect(tmp_path):
    report, printed = crash(LAUNCHER, sys.executable, tmp_path / "run", "between swapped")
    assert saved(report) == [("state", "state", 6, "suspect")], printed[-3000:]
    assert any("embed.weight" in note and "outside the optimizer" in note for note in report["saved"][0]["notes"])


def test_a_healthy_replica_stands_in_for_a_torn_one(tmp_path):
    report, printed = crash(LAUNCHER, sys.executable, tmp_path / "run", "update ddp")
    assert saved(report) == [("state", "state", 7, "sound")], printed[-3000:]


def test_a_hang_that_is_ended_saves_first(tmp_path):
    options = "--hang-after", "8", "--on-hang", "kill"
    report, printed = crash(LAUNCHER, sys.executable, tmp_path / "run", "forward hang ddp", *options)
    assert saved(report) == [("state", "state", 6, "sound")], printed[-3000:]
    resume(sys.executable, tmp_path / "run", "ddp")


def test_a_process_copies_its_own_state_from_a_gpu_with_no_room_for_a_reader(tmp_path):
    report, printed = crash(LAUNCHER, sys.executable, tmp_path / "run", "forward oom full")
    assert saved(report) == [("state", "state", 6, "sound")], printed[-3000:]
    resume(sys.executable, tmp_path / "run", "")
