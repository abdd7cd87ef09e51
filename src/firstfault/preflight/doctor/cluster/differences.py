"""Compares the ranks' versions and settings, and shows the odd one out."""

from collections.abc import Iterator

from firstfault.core.grouping import grouped
from firstfault.core.wording import counted, listed
from firstfault.preflight.doctor.cluster.members import Members
from firstfault.preflight.doctor.results import Fix, Result, Topic

_SAME = Topic("same on every rank")
_OWN_GPU = Topic("one GPU for each rank", "no GPU shared", "duplicate-gpu")
_UNSET = "not set"
_CAUSES = {
    **dict.fromkeys(("Python", "PyTorch", "CUDA runtime", "NCCL", "cuDNN", "cuBLAS", "nvJitLink"), "library-mismatch"),
    **dict.fromkeys(("driver", "kernel", "operating system"), "driver-mismatch"),
    "GPUs": "straggler",
    "locked-memory limit": "memlock-limit",
    "active RDMA ports": "network-fabric",
}


def own_results(members: Members) -> Iterator[Result]:
    """Each machine's own checks, once for each host."""
    said = ((member.host, result, rank) for rank, member in members.items() for result in member.results)
    for (host, result, rank), *others in grouped(said, lambda each: each[:2]).values():
        yield result.at(host, None if others else rank)


def differences(members: Members) -> list[Result]:
    if len(members) < 2:
        return [_SAME.skipped("only one rank is here")]
    names = list(dict.fromkeys(name for member in members.values() for name in member.facts))
    odd = [result for name in names if (result := _odd_one_out(name, members))]
    return odd or [_SAME.passed(f"{len(names)} versions and settings agree on {counted(len(members), 'rank')}")]


def _odd_one_out(name: str, members: Members) -> Result | None:
    holders = grouped(sorted(members), lambda rank: members[rank].facts.get(name, _UNSET))
    if len(holders) == 1:
        return None
    usual, *others = sorted(holders, key=lambda value: -len(holders[value]))
    clear = len(holders[usual]) > len(holders[others[0]])
    seen = listed((f"{name} is {value} on {members.who(holders[value])}" for value in others), separator="; ")
    rest = f"the other {counted(len(holders[usual]), 'rank')}" if clear else members.who(holders[usual])
    fix = Fix(
        f"Make {name} the same on every node.",
        "Run one image, by its digest, with the same options on every node; the driver and kernel are the host's.",
        "Set up the environment once, in the job script, and leave out a node that differs with --exclude.",
    )
    # NCCL's ranks can only talk to their own release.
    fatal = name == "NCCL" and _UNSET not in holders
    topic = _SAME.but(wanted=usual if clear else "one value", cause=_CAUSES.get(name, "network-config"))
    summary = f"{seen}, but {usual} on {rest}."
    result = topic.failed(seen, summary, fix, "every rank", "likely" if fatal else "possible", warns=not fatal)
    return members.place([rank for value in others for rank in holders[value]], result) if clear else result


def sharers(members: Members) -> list[list[int]]:
    """The groups of ranks that were given the same GPU."""
    with_gpus = (rank for rank in sorted(members) if members[rank].gpu)
    users = grouped(with_gpus, lambda rank: (members[rank].node, members[rank].gpu))
    return [ranks for ranks in users.values() if len(ranks) > 1]


def shared_gpus(members: Members) -> Iterator[Result]:
    fix = Fix(
        "Start no more ranks on a node than it has GPUs (torchrun --nproc-per-node=gpu).",
        "Give the container a GPU for each rank (--gpus all).",
        "Make --ntasks-per-node equal to --gpus-per-node.",
    )
    for ranks in sharers(members):
        first = members[ranks[0]]
        seen = f"ranks {listed(ranks)} on {first.host} have the same GPU"
        result = _OWN_GPU.failed(seen, f"NCCL needs a GPU for each rank, but {seen}.", fix, "every rank")
        yield result.amended(gpu=first.gpu).at(first.host, ranks[1])
