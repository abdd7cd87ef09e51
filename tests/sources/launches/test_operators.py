"""Bad values, read through the real hooks in a real PyTorch, from the stand-in driver's memory."""

import math
import stat
from pathlib import Path

import pytest
import pytorch
from recorder.harness import Workbench

from firstfault.recording.reader import read_recording
from firstfault.sources.launches.fault import diagnose_fault

pytestmark = pytest.mark.timeout(300)


def run_cases(folder, config, **settings):
    bench = Workbench(folder, config.cache.mkdir("standin"))
    process = bench.start([pytorch.python(), Path(__file__).with_name("cases.py")], marks="off", **settings)
    process.wait(280)
    result = bench.finish(process)
    assert "Traceback (" not in result.stderr, result.stderr
    recordings = {each.pid: each for each in map(read_recording, map(str, bench.recording.glob("*/*.ffrec")))}
    return {name: recordings[pid] for name, pid in result.printed.items()}


def diagnosed(recordings):
    return {name: diagnose_fault(recording, recording.fault, ()) for name, recording in recordings.items()}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("values")


@pytest.fixture(scope="module")
def recordings(folder, pytestconfig):
    return run_cases(folder, pytestconfig)


@pytest.fixture(scope="module")
def findings(recordings):
    return diagnosed(recordings)


@pytest.mark.parametrize(
    ("case", "cause", "value", "position", "low", "high", "count", "advice"),
    [
        ("embedding", "index-out-of-range", 12, (1, 0), 0, 10, 2, "a row for each"),
        ("embedding_int32", "index-out-of-range", -1, (0, 1), 0, 10, 1, "looks like padding"),
        ("embedding_bag", "index-out-of-range", 10, (2,), 0, 10, 1, "check-data --limit COLUMN=10"),
        ("gather_strided", "index-out-of-range", 5, (0, 1), 0, 5, 1, "one too many"),
        ("scatter", "index-out-of-range", -1, (1, 0), 0, 5, 1, "looks like padding"),
        ("index", "index-out-of-range", -6, (2,), -5, 5, 1, "more negative"),
        ("index_put", "index-out-of-range", 5, (0,), -5, 5, 1, "one too many"),
        ("index_select", "index-out-of-range", 2, (1,), 0, 2, 1, "one too many"),
        ("take", "index-out-of-range", 10, (1,), -10, 10, 1, "one too many"),
        ("one_hot", "index-out-of-range", 3, (1,), 0, 3, 1, "renumber"),
        ("cross_entropy", "label-out-of-range", 5, (1,), 0, 5, 1, "may start at 1"),
        ("nll_loss", "label-out-of-range", -100, (1,), 0, 5, 1, "ignore_index=-100"),
        ("bce", "invalid-value", 1.5, (1,), 0, 1, 1, "sigmoid"),
        ("multinomial", "invalid-value", math.nan, (1, 1), 0, None, 1, "already NaN"),
        ("among_innocent_launches", "index-out-of-range", 10, (0, 10), 0, 10, 2, "look like positions"),
        ("refilled_later_on_its_own_stream", "index-out-of-range", 20, (1,), 0, 10, 1, "a row for each"),
        ("produced_too_late_on_another_stream", "index-out-of-range", -1, (1,), 0, 10, 1, ""),
        ("in_a_graph", "index-out-of-range", 20, (1,), 0, 10, 1, "a row for each"),
    ],
)
def test_the_bad_value(findings, case, cause, value, position, low, high, count, advice):
    finding = findings[case]
    assert (finding.cause, finding.confidence, len(finding.launches)) == (cause, "confirmed", 1), finding
    (found,) = finding.values
    assert found.value == pytest.approx(value, nan_ok=True)
    assert (found.position, found.low, found.high, found.count) == (position, low, high, count)
    assert advice in " ".join(finding.advice)


def test_rarer_operators_have_values_too(recordings):
    values = [reading.value for _, reading in sorted(recordings["rarer_operators"].notes.readings.items())]
    assert [value and (value.name, value.value, value.position, value.high) for value in values] == [
        ("input", -0.25, (1,), 1),
        ("rate", -2, (1,), None),
        ("target", 5, (1,), 5),
        ("target", 7, (1, 1), 5),  # 99 is padding
        ("mask.sum()", 5, (), 5),
        ("repeats.sum()", 5, (), 5),
        ("repeats", -1, (1,), None),
        ("index", 8, (0, 0, 1), 8),
        ("index", 2, (1,), 2),
        ("index", 10, (1, 1), 10),
        ("indices[1]", 4, (0,), 4),
    ]


def test_the_module_is_named(findings):
    assert findings["among_innocent_launches"].launches[0].module == "model.wpe"


@pytest.mark.parametrize("case", ["sleep_mode", "fabric_handles"])
def test_mapped_memory_is_read_though_the_job_asked_for_no_descriptor(findings, case):
    assert [each.value for each in findings[case].values] == [20]


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("in_range", "in range now"),
        ("another_bad_launch_may_have_been_first", "only if that kernel was the last to run"),
        ("overwritten_from_another_stream", "may have overwritten the kernel's input, which now holds 77"),
        ("mapped_memory_that_is_not_exported", "would not export"),
        ("managed_memory", "can't be opened from another process"),
        ("past_the_limit_on_reads", "past the limit on reads"),
    ],
)
def test_no_value_where_memory_proves_none(findings, case, reason):
    finding = findings[case]
    assert not finding.values
    assert finding.launches[0].operator == "aten::embedding"
    assert reason in " ".join(finding.notes)


@pytest.mark.parametrize("case", ["in_range", "another_bad_launch_may_have_been_first"])
def test_no_launch_is_confirmed_against_the_data(findings, case):
    assert findings[case].confidence == "likely"


def test_a_backward_kernel_has_its_node_and_forward_line(findings):
    launch = next(launch for launch in findings["backward"].launches if launch.kernel == "wild")
    assert launch.autograd_node == "GatherBackward0"
    assert launch.forward_site.source.endswith("# FORWARD")


def test_the_evidence_is_private(findings, folder):
    paths = list((folder / "recording").rglob("*"))
    assert paths
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths} == {0}


def test_a_gpu_with_no_room_for_the_reader(tmp_path, pytestconfig):
    found = diagnosed(run_cases(tmp_path, pytestconfig, CASES="embedding", STANDIN_FAIL="cuIpcOpenMemHandle=2"))
    assert not found["embedding"].values
    assert found["embedding"].launches[0].operator == "aten::embedding"
    assert "no room for a second context" in " ".join(found["embedding"].notes)
