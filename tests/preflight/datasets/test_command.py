import io
import json
import subprocess
import sys
from importlib.resources import files

import jsonschema
import numpy as np
import pyarrow as pa
import pytest
from preflight.datasets.data_files import write, write_table

from firstfault.preflight.datasets.checking import check_data
from firstfault.preflight.datasets.progress import terminal_progress


@pytest.fixture
def run(tmp_path):
    write(tmp_path / "a.csv", f"ids,w\n1,0.5\n{2**64 - 1},0.5\n")
    command = [sys.executable, "-m", "firstfault", "check-data", "a.csv"]
    return lambda *options: subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)


def test_a_fault_as_json(run):
    result = run("--json", "--limit", "ids=10")
    report = json.loads(result.stdout)
    jsonschema.validate(report, json.loads(files("firstfault.render").joinpath("report.schema.json").read_text()))
    (value,) = report["findings"][0]["values"]
    assert (result.returncode, result.stderr) == (1, "")
    assert [value[key] for key in ("name", "value", "row", "high", "count")] == ["ids", 2**64 - 1, 1, 10, 1]


def test_ranges_as_text(run):
    result = run()
    assert result.returncode == 0
    assert ["ids", "integer", "2", "1", str(2**64 - 1)] in [line.split() for line in result.stdout.splitlines()]


def test_a_misspelt_column(run):
    result = run("--limit", "id=10")
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == "firstfault: --limit id: no such column (did you mean ids?); the columns are: ids, w\n"


@pytest.mark.usefixtures("tiny_buffers")
@pytest.mark.parametrize("name", ["a.npy", "a.parquet", "a.arrow", "a.csv", "a.jsonl"])
def test_progress_climbs_to_the_files_size(tmp_path, name):
    path, calls = tmp_path / name, []
    np.save(path, np.arange(300)) if name == "a.npy" else write_table(path, pa.table({"ids": range(300)}))
    check_data(path, progress=lambda *call: calls.append(call))
    counts, totals = zip(*calls, strict=True)
    assert min(counts) >= 0
    assert (sum(counts), set(totals)) == (pytest.approx(path.stat().st_size, rel=0.1), {path.stat().st_size})


@pytest.mark.parametrize(("terminal", "delay", "shown"), [(True, 0, True), (True, 60, False), (False, 0, False)])
def test_the_bar_is_for_long_scans_on_a_terminal(tmp_path, monkeypatch, terminal, delay, shown):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setenv("TERM", "xterm")
    with terminal_progress(delay) as progress:
        check_data(write(tmp_path / "a.csv", "ids\n1\n"), progress=progress)
    assert ("checking" in screen.getvalue()) == shown


def test_small_text_files_wait_for_no_large_library(tmp_path):
    files = write(tmp_path / "a.csv", "ids,w\n1,0.5\n"), write(tmp_path / "a.jsonl", '{"ids": 1}\n')
    program = (
        "import sys; from firstfault.preflight.datasets.checking import check_data; "
        "print(check_data(sys.argv[1:]).outcome, *{'pyarrow', 'chardet'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, *files], text=True) == "healthy\n"
