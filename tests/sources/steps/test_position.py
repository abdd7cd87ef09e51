"""From updates and marks to the step that the GPU has finished."""

from dataclasses import replace

import pytest

from firstfault.core.progress import Progress
from firstfault.render.progress import describe_progress
from firstfault.sources.steps.claims import progress_of, step_of
from firstfault.sources.steps.facts import Checkpoint, Edge, Notes, Position, Training, Update
from firstfault.sources.steps.position import pace_of, position_of


def on_gpu(count, *, marked=True, elsewhere=0):
    """Update N begins at sequence 100 N, and ends 10 later."""

    def edge(at, others=0):
        return Edge(at, others, at, 1, at if marked else 0)

    return [Update(n, 7, n, n, n + 0.5, edge(100 * n), edge(100 * n + 10, elsewhere)) for n in range(1, count + 1)]


def on_host(*turns):
    return [Update(n, optimizer, step, n, n + 0.5) for n, (optimizer, step) in enumerate(turns, 1)]


def summary(position):
    return position.step, position.exact, position.torn


@pytest.mark.parametrize(
    ("finished", "expected"),
    [(50, (0, True, False)), (310, (3, True, False)), (399, (3, True, False)), (400, (3, True, True))],
)
def test_marks_place_the_gpu_behind_the_host(finished, expected):
    position = position_of(on_gpu(6), {1: finished})
    assert (summary(position), position.host_step) == (expected, 6)


@pytest.mark.parametrize(("finished", "torn"), [(310, False), (350, True)])
def test_an_earlier_mark_can_stand_in_for_the_one_at_an_updates_start(finished, torn):
    updates = [replace(each, first=replace(each.first, mark=each.first.mark - 50)) for each in on_gpu(6)]
    assert summary(position_of(updates, {1: finished})) == (3, True, torn)


def test_without_marks_the_step_is_a_lower_bound():
    assert summary(position_of(on_gpu(6, marked=False), {1: 350})) == (3, False, True)


def test_marks_say_nothing_of_an_update_on_another_stream():
    assert summary(position_of(on_gpu(3, elsewhere=10), {1: 1000})) == (0, False, True)


def test_an_update_that_raised_is_torn_until_it_is_repeated():
    first, second, again = on_host((7, 1), (7, 2), (7, 2))
    assert summary(position_of([first, replace(second, ended=0)], {})) == (1, True, True)
    assert summary(position_of([first, replace(second, ended=0), again], {})) == (2, True, False)


def test_an_optimizer_on_the_host_does_not_vouch_for_the_gpu():
    assert position_of([*on_gpu(2), Update(3, 8, 1, 3, 3.5)], {1: 110}).step == 1


def test_several_optimizers_make_one_step_and_a_sweep_starts_again():
    assert position_of(on_host((7, 1), (8, 1), (7, 2), (8, 2)), {}).step == 2
    assert position_of(on_host((7, 1), (7, 2), (8, 1), (7, 3), (7, 4), (8, 2)), {}).step == 4
    assert position_of(on_host((7, 99), (7, 100), (8, 1), (8, 2)), {}).step == 2


def test_the_pace_is_blind_to_a_pause_and_to_a_host_that_launches_in_bursts():
    times = [n // 10 * 20 + n % 10 * 0.01 + (900 if n > 150 else 0) for n in range(201)]
    assert pace_of([Update(n, 7, n, time + 1, time + 1) for n, time in enumerate(times, 1)]) == pytest.approx(2)


def rank(number, step, *, started=10.0, seen=500.0, ended=False, **notes):
    position = Position(step, finished=Update(1, 7, step, 400, 400))
    return Training(100 + number, "node", started, seen, position, Notes(number, **notes), 2.0, ended=ended)


def test_the_job_is_as_far_as_its_last_rank_and_any_rank_may_save():
    ranks = [rank(0, 25, checkpoint=Checkpoint("/run/20.pt", 20, 100.0)), rank(1, 24)]
    assert describe_progress(progress_of(ranks, stopped=True), failed=True) == (
        "24 optimizer steps finished, at 2.0 s each. Lost since the checkpoint of step 20: 4 steps (5 minutes). "
        "It was written to /run/20.pt"
    )
    assert [step_of(ranks, None, None, each) for each in (0, 1, None)] == [25, 24, 24]


def test_no_work_is_counted_from_a_checkpoint_that_is_gone():
    gone = rank(0, 25, checkpoint=Checkpoint("/run/20.pt", 20, 100.0, is_gone=True))
    progress = progress_of([gone], stopped=True)
    assert (progress.unsaved_steps, progress.unsaved_seconds) == (None, None)
    assert "Lost" not in describe_progress(progress, failed=True)
    assert progress_of([gone, rank(1, 25, checkpoint=Checkpoint("/a.pt", 10, 50.0))], stopped=True).unsaved_steps == 15


def test_a_restart_from_nothing_has_no_checkpoint():
    before = rank(0, 25, seen=200.0, ended=True, checkpoint=Checkpoint("/run/20.pt", 20, 100.0))
    progress = progress_of([before, rank(1, 1, seen=200.0, ended=True), rank(0, 3, started=300.0)], stopped=True)
    assert (progress.step, progress.checkpoint) == (3, None)


def test_no_step_is_claimed_where_some_went_uncounted():
    assert progress_of([rank(0, 3, uncounted=True)], stopped=True) is None
    assert describe_progress(Progress(3, exact=False), failed=True).startswith("At least 3 ")
