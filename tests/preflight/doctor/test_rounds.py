"""Who gets the blame, on simulated clusters that are too large or too odd to start for real."""

import dataclasses
import random

import pytest
from preflight.doctor.trees import seen, statuses, trouble

from firstfault.core.typed import from_json, to_json
from firstfault.host.root import Root
from firstfault.preflight.doctor.cluster import differences
from firstfault.preflight.doctor.cluster import report as summing_up
from firstfault.preflight.doctor.cluster.launch import Launch
from firstfault.preflight.doctor.cluster.members import Member, Members, introduce
from firstfault.preflight.doctor.cluster.rounds import Rounds
from firstfault.preflight.doctor.cluster.trials import Trial, bus_bandwidth
from firstfault.preflight.doctor.probe_process import Transcript
from firstfault.preflight.doctor.survey import Survey

SIZE = 256 << 20
PAIRS = "pairs of ranks"


class Cluster:
    """`bandwidth` gives a group's GB/s, 0 for a time-out, or an error's text."""

    def __init__(self, nodes, per_node, bandwidth=lambda group: 45, network=lambda rank: "IB", dead=()):
        self.bandwidth, self.network, self.dead = bandwidth, network, dead
        self.members = {
            rank: Member(
                rank,
                f"n{rank // per_node}",
                f"n{rank // per_node}",
                {"NCCL": "2.28.9"},
                gpu=f"GPU-{rank}",
                rdma="InfiniBand",
                rdma_rates=(400,) * per_node,
            )
            for rank in range(nodes * per_node)
        }
        self.rounds = []

    def change(self, ranks, **fields):
        self.members.update({rank: dataclasses.replace(self.members[rank], **fields) for rank in ranks})
        return self

    def run_round(self, groups, all_to_all):
        busy = [rank for group in groups for rank in group]
        assert len(busy) == len(set(busy))
        self.rounds.append(groups)
        return [Trial(group, self.answers(group, all_to_all)) for group in groups]

    def answers(self, group, all_to_all):
        result = self.bandwidth(group) if len(group) > 1 else 1
        if isinstance(result, str):
            answer = {"error": result}
        elif not result or (len(group) > 1 and set(group) & set(self.dead)):
            answer = {"timed_out": True}
        else:
            seconds = SIZE / 1e9 / result * (len(group) - 1 or 1) / len(group)
            answer = {"bytes": SIZE, "all_reduce": 2 * seconds, **({"all_to_all": seconds} if all_to_all else {})}
        alive = [rank for rank in group if len(group) == 1 or rank not in self.dead]
        return {rank: {**answer, "network": self.network(rank)} for rank in alive}

    def report(self):
        rounds = Rounds(Members(self.members), "nccl", self.run_round)
        rounds.play()
        return summing_up.report(rounds, Launch(0, len(self.members), 0, "n0", 29500, True, "0"))


def blamed(report):
    return [(finding.cause, finding.host, finding.rank) for finding in report.findings]


