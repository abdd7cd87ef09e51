"""Which network NCCL chose, and the bandwidth measured against what its links could carry."""

from collections import Counter
from collections.abc import Iterator

from firstfault.core.wording import counted, limit_text, listed
from firstfault.preflight.doctor.cluster.blame import speed
from firstfault.preflight.doctor.cluster.members import Member
from firstfault.preflight.doctor.cluster.rounds import Rounds
from firstfault.preflight.doctor.cluster.trials import SLOW, Collective
from firstfault.preflight.doctor.results import Fix, Result, Topic

_TRANSPORT = Topic("NCCL transport", "RDMA between nodes that have it", "network-config")
_LINK_RATE = Topic("bandwidth against link rate", "half the RDMA link's rate or more", "network-config")
_TOPICS: dict[Collective, Topic] = {
    "all_reduce": Topic("all-reduce bus bandwidth"),
    "all_to_all": Topic("all-to-all bus bandwidth"),
}
_ENOUGH_TO_FILL_A_LINK = 64 << 20

_USE_RDMA = Fix(
    "Install rdma-core (libibverbs and its providers), check that ibv_devinfo lists the cards, and check NCCL_IB_HCA.",
    "Install rdma-core in the image, and use docker run --device=/dev/infiniband --ulimit memlock=-1.",
    "With Pyxis and Enroot, set MELLANOX_VISIBLE_DEVICES=all. Otherwise load the module that provides libibverbs.",
)
_TUNE = Fix(
    "Check GPUDirect, ACS and NUMA placement in the list of checks, and measure the bare link with ib_write_bw.",
    "Give the container every RDMA card and the host's /sys, from which NCCL reads the layout.",
    "Bind tasks near their GPUs (--gpu-bind=closest), and ask for nodes under one switch (--switches=1).",
)


def _networks(rounds: Rounds) -> dict[int, str]:
    """NCCL names its network as it starts, even in a group of one."""
    trials = (*rounds.alone, *rounds.paired)
    return {rank: name for trial in trials for rank, one in trial.answers.items() if (name := one.get("network"))}


def transport(rounds: Rounds) -> Result:
    members, networks = rounds.members, _networks(rounds)
    trials = (*rounds.paired, *rounds.within_nodes)
    paths = listed(sorted(path for trial in trials for one in trial.answers.values() for path in one.get("paths", ())))
    on_sockets = [rank for rank, network in networks.items() if network == "Socket"]
    mixed = len(on_sockets) < len(networks)
    fell_back = [rank for rank in on_sockets if members[rank].rdma or mixed]
    if rounds.backend != "nccl":
        return _TRANSPORT.skipped("the ranks used Gloo, on the CPU")
    if not networks:
        return _TRANSPORT.skipped("NCCL's log doesn't name one")
    if rounds.one_node:
        return _TRANSPORT.passed(f"{paths or 'no network'}, within one node")
    if not on_sockets:
        return _TRANSPORT.passed(listed(networks.values()) + f" ({paths})" * bool(paths))
    if not fell_back:
        return _TRANSPORT.passed("sockets, as no RDMA port is active or allowed")
    seen = f"sockets on {members.who(fell_back)}"
    summary = f"NCCL fell back to {seen}, although {'other ranks use RDMA' if mixed else 'RDMA ports are active'}."
    # Many Ethernet cards could do RoCE, on networks that were never set up for it.
    meant = mixed or any(members[rank].rdma == "InfiniBand" for rank in fell_back)
    return members.place(fell_back, _TRANSPORT.failed(seen, summary, _USE_RDMA, "NCCL's log", warns=not meant))


def _node_rate(member: Member, ranks_here: int, over_rdma: bool) -> float:
    """GB/s out of the member's node. Each rank drives at most one port."""
    return (sum(member.rdma_rates[:ranks_here]) if over_rdma else member.socket_rate or 0) / 8


def bandwidths(rounds: Rounds) -> Iterator[Result]:
    members, networks = rounds.members, _networks(rounds)
    over_rdma = bool(networks) and "Socket" not in networks.values()
    crowd = Counter(members[rank].node for rank in rounds.working)
    rates = [_node_rate(members[rank], crowd[members[rank].node], over_rdma) for rank in rounds.working]
    link, local = min(rates) if len(crowd) > 1 else 0, max(crowd.values(), default=1)
    trial = rounds.together
    for collective, topic in _TOPICS.items():
        bandwidth = trial and trial.bandwidth(collective)
        if not trial or not bandwidth:
            yield topic.skipped("the ranks did not finish it together")
            continue
        ranks, size = len(trial.ranks), trial.answers[trial.ranks[0]]["bytes"]
        seen = f"{speed(bandwidth)} on {counted(ranks, 'rank')} with {limit_text(size)}"
        if link and ranks > local:
            # In an all-to-all a node's ranks share its links, but only for what leaves the node.
            ceiling = link if collective == "all_reduce" else link / local * (ranks - 1) / (ranks - local)
            seen += f", {bandwidth / ceiling:.0%} of the {speed(ceiling)} that the links allow"
        yield topic.passed(seen)
    yield _against_link(rounds, link / local, over_rdma)


def _against_link(rounds: Rounds, share: float, over_rdma: bool) -> Result:
    """Judged on pairs: in a large group, latency keeps even a healthy network well under its rate."""
    usual = rounds.pairs().usual
    if rounds.one_node or not usual or not share:
        return _LINK_RATE.skipped("no traffic crossed a link whose rate is known")
    seen = f"a pair usually reaches {speed(usual)}, {usual / share:.0%} of its {share * 8:g} Gb/s"
    size = max(one.get("bytes", 0) for trial in rounds.paired for one in trial.answers.values())
    if usual >= SLOW * share:
        return _LINK_RATE.passed(seen)
    if not over_rdma or size < _ENOUGH_TO_FILL_A_LINK:
        return _LINK_RATE.skipped(f"{seen}, but {'small messages' if over_rdma else 'sockets'} seldom fill a link")
    summary = f"Traffic between nodes is slow everywhere: {seen}."
    return _LINK_RATE.warning(seen, summary, _TUNE, "doctor --collectives", "possible")
