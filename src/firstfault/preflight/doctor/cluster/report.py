"""Puts the cluster's report together."""

from collections.abc import Iterator

from firstfault.core.report import Report, Version
from firstfault.core.wording import counted, listed
from firstfault.preflight.doctor.cluster import blame, differences, rates
from firstfault.preflight.doctor.cluster.launch import Launch
from firstfault.preflight.doctor.cluster.members import Member
from firstfault.preflight.doctor.cluster.rounds import Rounds
from firstfault.preflight.doctor.results import Fix, Result, Topic, report_of

_PRESENT = Topic("ranks present", cause="rank-died")
_STORE = "the ranks' store"
_VERSIONS = ("driver", "Python", "PyTorch", "CUDA runtime", "NCCL")
_LOOK_THERE = Fix(
    "Read that rank's own output. Check that it reaches MASTER_ADDR at MASTER_PORT; "
    "if it is only slow to start, raise --timeout.",
    "Use docker run --network=host, so that the containers reach each other under their hosts' names.",
    "srun --label shows which task printed what, and sacct -j JOB how it ended.",
)


def report(rounds: Rounds, place: Launch) -> Report:
    members = rounds.members
    results = [
        *_attendance(rounds, place),
        *(differences.shared_gpus(members) if rounds.backend == "nccl" else ()),
        *blame.alone(rounds),
        *blame.in_pairs(rounds),
        *blame.within_nodes(rounds),
        blame.together(rounds),
        rates.transport(rounds),
        *rates.bandwidths(rounds),
        *differences.differences(members),
        *differences.own_results(members),
    ]
    versions = (Version(name, one.facts[name]) for name in _VERSIONS for one in members.values() if name in one.facts)
    return report_of(results, versions, conclusive=bool(rounds.together and rounds.together.worked))


def _attendance(rounds: Rounds, place: Launch) -> Iterator[Result]:
    members, topic = rounds.members, _PRESENT.but(wanted=f"all {place.size}")
    absent = [rank for rank in range(place.size) if rank not in members]
    if absent:
        names = f"{'Ranks' if len(absent) > 1 else 'Rank'} {listed(absent)}"
        summary = f"{names} never reached {place.address}:{place.port}, where the ranks meet."
        result = topic.failed(f"{names.lower()} missing", summary, _LOOK_THERE, _STORE, "possible")
        yield result.at(None, absent[0] if len(absent) == 1 else None)
    if lost := rounds.lost:
        seen = f"{members.who(lost)} stopped answering"
        yield members.place(lost, topic.failed(seen, f"During the rounds, {seen}.", _LOOK_THERE, _STORE, "likely"))
    if not absent and not lost:
        yield topic.passed(
            f"{counted(place.size, 'rank')} on {counted(len({one.node for one in members.values()}), 'node')}"
        )


def cut_off(me: Member, place: Launch, error: str, *, joined: bool) -> Report:
    """What a rank can say by itself, when it has no contact with the others."""
    how, cause = ("lost", "rank-died") if joined else ("could not reach", "network-config")
    summary = f"Rank {me.rank} on {me.host} {how} {_STORE} at {place.address}:{place.port}."
    failure = _PRESENT.but(wanted=f"all {place.size}", cause=cause).failed(
        error, summary, _LOOK_THERE, _STORE, "possible"
    )
    return report_of(
        [failure.at(me.host, me.rank), *(result.at(me.host) for result in me.results)], (), conclusive=False
    )
