"""`--check nan` in a real PyTorch. On the CPU only the scan itself differs."""

import dataclasses
import json
import sys
from pathlib import Path

import pytest
import pytorch
from gpu.silent.judging import FOLDER, misses

from firstfault.runs import part_file
from firstfault.sources.checks.claims import finding_of
from firstfault.sources.checks.facts import KIND, VERSION, Checked

EACH = Path(__file__).with_name("each_in_a_fork.py")
PROGRAMS = [each for each in sorted(FOLDER.glob("nan/*.py")) if 'else "cpu"' in each.read_text()]
PROGRAMS.append(EACH.with_name("statistics_of_a_bad_batch.py"))


def findings_by_process(bench):
    folders = [str(each.parent) for each in bench.recording.rglob("checks.ffpart")]
    (job,) = part_file.load(folders, KIND, VERSION, Checked, [])
    return job, {each.pid: dataclasses.asdict(finding_of(each, job)) for each in job.caught}


def test_each_nan_is_traced_to_its_line_and_harmless_ones_pass(bench, torch_python):
    harmless = FOLDER / "healthy/harmless_nans.py"
    result = bench.run([torch_python, EACH, *PROGRAMS, harmless], FIRSTFAULT_CHECK="nan")
    ended = json.loads(result.stdout.splitlines()[-1])
    job, found = findings_by_process(bench)
    by_name = {each.stem: found.get(ended[str(each)][0]) for each in PROGRAMS}

    assert (ended[str(harmless)][1], job.limits) == (0, ()), result.stderr
    assert {each.stem: misses(each, by_name[each.stem]) for each in PROGRAMS} == {each.stem: [] for each in PROGRAMS}
    assert {ended[str(each)][1] for each in PROGRAMS} == {1}
    assert by_name["empty_mask_mean"]["step"] == 3
    assert by_name["exp_in_a_module"]["launches"][0]["module"] == "Contrast"
    assert by_name["distance_to_itself"]["launches"][0]["autograd_node"] == "SqrtBackward0"
    assert (result.report["outcome"], result.finding["cause"]) == ("failed", "nan-or-infinity")


def test_an_operator_is_seen_however_it_comes(bench, torch_python):
    program = EACH.with_name("situations.py")
    result = bench.run([torch_python, program], FIRSTFAULT_CHECK="nan")
    job, found = findings_by_process(bench)
    wanted, name = {}, None
    for number, line in enumerate(program.read_text().splitlines(), 1):
        name = line[4:].partition("(")[0] if line.startswith("def ") else name
        if name and "# FAULT" in line:
            wanted[name] = number, line.split()[-1]
    ended = json.loads(result.stdout)
    launches = {name: found[pid]["launches"][0] for name, (pid, _) in ended.items() if pid in found}

    assert {name: (each["site"]["line"], each["operator"]) for name, each in launches.items()} == wanted, result.stderr
    assert ([status for name, (_, status) in ended.items() if name not in wanted], job.limits) == ([0, 0, 7], ())


def test_under_pytest_a_finding_fails_its_own_test_and_no_other(bench, torch_python):
    packages = pytorch.INSTALLED / "lib/python{}.{}/site-packages".format(*sys.version_info)
    if not packages.exists():
        pytest.skip("PyTorch is installed for another Python")
    bench.source = bench.folder / "test_suite.py"
    bench.source.write_text(
        f"import sys; sys.path.append({str(packages)!r}); import torch\n"
        "def test_bad(): torch.tensor(-1.0).log().item()  # FAULT\n"
        "def test_good(): torch.tensor(1.0).log().item()\n"
    )
    options = ["-p", "firstfault", "--firstfault-check=nan", "--firstfault-dir", bench.recording, bench.source]
    result = bench.finish(bench.spawn([sys.executable, "-m", "pytest", *options], PYTEST_DISABLE_PLUGIN_AUTOLOAD=1))
    assert "1 failed, 1 passed" in result.stdout and "test_suite.py:2: aten::log made a NaN" in result.stdout
    result.assert_exact()
