"""From a job's fault to its replay, against the stand-in driver."""

import hashlib
import json
import shutil
import struct
import subprocess
import sys

import pytest
from recorder.harness import FIRSTFAULT, GATHER, Workbench

from firstfault.cli.app import dispatch
from firstfault.core.errors import FirstfaultError
from firstfault.explanation import explain
from firstfault.render.html import render_html
from firstfault.replay import running


def save(bench, job, **options):
    result = bench.run(job, FIRSTFAULT_SAVE="replay", **options)
    assert result.report["saved"], result.stderr
    return result


def replay(bench, *arguments, **settings):
    result = bench.finish(bench.spawn([*FIRSTFAULT, "replay", *map(str, arguments)], **settings))
    assert "Traceback" not in result.stderr
    result.report = json.loads(result.stdout) if result.stdout and "--json" in arguments else None
    return result


def results(result):
    return [(result.tag(each["site"]), each["result"]) for each in result.report["replays"]]


def digest_of(*words):
    return hashlib.sha256(hashlib.sha256(struct.pack("2q", *words)).hexdigest().encode()).hexdigest()


def test_a_fault_comes_back_and_is_exported(bench, tmp_path):
    job = save(bench, GATHER)
    assert "firstfault replay " in job.stderr and "firstfault replay " in render_html(explain(bench.recording))
    folder = next(bench.recording.glob("*/*.ffreplay"))
    assert not any(path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir()))

    again = replay(bench, "--json", bench.recording)
    assert (again.code, again.report["outcome"], results(again)) == (1, "failed", [("FAULT", "same-fault")])
    assert (again.finding["cause"], again.suspects) == (job.finding["cause"], ["FAULT"])
    assert any("own card" in note for note in again.finding["notes"])

    exported = replay(bench, "--export", tmp_path / "out", folder)
    assert "tensors: 16 bytes" in exported.stdout and "tensors: 16 bytes" in (tmp_path / "out/README.md").read_text()
    assert str(tmp_path) not in (tmp_path / "out/launches.json").read_text()
    assert "not an empty folder" in replay(bench, "--export", tmp_path / "out", folder).stderr
    shutil.rmtree(bench.recording)
    alone = subprocess.run(
        [sys.executable, "-I", "-S", tmp_path / "out/replay.py"],
        env=bench.environment(),
        capture_output=True,
        text=True,
    )
    assert alone.returncode == 1 and "CUDA_ERROR_ASSERT, as in the job" in alone.stdout


def edit(folder, change):
    manifest = json.loads((folder / "launches.json").read_text())
    change(manifest)
    (folder / "launches.json").write_text(json.dumps(manifest))


def test_replays_settle_which_candidate_faulted(bench):
    job = save(
        bench,
        """
        in_library = gpu.kernel("store_kernel", "store", library=True)
        namesake = gpu.kernel("store_kernel", "noop", sizes=(8,))
        out = gpu.array([0, 0])
        gpu.synchronize()
        fill(out, 2, 7)  # FILL
        namesake(WILD)  # NAMESAKE
        in_library(WILD, how="ex")  # FAULT
        store(out + 8, how="extra")  # LATER
        gpu.synchronize()
        """,
        marks="off",
    )
    assert job.finding["confidence"] != "confirmed"
    again = replay(bench, "--json", "--gpu", 0, "--gpu", 1, bench.recording, STANDIN_DEVICES=2)
    each = {"FILL": "clean", "NAMESAKE": "clean", "FAULT": "same-fault", "LATER": "clean"}
    assert sorted(results(again)) == sorted([*each.items()] * 2)
    assert (again.finding["confidence"], again.suspects) == ("confirmed", ["FAULT"])
    assert "on all 2 cards" in again.finding["notes"][0] and "changed its own inputs" in again.finding["notes"][1]
    later = next(each for each in again.report["replays"] if again.tag(each["site"]) == "LATER")
    assert later["digest"] == digest_of(7, 1)


