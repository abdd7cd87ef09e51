"""Ranks in step all take as long as the slowest. That one waits least for the others."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from statistics import median

from firstfault.core.claim import Basis, Claim, Concern
from firstfault.core.report import Evidence, Finding
from firstfault.core.wording import listed, ranks_text
from firstfault.sources.stragglers.facts import RankTiming, Timings, Window

_WINDOWS = 5
_SPANS = (60, 20, _WINDOWS)
"""In windows. A small lag takes many to show, and a large one that has just begun only a few."""
_LEAST_SHARE, _LEAST_SECONDS = 0.15, 0.005
_DEVIATIONS = 5
_STEADY = 0.8
_HOST_ADVICE = "Look at its data loading, at work that only it does, and at its CPU cores and their other users."
_GPU_ADVICE = "If its batches and layers are no larger than the others', check that GPU:"


def claims_of(timings: Sequence[Timings]) -> Iterator[Claim]:
    """A warning: the job is only slower than it need be."""
    if found := straggler_in(timings):
        yield Concern(Basis.PROGRESS, found)


def straggler_in(timings: Sequence[Timings]) -> Finding | None:
    """The rank that is furthest behind, where that is no accident of sampling and no single pause."""
    ranks = [(each, node) for node in timings for each in node.ranks if len(_sampled(each)) >= _WINDOWS]
    for span in _SPANS if len(ranks) > 1 else ():
        (slow, node), *rest = sorted(ranks, key=lambda pair: _share(_sampled(pair[0])[-span:], "waiting"))
        own, others = _sampled(slow)[-span:], [_sampled(each)[-span:] for each, _ in rest]
        least, usual = _share(own, "waiting"), median(_share(each, "waiting") for each in others)
        samples = sum(each.samples for each in own)
        error = math.sqrt((least * (1 - least) + usual * (1 - usual)) / samples)
        pace, lead = sum(w.seconds for w in own) / max(sum(w.steps for w in own), 1), usual - least
        steady = sum(_share([each], "waiting") < usual - lead / 2 for each in own) / len(own)
        if lead >= max(_LEAST_SHARE, _DEVIATIONS * error) and lead * pace >= _LEAST_SECONDS and steady >= _STEADY:
            is_host = _share(own, "on_host") - median(_share(each, "on_host") for each in others) > lead / 2
            seen = f"it waited in collectives for {least:.0%} of {samples:,} samples, and the others for {usual:.0%}"
            peers = ranks_text(each.rank for each, _ in rest)
            return _finding(slow, node, own, f"holds {peers} up by about {_delay(lead, pace)}", seen, is_host)
    return None


def _sampled(timing: RankTiming) -> list[Window]:
    return [each for each in timing.windows if each.samples > 0]


def _share(windows: Sequence[Window], state: str) -> float:
    return sum(int(getattr(each, state)) for each in windows) / sum(each.samples for each in windows)


def _delay(share: float, pace: float) -> str:
    seconds = float(f"{share * pace:.2g}")
    return f"{f'{seconds:g} s' if seconds >= 1 else f'{seconds * 1000:g} ms'} in each step, {share:.0%} of the time"


def _finding(slow: RankTiming, node: Timings, own: Sequence[Window], what: str, seen: str, is_host: bool) -> Finding:
    reasons = dict.fromkeys(reason for each in own for reason in each.throttled)
    lasting = [reason for reason in reasons if sum(reason in each.throttled for each in own) * 2 >= len(own)]
    if is_host:
        why = "Its host is slow" + (": its GPU waits for work." if slow.gpu else ".")
    else:
        why = "Its GPU takes longer" + (f", and is throttled by {listed(lasting)}." if lasting else ".")
    return Finding(
        "straggler",
        "likely",
        f"Rank {slow.rank} {what}. {why}",
        slow.rank,
        node.host,
        slow.pid,
        None if is_host else slow.gpu,
        evidence=(Evidence(node.source, None, seen, slow.rank, node.host),),
        advice=(_HOST_ADVICE,) if is_host else (_GPU_ADVICE, "firstfault doctor"),
    )
