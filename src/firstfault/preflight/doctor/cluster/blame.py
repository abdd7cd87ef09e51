"""Names the ranks, nodes and links that fail or are slow."""

import statistics
from collections.abc import Iterator, Sequence

from firstfault.catalogue import Trait, has
from firstfault.core.report import Action, Evidence
from firstfault.core.wording import counted, listed
from firstfault.preflight.doctor.cluster.rounds import Rounds
from firstfault.preflight.doctor.cluster.trials import SLOW, Group, Pairs, Trial
from firstfault.preflight.doctor.results import DRAIN, Fix, Result, Topic
from firstfault.sources.logs.reading.matching import best_match, signatures_by_text

_ALONE = Topic("each rank alone", "it can start a process group")
_PAIRS = Topic("pairs of ranks", "every pair works, at half the usual bandwidth or more")
_NODES = Topic("within each node", "every node works, at half the usual bandwidth or more")
_TOGETHER = Topic("all ranks together", "the collectives finish")
_SOURCE = "doctor --collectives"
_MOST_LINES = 4

_NETWORK = Fix(
    "Run firstfault doctor there. Check the cable and switch port, that no firewall closes ports between the nodes, "
    "and that NCCL_SOCKET_IFNAME names an interface that reaches the others.",
    "Use docker run --network=host --device=/dev/infiniband --ulimit memlock=-1 on every node.",
    f"Leave the node out with --exclude=NODE. {DRAIN}",
)
_BY_ITSELF = Fix(
    "Run firstfault doctor there, with the job's Python and variables.",
    "Run it inside the same container, and check that the container has the GPUs (--gpus all).",
    f"Run it there with srun -w NODE. {DRAIN}",
)
_MACHINE = Fix(
    "Run firstfault doctor there, and look at nvidia-smi topo -m and nvidia-smi nvlink -s. "
    "If NCCL_P2P_DISABLE=1 helps, turn off ACS and the IOMMU's translation.",
    "Use docker run --ipc=host, so that the ranks can share memory.",
    f"Check that each task has CPUs of its own (--cpus-per-task). {DRAIN}",
)


def speed(bandwidth: float) -> str:
    return f"{bandwidth:.3g} GB/s" if bandwidth < 1000 else f"{bandwidth:.0f} GB/s"


def _stated_cause(line: str) -> str | None:
    """The cause that an error names outright, by the catalogue that `explain` uses."""
    if "wrong numbers" in line:
        return "p2p-broken"
    match = best_match(line, line, signatures_by_text(), lambda: "NCCL")
    cause = match.signature.cause if match and match.signature.role in ("proof", "sign") else None
    return None if has(cause, Trait.EXCEPTION) else cause


def _fault(
    rounds: Rounds,
    topic: Topic,
    seen: str,
    summary: str,
    trials: Sequence[Trial],
    action: Action | None = None,
    *,
    warns: bool = False,
) -> Result:
    """Without an action it is only possible."""
    members = rounds.members
    said = list(dict.fromkeys(line for trial in trials if not trial.worked for line in trial.complaints()))
    across = any(len({members[rank].node for rank in trial.ranks}) > 1 for trial in trials)
    inside = not across and any(len(trial.ranks) > 1 for trial in trials)
    if inside and rounds.backend == "nccl":
        guess = "p2p-broken"
    elif all(trial.worked for trial in trials):
        guess = "straggler" if inside else "network-fabric"
    else:
        guess = "network-config"
    topic = topic.but(cause=next(filter(None, (_stated_cause(line) for _, line in said)), guess))
    fix = _NETWORK if across else _MACHINE if inside else _BY_ITSELF
    result = topic.failed(seen, summary, fix, _SOURCE, "likely" if action else "possible", warns=warns)
    lines = (Evidence(_SOURCE, None, line, rank, members[rank].host) for rank, line in said[:_MOST_LINES])
    return result.amended(*lines, action=action or "investigate")


def alone(rounds: Rounds) -> Iterator[Result]:
    members, trials = rounds.members, {trial.ranks[0]: trial for trial in rounds.unspoiled(rounds.alone)}
    failing = [rank for rank, trial in trials.items() if not trial.worked]
    if not failing:
        yield _ALONE.passed(f"{counted(len(trials), 'rank')} can start {rounds.backend}")
    for ranks in members.by_host(failing).values():
        seen, tries = f"{members.who(ranks)} can't start {rounds.backend}", [trials[rank] for rank in ranks]
        yield members.place(ranks, _fault(rounds, _ALONE, seen, f"Even with no partner, {seen}.", tries, "fix"))


