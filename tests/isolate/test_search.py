"""The search, against simulated programs."""

import itertools
import math

import pytest
from isolate.simulation import Program, any_of, clauses, four_of_twelve, is_exact, random_problem, search

from firstfault.isolate.confidence import Reliability
from firstfault.isolate.covering import covering_set


def solves(sizes, wanted, **options):
    return is_exact(search(sizes, Program(any_of(*wanted), **options))[0], wanted)


def test_any_four_of_twelve_settings_take_at_most_30_trials():
    for clause in four_of_twelve():
        program = Program(any_of(clause))
        assert is_exact(search([2] * 12, program)[0], [clause])
        assert program.trials <= 30, clause


@pytest.mark.parametrize("slots", [1, 4])
def test_random_conditions(slots):
    assert [seed for seed in range(40) if not solves(*random_problem(seed), slots=slots)] == []


@pytest.mark.parametrize("rate", [0.5, 0.9])
def test_flaky_failures_are_isolated_in_95_of_100_seeds(rate):
    assert sum(solves(*random_problem(seed), rate=rate, seed=seed) for seed in range(100)) >= 95


def test_a_nearly_reliable_failure_does_not_send_the_search_astray():
    sizes, wanted = random_problem(9)
    program = Program(any_of(*wanted), rate=0.9, seed=9)
    assert is_exact(search(sizes, program)[0], wanted)
    assert program.trials < 150


def test_the_rate_and_the_confidence_are_stated():
    _, judge = search([2] * 12, Program(any_of({0: {0}, 5: {0}}), rate=0.5, seed=1))
    assert 0.3 < judge.failure_rate() < 0.7
    assert 0.99 <= judge.confidence() < 1


def test_a_search_that_is_resumed_near_its_end_leaves_no_pass_in_doubt():
    sizes, wanted = random_problem(6)
    program = Program(any_of(*wanted), rate=0.6, seed=6, budget=83)
    search(sizes, program)
    program.budget = 5000
    search(sizes, program)
    assert program.trials > 83


def test_no_number_of_first_failures_makes_one_pass_enough():
    assert Reliability.of([(1, 0)] * 1000).passes_needed(0.01) == 2


def test_a_known_rate_gives_the_binomial_chance():
    assert Reliability(50_000, 50_000).miss(7) == pytest.approx(0.5**7, rel=0.01)
    assert Reliability(50_000, 50_000).passes_needed(0.01) == 7


@pytest.mark.parametrize("holds_at_first", [True, False])
def test_two_separate_conditions(holds_at_first):
    assert [seed for seed in range(20) if not solves(*random_problem(seed, 2, holds_at_first))] == []


def test_two_conditions_that_share_a_setting():
    assert solves([2] * 6, [{0: {0}, 1: {0}}, {0: {0}, 2: {0}}])


@pytest.mark.parametrize("wanted", [[{0: {0}}, {1: {3}}], [{0: {0, 1}}, {1: {0, 1, 2}}]])
def test_a_second_condition_that_turns_on_a_late_value(wanted):
    assert solves([3, 4, 2], wanted)


def test_more_conditions_than_are_listed():
    found, _ = search([2] * 7, Program(lambda point: sum(point) < 3))
    assert found.has_more
    assert all(len(clause) == 5 for clause in clauses(found))


def test_a_failure_that_no_setting_avoids():
    assert clauses(search([2, 3, 2], Program(lambda _: True))[0]) == [{}]


@pytest.mark.parametrize("last", [0, 1, 12_345, 999_998])
def test_threshold(last):
    program = Program(lambda point: point[0] <= last and point[1] == 0)
    found, _ = search([range(1_000_000, 0, -1), 2, 2], program)
    assert [effect.failing for effect in found.conditions[0].effects] == [range(last + 1), (0,), (0, 1)]
    assert program.trials < 2 * math.log2(1_000_000) + 5


def test_flaky_threshold():
    found = [search([range(1000, 0, -1)], Program(lambda p: p[0] <= 337, 0.5, seed))[0] for seed in range(40)]
    assert sum(is_exact(each, [{0: set(range(338))}]) for each in found) >= 38


@pytest.mark.parametrize(
    ("values", "fails"),
    [(range(131, 0, -1), lambda width: width % 4 != 0), (range(256, 15, -1), lambda width: width % 16 == 0)],
)
def test_alignment_is_not_taken_for_irrelevance(values, fails):
    found, _ = search([values], Program(lambda point: fails(values[point[0]])))
    assert all(clause and all(fails(values[n]) for n in clause[0]) for clause in clauses(found))


def test_each_condition_of_a_product_is_true():
    batches, lengths = range(8, 0, -1), range(64, 0, -1)
    found, _ = search([batches, lengths], Program(lambda point: batches[point[0]] * lengths[point[1]] > 64))
    assert len(found.conditions) > 1
    assert all(batches[max(clause[0])] * lengths[max(clause[1])] > 64 for clause in clauses(found))


@pytest.mark.parametrize("result", ["other-failure", "timed-out"])
def test_another_ending_is_neither_a_pass_nor_the_failure(result):
    found, _ = search([2, 3], Program(lambda point: result if point[1] == 2 else point[0] == 0))
    assert clauses(found) == [{0: {0}}]
    assert found.conditions[0].effects[1].unclear == (2,)


def test_any_budget_ends_the_search():
    for budget in range(1, 60, 3):
        program = Program(lambda point: point[0] < 40 and point[1] == 0, rate=0.7, seed=1, budget=budget)
        found, _ = search([range(100, 0, -1), 2, 3], program)
        assert any(condition.holds((0, 0, 0)) for condition in found.conditions)


@pytest.mark.parametrize(("sizes", "strength"), [([3, 2, 4], 1), ([3] * 20, 2), ([2, 3] * 4, 3), ([2, 3], 5)])
def test_covering_sets_cover(sizes, strength):
    rows = covering_set([range(size) for size in sizes], strength)
    assert rows[0] == (0,) * len(sizes)
    assert len(rows) < 60
    for chosen in itertools.combinations(range(len(sizes)), min(strength, len(sizes))):
        assert len({tuple(row[n] for n in chosen) for row in rows}) == math.prod(sizes[n] for n in chosen)
