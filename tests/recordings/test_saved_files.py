"""A recording of format 2, and what `--save` wrote, from a real GPU. Never make them again."""

import hashlib
from pathlib import Path

import firstfault
from firstfault.core.typed import from_json
from firstfault.sources.replay.manifest import read_manifest
from firstfault.sources.state.facts import Manifest, RankState

FOLDER = Path(__file__).with_name("saved-1")


def test_the_journal_of_lifetimes_still_gives_the_why():
    report = firstfault.explain(FOLDER / "stale_graph_input")
    finding = report.findings[0]
    assert (finding.launches[0].site.line, finding.mechanism, report.warnings) == (15, "use-after-free", ())
    assert [each.site.line for each in finding.origin[:2]] == [21, 22]


def test_saved_launches_open_with_their_memory():
    (folder,) = FOLDER.glob("*/*/*.ffreplay")
    manifest = read_manifest(folder)
    assert [each.role for each in manifest.launches] == ["candidate"] * 3 + ["origin"]
    on_disk = {int(path.stem, 16): hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.glob("*.bin")}
    assert {each.address: each.sha256 for each in manifest.pieces} == on_disk


def test_a_saved_state_opens():
    manifest = from_json(Manifest, (FOLDER / "state/state.json").read_bytes())
    rank = from_json(RankState, (FOLDER / "state/rank-0.json").read_bytes())
    assert (manifest.step, manifest.optimizers, manifest.doubts, rank.size) == (170, ("AdamW",), (), manifest.size)
