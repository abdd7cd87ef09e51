"""Searches against a simulated program, with no processes. The benchmark uses it too."""

import itertools
import random
from collections import Counter, defaultdict

from firstfault.isolate.judge import Judge
from firstfault.isolate.search import Search
from firstfault.isolate.settings import Setting


class Program:
    """`behaviour(point)` is True where the failure can show, False where it can't, or another `Result`."""

    def __init__(self, behaviour, rate=1.0, seed=0, slots=1, budget=5000):
        self.behaviour, self.rate, self.slots, self.budget = behaviour, rate, slots, budget
        self.random, self.tallies, self.trials = random.Random(seed), defaultdict(Counter), 0

    def tally(self, case):
        return self.tallies[case]

    def run(self, cases):
        cases = cases[: self.budget - self.trials]
        for case in cases:
            result = self.behaviour(case)
            if not isinstance(result, str):
                result = "failed" if result and self.random.random() < self.rate else "passed"
            self.tallies[case][result] += 1
        self.trials += len(cases)
        return len(cases)


def settings_of(sizes):
    """A number gives a setting with that many values, and a range stays one."""
    return [
        Setting(f"s{n}", size if isinstance(size, range) else tuple(map(str, range(size))))
        for n, size in enumerate(sizes)
    ]


def search(sizes, program, attempts=10):
    """What was found and the judge, or two Nones when the first values never failed."""
    base = (0,) * len(sizes)
    while not program.tally(base)["failed"]:
        if program.trials == attempts or not program.run([base]):
            return None, None
    judge = Judge(program, 0.99)
    return Search(settings_of(sizes), base, judge).run(), judge


def clauses(found):
    """Each condition as {setting's index: its failing positions}."""
    return [{n: set(condition.effects[n].failing) for n in condition.relevant} for condition in found.conditions]


def any_of(*wanted):
    return lambda point: any(all(point[n] in values for n, values in clause.items()) for clause in wanted)


def is_exact(found, wanted):
    got = clauses(found) if found else []
    return len(got) == len(wanted) and all(clause in got for clause in wanted) and not found.has_more


def random_problem(seed, conditions=1, second_holds_at_first=True):
    """4 to 12 settings of 2 to 4 values, and conditions of 1 to 4 settings each that share none."""
    generator = random.Random(seed)
    sizes = [generator.choice([2, 2, 3, 4]) for _ in range(generator.randint(4 * conditions, 12))]
    free = generator.sample(range(len(sizes)), len(sizes))
    wanted = []
    for number in range(conditions):
        holds = number == 0 or second_holds_at_first
        chosen = [free.pop() for _ in range(generator.randint(1, 4 if holds else 2))]
        clause = {n: {0, *generator.sample(range(1, sizes[n]), generator.randrange(sizes[n] - 1))} for n in chosen}
        if not holds:
            clause[chosen[0]] = set(range(sizes[chosen[0]])) - clause[chosen[0]]
        wanted.append(clause)
    return sizes, wanted


def four_of_twelve():
    """Every way to place a four-setting condition among twelve two-valued settings."""
    return [{n: {0} for n in chosen} for chosen in itertools.combinations(range(12), 4)]
