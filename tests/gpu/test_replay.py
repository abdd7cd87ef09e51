"""What only a real driver can show of `firstfault replay`. benchmarks/fault_suite.py --replay scores all the faults."""

import hashlib
import json
import shutil
import sys
from pathlib import Path

import pytest
from gpu.suite.processes import execute, tool

from firstfault.replay.running import Settings, run_launches

pytestmark = pytest.mark.gpu
PROGRAMS = Path(__file__).parent / "replayed"


def save(folder, program, marks):
    command = [tool("firstfault"), "run", "--dir", "run", "--marks", marks, "--save", "replay"]
    ended = execute([*command, sys.executable, str(PROGRAMS / program)], 90, folder)
    saved = list(folder.glob("run/*/*.ffreplay"))
    assert len(saved) == 1, ended.stderr
    return saved[0], ended


def erase(folder, manifest, start, size):
    """Returns the addresses of the pieces that changed."""
    changed = set()
    for piece in manifest["pieces"]:
        low, high = max(start - piece["address"], 0), min(start + size - piece["address"], piece["size"])
        if low < high:
            path = folder / f"{piece['address']:016x}.bin"
            data = bytearray(path.read_bytes())
            assert any(data[low:high])
            data[low:high] = bytes(high - low)
            path.write_bytes(data)
            piece["sha256"] = hashlib.sha256(data).hexdigest()
            changed.add(piece["address"])
    (folder / "launches.json").write_text(json.dumps(manifest))
    return changed


def test_innocent_launches_give_the_jobs_own_bits(tmp_path):
    saved, ended = save(tmp_path, "innocent.py", "off")
    differing = []
    for name, (start, size) in json.loads(ended.stdout.splitlines()[0]).items():
        folder = shutil.copytree(saved, tmp_path / "erased" / name)
        manifest = json.loads((folder / "launches.json").read_text())
        originals = {piece["address"]: piece["sha256"] for piece in manifest["pieces"]}
        erased = erase(folder, manifest, start, size)
        wanted = {
            index: hashlib.sha256("".join(originals[at] for at in sorted(each["pieces"])).encode())
            for index, each in enumerate(manifest["launches"])
            if erased <= set(each["pieces"]) and any(low <= start < high for low, high in each["tensors"])
        }
        runs = list(run_launches(folder, list(wanted), Settings(None, 30, False)))
        print(name, [manifest["launches"][index]["launch"]["kernel"] for index in wanted], runs)
        assert not any(run.error or run.refused for run in runs)
        if not any(run.digest == wanted[run.launch].hexdigest() for run in runs):
            differing.append(name)
        shutil.rmtree(folder)
    assert not differing
    report = json.loads(execute([tool("firstfault"), "replay", "--json", "run"], 90, tmp_path).stdout)
    results = [each["result"] for each in report["replays"] if each["role"] == "candidate"]
    assert results.count("same-fault") == 1 and results.count("clean") >= 4, report["replays"]


def test_the_sanitizer_finds_the_overrun_and_an_export_stands_alone(tmp_path):
    save(tmp_path, "overrun.py", "auto")
    assert execute([tool("firstfault"), "replay", "--export", "out", "run"], 60, tmp_path).status == 0
    alone = execute([sys.executable, "-I", "-S", "out/replay.py"], 60, tmp_path)
    assert alone.status == 1 and "CUDA_ERROR_ILLEGAL_ADDRESS, as in the job" in alone.stdout, alone

    ended = execute([tool("firstfault"), "--verbose", "replay", "--json", "--sanitize", "run"], 90, tmp_path)
    print(ended.stderr[-5000:])
    access = json.loads(ended.stdout)["replays"][0]["access"]
    assert (PROGRAMS / "overrun.py").read_text().splitlines()[access["site"]["line"] - 1].endswith("# overrun")
    assert "a tensor of 512 bytes" in access["place"] and len(access["thread"]) == 3