def in_pairs(rounds: Rounds) -> list[Result]:
    members, pairs = rounds.members, rounds.pairs()
    if not pairs.best:
        return [_PAIRS.skipped("no two working ranks could be paired")]
    kinds = (pairs.broken, set(pairs.culprits) - pairs.broken)
    groups = (ranks for kind in kinds for ranks in members.by_host(kind).values())
    results = [members.place(ranks, _culprits(rounds, pairs, ranks)) for ranks in groups]
    if len(pairs.best) > 1 and not pairs.usual:
        summary = "Each rank works alone, but every pair fails, so the cause is something that they all share."
        results.append(
            _fault(rounds, _PAIRS, f"all {len(pairs.best)} pairs fail", summary, pairs.tries(pairs.best), "fix")
        )
    else:
        results += (members.place(pair, _bad_link(rounds, pairs, pair)) for pair in pairs.bad_links)
    if pairs.unsteady:
        seen = f"{listed(map(members.link, pairs.unsteady), separator='; ')} failed once and worked once"
        results.append(
            _fault(rounds, _PAIRS, seen, f"The link between {seen}.", pairs.tries(pairs.unsteady), warns=True)
        )
    low, high = speed(min(pairs.best.values())), speed(max(pairs.best.values()))
    return results or [_PAIRS.passed(f"{counted(len(pairs.best), 'pair')} at {low}" + f" to {high}" * (low != high))]


def _culprits(rounds: Rounds, pairs: Pairs, ranks: list[int]) -> Result:
    name, tries = rounds.members.who(ranks), pairs.tries(pair for rank in ranks for pair in pairs.pairs_of(rank))
    partners = counted(len({partner for rank in ranks for partner in pairs.partners[rank]}), "partner")
    if ranks[0] in pairs.broken:
        summary = f"The all-reduce fails on {name} with {partners} that work with others."
        return _fault(rounds, _PAIRS, f"{name}: failed with {partners}", summary, tries, "drain")
    best, usual = speed(max(map(pairs.best_of, ranks))), speed(pairs.usual)
    seen = f"{name}: {best}, where others reach {usual}"
    summary = f"The all-reduce is slow on {name}: {best} at best with {partners}, where others reach {usual}."
    if rounds.backend == "nccl" and rounds.one_node and not pairs.evenly_joined:
        summary += " That is normal if NVLink joins only the others; nvidia-smi topo -m shows it."
        return _fault(rounds, _PAIRS, seen, summary, tries, warns=True)
    return _fault(rounds, _PAIRS, seen, summary, tries, "drain")


def _bad_link(rounds: Rounds, pairs: Pairs, pair: Group) -> Result:
    link, best, tries = rounds.members.link(pair), pairs.best[pair], pairs.trials[pair]
    how = f"reaches {speed(best)}, where others reach {speed(pairs.usual)}" if best else "fails"
    ends = "Both work with others." if pairs.sound.issuperset(pair) else "Either end may be at fault."
    summary, repeated = f"The link between {link} {how}. {ends}", len(tries) > 1
    is_doubtful = bool(best) and (not repeated or rounds.one_node)
    return _fault(
        rounds, _PAIRS, f"{link}: {how}", summary, tries, "investigate" if repeated else None, warns=is_doubtful
    )


def within_nodes(rounds: Rounds) -> Iterator[Result]:
    trials = rounds.unspoiled(rounds.within_nodes)
    bandwidths = [bandwidth for trial in trials if (bandwidth := trial.bandwidth())]
    usual = statistics.median_high(bandwidths) if bandwidths else 0.0
    bad = [trial for trial in trials if not trial.worked or (trial.bandwidth() or 0) < SLOW * usual]
    if trials and not bad:
        yield _NODES.passed(f"{counted(len(trials), 'node')} at {speed(min(bandwidths))} or more")
    for trial in bad:
        slow = trial.bandwidth()
        how = f"reaches {speed(slow)}, where other nodes reach {speed(usual)}" if slow else "fails"
        seen = f"all-reduce within {rounds.members[trial.ranks[0]].host} {how}"
        result = _fault(
            rounds, _NODES, seen, f"The {seen}.", [trial], None if slow else "investigate", warns=bool(slow)
        )
        yield rounds.members.place(trial.ranks, result)


def together(rounds: Rounds) -> Result:
    trial = rounds.together
    if trial is None or not rounds.unspoiled([trial]):
        return _TOGETHER.skipped("too few ranks or links work")
    if trial.worked:
        left_out = rounds.members.who(rounds.members.keys() - set(trial.ranks))
        return _TOGETHER.passed(counted(len(trial.ranks), "rank") + (left_out and f", without {left_out}"))
    summary = (
        f"Pairs work, but all {len(trial.ranks)} ranks together don't. A larger group needs more connections, "
        "locked memory and open files, and uses links that the pairs didn't."
    )
    return _fault(rounds, _TOGETHER, f"{len(trial.ranks)} ranks fail", summary, [trial])
