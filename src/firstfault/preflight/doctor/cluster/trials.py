"""One group's try at a collective, and what a set of pairs' tries shows about ranks and links."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from firstfault.core.grouping import grouped
from firstfault.preflight.doctor.probes.facts import Facts

Group = tuple[int, ...]
Collective = Literal["all_reduce", "all_to_all"]
SLOW = 0.5
"""A pair is slow below this share of the usual bandwidth."""


def bus_bandwidth(collective: Collective, size: int, seconds: float, ranks: int) -> float:
    """In GB/s, by nccl-tests' definition. `size` is the bytes in each rank's buffer."""
    passes = 2 if collective == "all_reduce" else 1
    return size / seconds / 1e9 * passes * (ranks - 1) / ranks


@dataclass(frozen=True)
class Trial:
    ranks: Group
    answers: Mapping[int, Facts]
    """What each rank reported. One that has died is missing."""

    @property
    def worked(self) -> bool:
        return all("all_reduce" in self.answers.get(rank, {}) for rank in self.ranks)

    def bandwidth(self, collective: Collective = "all_reduce") -> float | None:
        answer = self.answers[self.ranks[0]] if self.worked else {}
        if collective not in answer:
            return None
        return bus_bandwidth(collective, answer["bytes"], answer[collective], len(self.ranks))

    def complaints(self) -> list[tuple[int, str]]:
        """What the ranks said, starting with the one that failed first: the others may only have lost their peer."""
        answers = sorted(self.answers.items(), key=lambda item: (not item[1].get("first"), "error" not in item[1]))
        said = [(rank, line) for rank, one in answers for line in (*one.get("warnings", ()), one.get("error")) if line]
        return said + [(rank, "no result within the time limit") for rank, one in answers if one.get("timed_out")]


class Pairs:
    """A rank is blamed only when it does badly with two partners that do well with others. Otherwise its link is."""

    def __init__(self, trials: Iterable[Trial], *, one_node: bool) -> None:
        self.trials = grouped(trials, lambda trial: trial.ranks)
        self.partners: dict[int, set[int]] = defaultdict(set)
        for one, other in self.trials:
            self.partners[one].add(other)
            self.partners[other].add(one)
        self.best = {pair: max(trial.bandwidth() or 0 for trial in tries) for pair, tries in self.trials.items()}
        """0 for a pair that never worked."""
        bests = [best for rank in self.partners if (best := self.best_of(rank))]
        self.usual = statistics.median_high(bests) if bests else 0.0
        weak = [pair for pair, best in self.best.items() if not best or best < SLOW * self.usual]
        self.sound = {rank for pair in self.best.keys() - set(weak) for rank in pair}
        self.culprits = sorted(
            rank for rank in self.partners.keys() - self.sound if len(self.partners[rank] & self.sound) >= 2
        )
        self.broken = {rank for rank in self.culprits if not all(self.best[pair] for pair in self.pairs_of(rank))}
        """The culprits that fail, rather than being slow."""
        self.bad_links = [pair for pair in weak if self._innocent(pair) and not (one_node and self._by_design(pair))]
        self.evenly_joined = len(self.sound) > 2 and not any(map(self.sound.issuperset, weak))
        """Whether three or more sound ranks all reach each other at full speed, as NVLink bridges in pairs don't."""
        failed = (pair for pair, tries in self.trials.items() if not all(trial.worked for trial in tries))
        self.unsteady = [pair for pair in failed if self.best[pair]]
        """The pairs that failed, and then worked."""

    def _innocent(self, pair: Group) -> bool:
        return not any(rank in self.culprits for rank in pair)

    def _by_design(self, pair: Group) -> bool:
        """Inside a machine some pairs have NVLink and some only PCIe, so a pair is held to the slower of the others."""
        others = sorted(best for other, best in self.best.items() if other != pair and best and self._innocent(other))
        return bool(others) and self.best[pair] >= SLOW * others[len(others) // 4]

    def pairs_of(self, rank: int) -> list[Group]:
        return [(min(rank, partner), max(rank, partner)) for partner in sorted(self.partners[rank])]

    def tries(self, pairs: Iterable[Group]) -> list[Trial]:
        return [trial for pair in pairs for trial in self.trials[pair]]

    def best_of(self, rank: int) -> float:
        return max(self.best[pair] for pair in self.pairs_of(rank))