def test_memory_freed_between_two_candidates_is_there_for_the_first_alone(bench):
    save(
        bench,
        """
        out = gpu.array([0, 0])
        freed = gpu.alloc(8 << 20) + (4 << 20)
        gpu.synchronize()
        store(freed)  # BEFORE
        gpu.free(freed - (4 << 20))
        store(freed)  # FAULT
        store(out)  # LATER
        store(out + 8)  # LAST
        gpu.synchronize()
        """,
        marks="off",
    )
    again = replay(bench, "--json", bench.recording)
    assert dict(results(again)) == {"BEFORE": "clean", "FAULT": "same-fault", "LATER": "clean", "LAST": "clean"}
    digests = {again.tag(each["site"]): each["digest"] for each in again.report["replays"]}
    assert (digests["LATER"], digests["LAST"]) == (digest_of(1, 0), digest_of(0, 1))
    assert again.suspects == ["FAULT"] and "not saved" not in " ".join(again.finding["notes"])


def test_a_launch_whose_inputs_an_earlier_candidate_never_wrote_is_not_confirmed(bench):
    save(
        bench,
        """
        indices = gpu.array([99, 99])
        gpu.synchronize()
        gather(bad, 2, 10)  # FAULT
        fill(indices, 2, 7)
        gather(indices, 2, 10)  # INNOCENT
        gpu.synchronize()
        """,
        marks="off",
    )
    folder = next(bench.recording.glob("*/*.ffreplay"))

    def as_on_a_sound_card(manifest):
        min(manifest["launches"], key=lambda each: each["launch"]["number"]).update(arguments="00" * 24)

    edit(folder, as_on_a_sound_card)
    again = replay(bench, "--json", folder)
    assert (again.suspects, again.finding["confidence"]) == (["INNOCENT"], "likely")
    assert "never finished" in again.finding["notes"][0]


def test_a_graphs_node_is_saved_with_the_memory_behind_its_table(bench):
    save(
        bench,
        """
        leaf, unrelated = gpu.array([5, 6, 7]), gpu.array([8] * 9)
        table = gpu.array([gpu.array([0, leaf])])
        stream, gather = gpu.stream(), gpu.kernel(GATHER, "gather", library=True)
        with gpu.capture(stream) as graph:
            gather(good, 2, 10, stream=stream)
            gather(table, 1, 10, stream=stream)  # FAULT
        gpu.synchronize()
        graph.launch(stream)
        gpu.synchronize()
        """,
    )
    contents = {path.read_bytes() for path in bench.recording.glob("*/*.ffreplay/*.bin")}
    assert struct.pack("3q", 5, 6, 7) in contents and sorted(map(len, contents)) == [8, 16, 24]
    assert results(replay(bench, "--json", bench.recording)) == [("FAULT", "same-fault")]


def test_a_memset_just_before_a_launch_is_done_again(bench, monkeypatch):
    """Each kernel faults on what its memset left, and the memory was changed since."""
    save(
        bench,
        """
        stream = gpu.stream()
        work = lambda: (driver.cuMemsetD32Async(good, 70_000, 2, stream), gather(good, 1, 10, stream=stream))
        with gpu.capture(stream) as graph:
            work()
        graph.launch(stream)
        work()
        gpu.synchronize()
        """,
        marks="off",
    )
    folder = next(bench.recording.glob("*/*.ffreplay"))
    next(folder.glob("*.bin")).write_bytes(bytes(16))
    edit(folder, lambda all: all["pieces"][0].update(sha256=hashlib.sha256(bytes(16)).hexdigest()))
    monkeypatch.setenv("LD_LIBRARY_PATH", bench.environment()["LD_LIBRARY_PATH"])
    assert [each.error for each in running.run_launches(folder, [0, 1], running.Settings(None, 30, False))] == [710] * 2


def test_the_limit_leaves_memory_out_and_a_clean_replay_clears_nothing(bench):
    job = save(
        bench,
        """
        indices = gpu.alloc(3 << 20)
        driver.cuMemsetD8(indices, 0, 3 << 20)
        gpu.array([99], at=indices + (3 << 20) - 8)
        gpu.synchronize()
        gather(indices, 3 << 17, 10)
        gpu.synchronize()
        """,
        FIRSTFAULT_REPLAY_MB=1,
    )
    (saved,) = job.report["saved"]
    assert (saved["size"], saved["soundness"]) == (1 << 20, "suspect") and "past the limit" in saved["notes"][0]
    again = replay(bench, bench.recording)
    said = " ".join(again.stdout.split())
    assert again.code == 0 and "That shows nothing" in said and "was not saved" in said


