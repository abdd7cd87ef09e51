"""`firstfault.note`."""

import json
import math
import pathlib
import subprocess
import uuid
from dataclasses import replace

import numpy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recorder.harness import ROOT

from firstfault.core.report import Finding, Launch, Note, Value
from firstfault.integrations.note_values import LINE_LIMIT, encode
from firstfault.recording.decoder import parse_noted
from firstfault.sources.launches.note_remarks import remarks_on


def noted(launch):
    return {note["name"]: note["value"] for note in launch["notes"]}


def stored(value):
    (note,) = parse_noted(encode("name", value))
    return note.value


def test_the_report_has_the_notes_of_the_launch_and_not_of_the_error(bench):
    script = """
    import firstfault
    firstfault.note(epoch=2, dropped=True)
    for step in range(10):
        firstfault.note(step=step, sample_ids=[step * 2, step * 2 + 1], dropped=None)
        gather(bad if step == 4 else good, 2, 10)  # FAULT
    gpu.synchronize()
    """
    result = bench.run(script)
    result.assert_exact()
    assert noted(result.launches[0]) == {"epoch": 2, "step": 4, "sample_ids": [8, 9]}
    assert "noted: epoch=2, step=4, sample_ids=[8, 9]" in result.stderr
    assert bench.explain().launches == result.launches


def test_a_graphs_node_has_the_notes_of_its_replay(bench):
    script = """
    import firstfault
    stream = gpu.stream()
    firstfault.note(step="capture")
    with gpu.capture(stream) as graph:
        gather(good, 2, 10, stream=stream)  # FAULT
    for step in range(5):
        firstfault.note(step=step)
        gpu.array([1, 99 if step == 2 else 2], at=good, stream=stream)
        graph.launch(stream)
    gpu.synchronize()
    """
    result = bench.run(script)
    result.assert_exact()
    assert noted(result.launches[0]) == {"step": 2}


def test_each_thread_has_its_own_and_they_outlast_many_launches(bench):
    script = """
    import firstfault
    firstfault.enable("recording", marks="all")
    firstfault.note(request="before CUDA")
    from cuda.prelude import *
    for _ in range(2000):
        gather(good, 2, 10)
    gpu.synchronize()
    firstfault.note(**{f"big{n}": list(range(10**9, 10**9 + 500)) for n in range(2)})
    in_threads(lambda: firstfault.note(request="another's"))
    gather(bad, 2, 10)  # FAULT
    gpu.synchronize()
    """
    notes = noted(bench.python(script).launches[0])
    assert (notes["request"], notes["big0"], len(notes["big1"])) == ("before CUDA", "<no room>", 500)


def test_a_thread_without_notes_borrows_none(bench):
    script = """
    import firstfault
    firstfault.note(step=1)
    in_threads(lambda: gather(bad, 2, 10))  # FAULT
    gpu.synchronize()
    """
    assert bench.run(script).launches[0]["notes"] == []


class Hostile:
    def __repr__(self):
        raise SystemExit("repr was called")

    __str__ = __iter__ = __len__ = __repr__


class BrokenList(list):
    def __iter__(self):
        raise RuntimeError


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (True, True),
        (-math.inf, -math.inf),
        ("naïve\n\0", "naïve\n\0"),
        (b"shard-7", "shard-7"),
        (pathlib.PurePosixPath("/data/7.jpg"), "/data/7.jpg"),
        (uuid.UUID(int=7), "00000000-0000-0000-0000-000000000007"),
        (numpy.int16(7), 7),
        (numpy.arange(6).reshape(2, 3).T, (0, 3, 1, 4, 2, 5)),
        (numpy.zeros((3, 0)), ()),
        (numpy.broadcast_to(1, (10**6, 10**6)), (*[1] * 512, "<999,999,999,488 more>")),
        (range(10**15), (*range(512), "<999,999,999,999,488 more>")),
        ([1, "a", None, [2]], (1, "a", None, "<list, not read>")),
        ("a" * 200 + "b" * 200, "a" * 150 + "…" + "b" * 150),
        (iter([1]), "<list_iterator, not read>"),
        (1 << 20000, "<int, not read>"),
        (Hostile(), "<Hostile, not read>"),
        (BrokenList([1]), "<BrokenList, not read>"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values(value, expected):
    assert stored(value) == expected


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.text(), st.lists(st.integers() | st.floats() | st.text(), max_size=4), st.integers(0, 2000))
def test_any_list_fits_a_line_and_can_be_read(name, items, repeats):
    line = encode(name, items * repeats)
    assert len(line) <= LINE_LIMIT
    assert len(tuple(parse_noted(line))) == 1


@pytest.mark.parametrize("line", [b"", b"\xff", b"7", b'["a"]', b"[1,2]", b'["a",{}]', b'["a",[[]]]', b"[" * 9000])
def test_a_damaged_line_costs_only_itself(line):
    assert tuple(parse_noted(line + b'\n["step",3]\n')) == (Note("step", 3),)


def remarks(*launches, values=()):
    finding = Finding("index-out-of-range", "likely", "", launches=launches, values=values)
    return remarks_on(finding).remarks


def test_the_bad_sample_is_named_only_for_a_list_as_long_as_the_batch():
    launch = Launch("k", notes=(Note("ids", (70, 71, 72)), Note("shards", (1, 2)), Note("step", 3)))
    value = Value("index", 99, position=(1, 5), shape=(3, 8))
    assert remarks(launch, values=(value,)) == ("If ids is in the batch's order, the bad sample is ids[1] = 71.",)
    assert remarks(launch, values=(replace(value, position=(1,), shape=(24,)),)) == ()


def test_candidates_with_different_notes_are_not_passed_off_as_one():
    first, second = (Launch("k", notes=(Note("step", n), Note("ids", (n,)), Note("epoch", 1))) for n in (4, 5))
    assert remarks(first, second, values=(Value("index", 99, position=(0,), shape=(1,)),)) == (
        "The launches that can have faulted differ in step: 4, 5.",
        "The launches that can have faulted differ in ids (--json has each).",
    )


def test_when_not_recording_it_loads_no_driver_and_looks_at_no_value(bench):
    script = """
    import firstfault
    class Watched(list):
        def __iter__(self):
            print("read")
    firstfault.note(ids=Watched())
    assert "libcuda" not in open("/proc/self/maps").read()
    """
    result = bench.python(script)
    assert (result.code, result.stdout, result.stderr) == (0, "", "")


def test_with_pytorch_it_keeps_a_compiled_graph_whole_and_reads_only_plain_cpu_tensors(bench, torch_python):
    script = """
    import json, torch, firstfault
    from firstfault.integrations.note_values import encode

    graphs = []

    @torch.compile(fullgraph=True, backend=lambda graph, _: graphs.append(graph) or graph)
    def step(x, number):
        firstfault.note(step=number, x=x)
        return x.sin() + 1

    for number in range(3):
        step(torch.ones(2), number)
    tensors = torch.tensor(7), torch.ones(2, 1, requires_grad=True), torch.ones(2, device="meta")
    print(json.dumps([len(graphs), *(json.loads(encode("x", tensor))[1] for tensor in tensors)]))
    """
    environment = bench.environment(PYTHONPATH=ROOT / "src", FIRSTFAULT_WATCHER="none")
    done = subprocess.run([torch_python, bench.script(script)], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [1, 7, [1.0, 1.0], "<Tensor, not read>"]