def between_nodes(ranks, per_node, bad, good=45):
    """A fault of these ranks' network cards, which traffic within a node doesn't meet."""
    return lambda group: bad if set(group) & set(ranks) and len({rank // per_node for rank in group}) > 1 else good


def test_bus_bandwidth_is_that_of_nccl_tests():
    assert bus_bandwidth("all_reduce", 8_000_000_000, 0.5, 8) == 28
    assert bus_bandwidth("all_to_all", 8_000_000_000, 0.5, 8) == 14


@pytest.mark.parametrize(("nodes", "per_node"), [(1, 2), (1, 8), (2, 1), (2, 8), (3, 4), (8, 1), (65, 8)])
def test_a_healthy_cluster_with_noisy_timings(nodes, per_node):
    noise = random.Random(nodes)
    cluster = Cluster(nodes, per_node, lambda group: noise.uniform(30, 48))
    report = cluster.report()
    assert (report.outcome, trouble(report)) == ("healthy", [])
    assert len(cluster.rounds) <= 10
    if per_node == 1 or nodes == 1:
        count = nodes * per_node
        assert (
            len({group for groups in cluster.rounds for group in groups if len(group) == 2}) == count * (count - 1) // 2
        )


@pytest.mark.parametrize("bad", [0, 4])
@pytest.mark.parametrize(("nodes", "per_node"), [(3, 1), (4, 1), (2, 4), (5, 2), (12, 8)])
def test_any_one_bad_card_is_named(nodes, per_node, bad):
    for rank in range(0, nodes * per_node, 1 + nodes // 2):
        report = Cluster(nodes, per_node, between_nodes([rank], per_node, bad)).report()
        assert blamed(report) == [("network-fabric" if bad else "network-config", f"n{rank // per_node}", rank)]
        assert report.warnings == ()


def test_a_bad_node_is_one_finding_and_the_rest_are_measured():
    report = Cluster(4, 8, between_nodes(range(16, 24), 8, 0)).report()
    assert blamed(report) == [("network-config", "n2", None)]
    assert seen(report, "all ranks together") == "24 ranks, without n2"
    assert "--exclude=n2. " in report.findings[0].advice[-1]
    assert "NodeName=n2 " in report.findings[0].advice[-1]


@pytest.mark.parametrize("bad", [0, 4])
def test_a_bad_link_blames_neither_end(bad):
    report = Cluster(6, 1, lambda group: bad if {1, 4} <= set(group) else 45).report()
    [finding] = report.findings
    assert "between rank 1 on n1 and rank 4 on n4" in finding.summary
    assert "Both work with others" in finding.summary
    assert (finding.host, finding.rank) == (None, None)


def test_where_rails_cannot_reach_each_other_no_end_is_guessed():
    def bandwidth(group):
        across = len({rank // 4 for rank in group}) > 1
        return 0 if across and (len({rank % 4 for rank in group}) > 1 or 1 in group) else 45

    assert {finding.rank for finding in Cluster(2, 4, bandwidth).report().findings} == {None}


def test_nvlink_bridges_between_some_pairs_are_no_fault():
    report = Cluster(1, 8, lambda group: 200 if len({rank // 2 for rank in group}) == 1 else 15).report()
    assert trouble(report) == []


@pytest.mark.parametrize(("gpus", "bridged"), [(3, 2), (4, 2), (5, 4)])
def test_gpus_without_a_bridge_are_not_drained(gpus, bridged):
    report = Cluster(1, gpus, lambda group: 200 if max(group) < bridged and group[-1] ^ group[0] == 1 else 15).report()
    assert report.findings == ()
    assert {warning.action for warning in report.warnings} == {"investigate"}


def test_one_slow_gpu_among_evenly_joined_ones():
    assert blamed(Cluster(1, 8, lambda group: 15 if 5 in group else 200).report()) == [("p2p-broken", "n0", 5)]


def test_a_moment_s_slowness_is_no_fault_and_a_moment_s_failure_a_warning():
    for first, expected in ((3, []), (0, [("warning", PAIRS, "network-config")])):
        results = [45, first]
        cluster = Cluster(4, 1, lambda group, results=results: results.pop() if group == (0, 1) else 45)
        assert trouble(cluster.report()) == expected


def test_a_failure_only_above_two_nodes():
    error = "NCCL WARN Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory"
    report = Cluster(4, 1, lambda group: error if len(group) > 2 else 45).report()
    assert trouble(report) == [("failed", "all ranks together", "memlock-limit")]
    assert statuses(report, "all-reduce bus bandwidth") == ["skipped"]


def test_when_every_pair_fails_no_node_is_blamed():
    assert blamed(Cluster(4, 1, lambda group: 0).report()) == [("network-config", None, None)]


def test_a_rank_that_dies_costs_its_partner_nothing():
    assert blamed(Cluster(4, 1, dead={2}).report()) == [("rank-died", "n2", 2)]


def test_a_node_with_slow_nvlink():
    report = Cluster(3, 4, lambda group: 20 if group == (4, 5, 6, 7) else 300 if len(group) == 4 else 45).report()
    assert trouble(report) == [("warning", "within each node", "p2p-broken")]
    assert report.warnings[0].host == "n1"


def test_bandwidth_against_the_link_rate():
    report = Cluster(2, 8, lambda group: 360 if len(group) > 2 else 45).report()
    assert (
        seen(report, "all-reduce bus bandwidth")
        == "360 GB/s on 16 ranks with 256 MiB, 90% of the 400 GB/s that the links allow"
    )
    assert seen(report, "bandwidth against link rate") == "a pair usually reaches 45 GB/s, 90% of its 400 Gb/s"
    assert trouble(Cluster(4, 1, lambda group: 9).report()) == [
        ("warning", "bandwidth against link rate", "network-config")
    ]


def test_falling_back_to_sockets():
    report = Cluster(3, 1, network=lambda rank: "Socket" if rank == 1 else "IB").change([1], rdma=None).report()
    assert blamed(report) == [("network-config", "n1", 1)]
    assert trouble(Cluster(2, 1, network=lambda rank: "Socket").report()) == [
        ("failed", "NCCL transport", "network-config")
    ]
    assert trouble(Cluster(2, 1, lambda group: 1, lambda rank: "Socket").change([0, 1], rdma=None).report()) == []


def test_the_odd_one_out():
    report = Cluster(3, 2).change([2, 3], facts={"NCCL": "2.21.5", "NCCL_IB_TC": "106"}).report()
    assert [finding.summary for finding in report.findings + report.warnings] == [
        "NCCL is 2.21.5 on n1, but 2.28.9 on the other 4 ranks.",
        "NCCL_IB_TC is 106 on n1, but not set on the other 4 ranks.",
    ]
    [tied] = Cluster(2, 1).change([1], facts={"NCCL": "2.21.5"}).report().findings
    assert tied.host is None


def test_two_ranks_on_one_gpu():
    cluster = Cluster(2, 2).change([2, 3], gpu="GPU-2")
    assert differences.sharers(cluster.members) == [[2, 3]]
    assert blamed(cluster.report()) == [("duplicate-gpu", "n1", 3)]


def test_a_rank_s_own_findings_reach_rank_0_whole_and_its_secrets_do_not(machine):
    machine.server().memlock("65536").process("0-7").variables(NCCL_PLUGIN_TOKEN="hunter2", HF_TOKEN="hunter2")
    torch = {"versions": {}, "has_nccl": True, "devices": [{"ordinal": 0, "address": "0000:43:00.0", "uuid": "GPU-4"}]}
    member = introduce(3, 3, Survey(Root(str(machine.folder))), torch)
    assert from_json(Member, to_json(member)) == member
    assert [result.finding.cause for result in member.results if result.finding] == ["memlock-limit", "numa-misbinding"]
    assert b"hunter2" not in to_json(member)


def test_a_busy_gpu_is_reported_by_its_own_rank_alone(machine):
    gpus = {f"gpu {n}": {"index": n, "address": f"0000:{n}3:00.0", "processes": [(70 + n, None)]} for n in range(4)}
    survey = Survey(Root(str(machine.folder)), nvml=Transcript({"nvml": {"topic": "nvml"}, **gpus}))
    torch = {"versions": {}, "has_nccl": True, "devices": [{"ordinal": 0, "address": "0000:23:00.0", "uuid": "GPU-2"}]}
    found = [result.finding.summary for result in introduce(2, 2, survey, torch).results if result.finding]
    assert found == ["GPU 2 is in use by process 72."]
