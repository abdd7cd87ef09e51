"""The switches' hook, and the example, on a real PyTorch with no GPU."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from recorder.harness import ROOT

from firstfault.isolate.settings import Invocation
from firstfault.isolate.switches import SWITCHES
from firstfault.isolate.trial import Runner

# PyTorch is slow to start, so after the first switch the program applies the others itself.
INSISTING = """
import json, os, sys, torch
from torch.backends import cuda, cudnn

def in_use():
    cudnn.enabled = cudnn.benchmark = cudnn.allow_tf32 = cuda.matmul.allow_tf32 = True
    torch.set_float32_matmul_precision("high")
    compiler = torch._TorchCompileInductorWrapper("reduce-overhead", None, None)
    with cudnn.flags(enabled=True, benchmark=True, allow_tf32=True):
        return {
            "cudnn": torch._C._get_cudnn_enabled(),
            "cudnn-autotune": torch._C._get_cudnn_benchmark(),
            "tf32": cudnn.allow_tf32 or cuda.matmul.allow_tf32,
            "cuda-graphs": compiler.config["triton.cudagraphs"],
        }

[finder] = [each for each in sys.meta_path if type(each).__name__ == "_TorchFinder"]
seen = [in_use()]
for name in list(seen[0])[1:]:
    os.environ["FIRSTFAULT_SWITCH"] = name
    finder.find_spec.__globals__["_switch"](torch)
    seen.append(in_use())
with open("seen.json", "w") as file:
    json.dump([[name for name in each if not each[name]] for each in seen], file)
"""
GRID = """
import itertools, json, runpy, sys
run, failing = runpy.run_path(sys.argv[1])["run"], []
for values in itertools.product([1, 2], ["cpu", "meta"], [0, 0.8], [0, 1], [1]):
    try:
        run(*values)
    except RuntimeError as error:
        failing.append([*values, "device" in str(error)])
print(json.dumps(failing))
"""


@pytest.fixture
def python(torch_python):
    return str(torch_python)


def without_cudnn(*command):
    return SWITCHES[0].applied_to(Invocation(command))


def test_switches_hold_against_a_program_that_insists(python, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trial = Runner(100).run(without_cudnn(python, "-c", INSISTING), (), tmp_path)
    assert (trial.failure, trial.reached_pytorch) == (None, True)
    names = ["cudnn", "cudnn-autotune", "tf32", "cuda-graphs"]
    assert json.loads(Path("seen.json").read_text()) == [names[:count] for count in (1, 2, 3, 4)]


def test_the_jobs_own_sitecustomize_still_runs(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("MINE = True")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    trial = Runner(100).run(without_cudnn(sys.executable, "-c", "from sitecustomize import MINE"), (), tmp_path)
    assert (trial.failure, trial.reached_pytorch) == (None, False)


@pytest.mark.extra
def test_the_example_needs_its_four_settings(python):
    command = [python, "-c", GRID, ROOT / "examples" / "lstm_dropout_device.py"]
    printed = subprocess.check_output(command, env={**os.environ, "CUDA_VISIBLE_DEVICES": ""})
    assert json.loads(printed) == [[2, "meta", 0.8, 1, 1, True]]
