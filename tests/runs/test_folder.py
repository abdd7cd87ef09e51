"""No file that we didn't write is replaced or removed."""

import pytest

from firstfault.core.report import Report
from firstfault.render.html import render_html
from firstfault.render.json import render_json
from firstfault.runs import PAGE, REPORT
from firstfault.runs.folder import Folder, is_evidence
from firstfault.runs.signal_files import STATUS, Requests
from firstfault.watcher.announcer import Announcer

HEALTHY = Report(outcome="healthy")
THEIRS = ['{"accuracy": 0.93}', "", '{"schema": 1, "outcome": "failed", "tests": []}', "<!doctype html><p>loss"]


@pytest.mark.parametrize(("name", "render"), [(REPORT, render_json), (PAGE, render_html)])
def test_our_own_earlier_report_is_replaced_and_any_other_is_not(tmp_path, name, render):
    folder = Folder.create(str(tmp_path))
    (tmp_path / name).write_text(render(HEALTHY))
    assert folder.report_file(name) == tmp_path / name
    for text in THEIRS:
        (tmp_path / name).write_text(text)
        assert folder.report_file(name) == tmp_path / f"firstfault-{name}"


def test_a_link_is_the_users_wherever_it_leads(tmp_path):
    (tmp_path / REPORT).symlink_to("results/latest.json")
    assert Folder.create(str(tmp_path)).report_file().name == "firstfault-report.json"


def test_the_other_name_is_said_once_and_only_that_file_is_withdrawn(tmp_path):
    (tmp_path / REPORT).write_text(THEIRS[0])
    said = []
    announcer = Announcer(said.append, Folder.create(str(tmp_path)), {}, 0)
    assert announcer.write(HEALTHY) and announcer.write(HEALTHY)
    assert (tmp_path / "firstfault-report.json").read_text() == render_json(HEALTHY)
    assert len([line for line in said if "firstfault-report.json" in line]) == 1
    announcer.withdraw("the job has gone on")
    assert [path.read_text() for path in tmp_path.glob("*.json")] == [THEIRS[0]]


@pytest.mark.parametrize("theirs", [[], ["notes.txt", ".bookmarks", REPORT]])
def test_a_discarded_folder_keeps_what_others_put_in_it(tmp_path, monkeypatch, theirs):
    monkeypatch.chdir(tmp_path)
    folder = Folder.create(None)
    for name in ("stderr.log", "7.ffrec", *theirs):
        (folder.top / name).write_text("x")
    folder.write(folder.file("any-name-of-ours"), b"x")
    Requests(folder).is_asked(STATUS)
    folder.discard()
    assert sorted(path.name for path in tmp_path.rglob("*") if path.is_file()) == sorted(theirs)
    assert folder.top.exists() == bool(theirs)


def test_pruning_knows_our_hidden_files_from_others():
    assert all(map(is_evidence, [".ended", ".7.ffrec.node3.4121", ".stderr.log.4121", "..looked.node3.4121"]))
    assert not any(map(is_evidence, [".env", ".stderr.log.swp", "stderr.log.gz"]))
