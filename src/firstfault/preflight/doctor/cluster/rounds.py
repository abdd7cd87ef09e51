"""Decides who tries with whom: each rank alone, then in pairs, then each node, then everybody that works."""

from collections.abc import Callable, Iterable, Iterator

from firstfault.core.grouping import grouped
from firstfault.preflight.doctor.cluster.members import Members
from firstfault.preflight.doctor.cluster.trials import Group, Pairs, Trial

RunRound = Callable[[list[Group], bool], list[Trial]]
"""Runs disjoint groups side by side, with all-to-all as well as all-reduce if asked."""

_MOST_PAIR_ROUNDS = 7  # every pair of eight
_MOST_SECOND_LOOKS = 3


class Rounds:
    def __init__(self, members: Members, backend: str, run_round: RunRound) -> None:
        self.members, self.backend, self._run_round = members, backend, run_round
        self.one_node = len({member.node for member in members.values()}) == 1
        self.alone: list[Trial] = []
        self.paired: list[Trial] = []
        self.within_nodes: list[Trial] = []
        self.together: Trial | None = None
        self.lost: set[int] = set()
        """Ranks that stopped answering."""
        self.benched: set[int] = set()
        """Ranks known to fail, which would only make their partners wait."""

    def play(self) -> None:
        self.alone = self._run([(rank,) for rank in self.working])
        self.benched |= {trial.ranks[0] for trial in self.alone if not trial.worked}
        for pairs in self._schedule():
            self._pair(pairs)
        for _ in range(_MOST_SECOND_LOOKS):
            self._pair(self._second_looks())
        if not self.one_node:
            self.within_nodes = self._run([tuple(ranks) for ranks in self.nodes() if len(ranks) > 1])
        self.together = self._everybody()

    @property
    def working(self) -> list[int]:
        return sorted(self.members.keys() - self.lost - self.benched)

    def nodes(self) -> list[list[int]]:
        return list(grouped(self.working, lambda rank: self.members[rank].node).values())

    def unspoiled(self, trials: Iterable[Trial]) -> list[Trial]:
        """Without those that had a lost rank, which is reported by itself."""
        return [trial for trial in trials if self.lost.isdisjoint(trial.ranks)]

    def pairs(self) -> Pairs:
        return Pairs(self.unspoiled(self.paired), one_node=self.one_node)

    def _run(self, groups: list[Group]) -> list[Trial]:
        if not groups:
            return []
        trials = self._run_round(groups, 1 < len(groups[0]) == len(self.working))
        self.lost |= {rank for trial in trials for rank in trial.ranks if rank not in trial.answers}
        return trials

    def _pair(self, pairs: list[Group]) -> None:
        working = set(self.working)
        self.paired += self._run([(min(pair), max(pair)) for pair in pairs if working.issuperset(pair)])
        self.benched |= self.pairs().broken

    def _schedule(self) -> Iterator[list[Group]]:
        """A round robin of nodes, or of one node's ranks. The nth GPUs of two nodes meet: they share a rail."""
        seats = [[rank] for rank in self.working] if self.one_node else self.nodes()
        seats += [[]] * (len(seats) % 2)
        for _ in range(min(len(seats) - 1, _MOST_PAIR_ROUNDS)):
            yield [pair for n in range(len(seats) // 2) for pair in zip(seats[n], seats[-1 - n], strict=False)]
            seats.insert(1, seats.pop())

    def _second_looks(self) -> list[Group]:
        """Repeats what went badly with the network otherwise quiet, and gives doubtful ranks a sound partner."""
        pairs, working = self.pairs(), self.working
        wishes: list[Iterator[Group]] = [iter([pair]) for pair in pairs.bad_links if len(pairs.trials[pair]) < 2]
        for rank in (rank for rank in working if rank not in pairs.sound):
            if rank not in pairs.culprits:
                wishes.append(self._new_partners(rank, pairs))
            elif len(pairs.tries(pairs.pairs_of(rank))) < 3:
                wishes.append(iter(pairs.pairs_of(rank)))
        free = set(working)
        chosen = []
        for wish in wishes:
            if pair := next(filter(free.issuperset, wish), None):
                chosen.append(pair)
                free -= set(pair)
        return chosen

    def _new_partners(self, rank: int, pairs: Pairs) -> Iterator[Group]:
        for other in sorted(pairs.sound - pairs.partners.get(rank, set())):
            if self.one_node or self.members[other].node != self.members[rank].node:
                yield rank, other

    def _everybody(self) -> Trial | None:
        group, pairs = tuple(self.working), self.pairs()
        known_failures = [pair for pair in pairs.bad_links if not pairs.best[pair]]
        if len(group) < 2 or known_failures or not all(trial.worked for trial in self.within_nodes):
            return None
        done = (trial for trial in self.paired if trial.ranks == group and trial.bandwidth("all_to_all"))
        return next(done, None) or self._run([group])[0]