@pytest.fixture(scope="module")
def saved_gather(tmp_path_factory, pytestconfig):
    bench = Workbench(tmp_path_factory.mktemp("saved"), pytestconfig.cache.mkdir("standin"))
    save(bench, GATHER)
    bench.close()
    return next(bench.recording.glob("*/*.ffreplay"))


def with_code(folder, text):
    digest = hashlib.sha256(text).hexdigest()
    (folder / f"{digest}.image").write_bytes(text)
    edit(folder, lambda manifest: manifest["launches"][0].update(image=digest, symbol="k", arguments="00" * 24))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: next(folder.glob("*.bin")).write_bytes(b"x" * 16), ".bin is damaged"),
        (lambda folder: next(folder.glob("*.image")).unlink(), ".image can't be read"),
        (lambda folder: (folder / "launches.json").write_text('{"version": 1}'), "launches.json is damaged"),
        (lambda folder: edit(folder, lambda all: all["launches"][0].update(arguments="00")), "cut short"),
        (lambda folder: with_code(folder, b"\x7fELF"), "another architecture"),
        (lambda folder: edit(folder, lambda all: all.update(version=2)), "a later release"),
        (lambda folder: edit(folder, lambda all: all.update(mappings=[[1 << 62, 1 << 63]])), "can't be reserved"),
        (lambda folder: edit(folder, lambda all: all["launches"][0].update(obstacle="no peers")), "no peers"),
    ],
)
def test_what_cannot_be_replayed_is_refused(bench, saved_gather, monkeypatch, capsys, spoil, message):
    folder = shutil.copytree(saved_gather, bench.folder / "copy")
    spoil(folder)
    monkeypatch.setenv("LD_LIBRARY_PATH", bench.environment()["LD_LIBRARY_PATH"])
    assert dispatch(["replay", str(folder)]) == 2
    printed = capsys.readouterr()
    assert not printed.out and message in printed.err


def test_a_card_that_others_depend_on_is_spared(bench, saved_gather, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", bench.environment()["LD_LIBRARY_PATH"])
    monkeypatch.setenv("STANDIN_MPS", "1")
    with pytest.raises(FirstfaultError, match="MPS"):
        next(running.run_launches(saved_gather, [0], running.Settings(None, 30, False)))
    (stuck := bench.folder / "stuck.py").write_text("import signal; signal.pause()")
    monkeypatch.setattr(running, "RUNNER", stuck)
    monkeypatch.setattr(running, "_SET_UP_SECONDS", 0.01)
    with pytest.raises(FirstfaultError, match="driver has not answered"):
        next(running.run_launches(saved_gather, [0, 0], running.Settings(None, 0, False)))


def test_a_launch_that_never_ends_is_stopped(bench, saved_gather):
    folder = shutil.copytree(saved_gather, bench.folder / "copy")
    with_code(folder, b"k\tspin\t8,8,8")
    stopped = replay(bench, "--json", "--timeout", 1, folder)
    assert stopped.code == 0 and [each["result"] for each in stopped.report["replays"]] == ["timed-out"]


def test_a_pointer_to_another_gpu_faults_again(bench):
    save(bench, "far = Gpu(1).alloc(8 << 20); gpu.use(); store(far + (4 << 20)); gpu.synchronize()")
    assert replay(bench, bench.recording).code == 1


def test_a_collective_is_not_replayed(bench):
    save(bench, 'gpu.kernel("ncclDevKernel_AllReduce", "store")(WILD); gpu.synchronize()')
    refused = replay(bench, bench.recording)
    assert refused.code == 2 and "needs its peers" in refused.stderr
    assert dispatch(["replay", "--export", str(bench.folder / "out"), str(bench.recording)]) == 2


def test_nothing_is_saved_unasked(bench):
    assert not bench.run(GATHER).report["saved"] and not list(bench.recording.glob("*/*replay*"))
    assert "--save replay" in replay(bench, bench.recording).stderr
