"""A truncated or corrupt recording gives what can be read and a warning, never a traceback or a wrong verdict."""

import json
import random
import shutil

import pytest
from recorder.harness import Workbench

import firstfault
from firstfault.recording import SUFFIX, layout, snapshot
from firstfault.render.html import render_html
from firstfault.render.json import render_json
from firstfault.render.terminal import render_text

JOB = """
    main, side, freed = gpu.stream(), gpu.stream(), gpu.alloc(64)
    gpu.free(freed), code(gpu.alloc, 1 << 40)
    with gpu.capture(main) as graph:
        store(good, stream=main)
        store(freed, stream=main)  # FAULT
        store(good, stream=main)
    graph.instantiate()
    for _ in range(30):
        gather(good, 2, 10, stream=side)
    gpu.wait(main, on=side), graph.launch(main), add(stream=main)
    gpu.synchronize()
"""


class Specimen:
    """A copy of a run's folder, whose recording a test replaces."""

    def __init__(self, original, folder):
        self.folder = shutil.copytree(original, folder / "copy", ignore=shutil.ignore_patterns("report.json"))
        (self.path,) = self.folder.rglob(f"*{SUFFIX}")
        self.data = self.path.read_bytes()
        (self.culprit,) = firstfault.explain(self.folder).findings[0].launches

    def explain(self, data):
        self.path.write_bytes(data)
        report = firstfault.explain(self.folder)
        assert json.loads(render_json(report))["outcome"] == "failed"
        assert render_text(report, color=False, width=100)
        return report

    def assert_warned_and_not_misled(self, data):
        report = self.explain(data)
        assert any("damaged" in warning.summary for warning in report.warnings)
        first = report.findings[0]
        assert first.confidence != "confirmed" or all(each.site == self.culprit.site for each in first.launches)
        return first

    def parts(self):
        return snapshot.decode(self.data, "specimen")


@pytest.fixture(scope="module")
def original(tmp_path_factory, pytestconfig):
    bench = Workbench(tmp_path_factory.mktemp("damage"), pytestconfig.cache.mkdir("standin"))
    bench.run(JOB).assert_exact()
    bench.close()
    return bench.recording


@pytest.fixture
def specimen(original, tmp_path):
    return Specimen(original, tmp_path)


def scrambled(data, rng):
    """With one word changed, often to a value at the edge of its range."""
    size = rng.choice([1, 2, 4, 8])
    at = rng.randrange(max(len(data) // size, 1)) * size
    word = rng.choice([bytes(size), b"\xff" * size, rng.randbytes(size), rng.randrange(64).to_bytes(size, "little")])
    return (data[:at] + word + data[at + size :])[: len(data)]


def test_a_file_cut_anywhere(specimen):
    size = len(specimen.data)
    for cut in {0, 5, 12, 20, size - 1, *random.Random(1).sample(range(size), 40)}:
        specimen.assert_warned_and_not_misled(specimen.data[:cut])


def test_a_file_that_lost_only_its_end_still_names_the_line(specimen):
    first = specimen.assert_warned_and_not_misled(specimen.data[:-40])
    assert [launch.site for launch in first.launches] == [specimen.culprit.site]


def test_a_bit_flipped_anywhere(specimen):
    rng = random.Random(2)
    for at in rng.sample(range(12, len(specimen.data)), 40):
        data = bytearray(specimen.data)
        data[at] ^= 1 << rng.randrange(8)
        specimen.assert_warned_and_not_misled(data)


def test_a_flipped_version_is_not_taken_for_a_newer_format(specimen):
    report = specimen.explain(specimen.data[:9] + b"\1" + specimen.data[10:])
    assert report.findings[0].launches == (specimen.culprit,)


def test_a_whole_chunk_that_is_missing(specimen):
    start, *chunks = specimen.data.split(b"\xfachk")
    for lost in range(len(chunks)):
        specimen.assert_warned_and_not_misled(b"\xfachk".join([start, *chunks[:lost], *chunks[lost + 1 :]]))


def test_blocks_that_a_file_system_lost(specimen):
    for at in range(0, len(specimen.data), 512):
        specimen.assert_warned_and_not_misled(specimen.data[:at] + bytes(512) + specimen.data[at + 512 :])


@pytest.mark.parametrize("part", ["header", "slots", "streams", "allocations", "records", "names", "details"])
def test_shared_memory_that_the_job_scribbled_on(specimen, part):
    """The checksums are then right, and every reader meets the bad bytes."""
    rng = random.Random(part)
    for _ in range(25):
        parts = specimen.parts()
        is_arena = part in ("names", "details")
        ((start, data),) = getattr(parts, part) if is_arena else [(0, getattr(parts, part))]
        used = len(data.rstrip(b"\0")) if part != "header" else layout.RECOVERED_AT + layout.ERROR.size
        for _ in range(1 + used // 200):
            data = scrambled(data[:used], rng) + data[used:]
        setattr(parts, part, [(start, data)] if is_arena else data)
        specimen.explain(snapshot.encode(parts))


@pytest.mark.parametrize("junk", [None, -1, "text", [[]], {"1": 2}, [{"sequence": 1}], 1e999], ids=repr)
def test_notes_of_the_wrong_shape(specimen, junk):
    parts = specimen.parts()
    parts.notes = dict.fromkeys([*parts.notes, "readings", "modules", "compiled", "host_memory"], junk)
    report = specimen.explain(snapshot.encode(parts))
    assert [launch.site.line for launch in report.findings[0].launches] == [specimen.culprit.site.line]
    assert "store_kernel" in render_html(report)


@pytest.mark.parametrize("text", ["", "{", "[]", '{"firstfault_run": 1}', "[" * 100_000], ids=len)
def test_a_damaged_run_file(specimen, text):
    (specimen.path.parent / "run.json").write_text(text)
    report = specimen.explain(specimen.data)
    assert report.findings[0].launches == (specimen.culprit,)
    assert any("run.json" in warning.summary for warning in report.warnings)


def test_a_newer_format_is_refused_in_one_line(specimen, bench, monkeypatch):
    parts = specimen.parts()
    parts.header = (layout.VERSION + 1).to_bytes(4, "little") + parts.header[4:]
    monkeypatch.setattr(layout, "VERSION", layout.VERSION + 1)
    specimen.path.write_bytes(snapshot.encode(parts))
    result = bench.explain(specimen.folder)
    assert (result.code, len(result.stderr.splitlines())) == (2, 1)
    assert "upgrade" in result.stderr


def test_random_bytes_are_never_called_healthy(tmp_path):
    (path := tmp_path / f"1{SUFFIX}").write_bytes(random.Random(3).randbytes(5000))
    report = firstfault.explain(path)
    assert report.outcome == "unknown" and report.warnings
