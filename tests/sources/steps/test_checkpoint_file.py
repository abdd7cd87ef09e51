import pytest

from firstfault.sources.steps.checkpoint_file import Finder
from firstfault.sources.steps.facts import Checkpoint


@pytest.fixture
def written(tmp_path):
    path = tmp_path / "tmp-7" / "model.tmp"
    path.parent.mkdir()
    path.write_bytes(b"weights")
    return Checkpoint(str(path), 7, 1.0, path.stat().st_ino, path.stat().st_size)


@pytest.mark.parametrize(
    ("old", "new", "now"),
    [("tmp-7/model.tmp", "tmp-7/model.pt", "tmp-7/model.pt"), ("tmp-7", "step-7", "step-7/model.tmp")],
)
def test_a_renamed_checkpoint_is_found(tmp_path, written, old, new, now):
    assert Finder().find(written) == written
    (tmp_path / old).rename(tmp_path / new)
    found = Finder().find(written)
    assert (found.path, found.is_gone) == (str(tmp_path / now), False)


def test_an_older_one_stands_in_for_one_that_is_gone(tmp_path, written):
    newest = Checkpoint(str(tmp_path / "step-9.pt"), 9, 2.0, 1, 1)
    assert Finder().find(newest, written) == written
    (tmp_path / "tmp-7/model.tmp").unlink()
    found = Finder().find(newest, written)
    assert (found.step, found.is_gone) == (9, True)


def test_a_deleted_one_is_not_taken_for_the_file_that_got_its_inode(tmp_path, written):
    (tmp_path / "tmp-7/model.tmp").rename(tmp_path / "tmp-7/metrics.json").write_text("{}")
    assert Finder().find(written).is_gone
