"""Cites the machine's saved facts. They reorder causes that are only possible, and never make one surer.

The facts are the watcher's. A job inherits them, but may have changed its limits or started a container since.
"""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from firstfault import catalogue
from firstfault.core.claim import Addition, Basis, Claim, Context, Detail
from firstfault.core.report import Evidence, Finding, Version
from firstfault.core.run import Run
from firstfault.host.system import size_of
from firstfault.sources.machine.packages import Packages

Facts = Mapping[str, str]

_MOST_HOSTS = 4
_AMPLE = 1 << 30
_DOCKER_SHM = 64 << 20


class _Leaning(NamedTuple):
    """A fact that speaks for a cause (1) or against it (-1). `what` follows "When the job started, "."""

    weight: int
    what: str


def _locked_memory(facts: Facts) -> _Leaning | None:
    limit = size_of(facts.get("locked-memory limit", ""))
    if limit is None:
        return None
    if math.isinf(limit):
        return _Leaning(-1, "locked memory was unlimited, so look for something in the job that lowers the limit")
    if limit < _AMPLE and any(state.startswith("ACTIVE") for state in _ports(facts).values()):
        return _Leaning(1, f"locked memory was limited to {facts['locked-memory limit']}, which is little for RDMA")
    return None


def _shared_memory(facts: Facts) -> _Leaning | None:
    size = size_of(facts.get("/dev/shm size", ""))
    if size is None or size > _DOCKER_SHM:
        return None
    return _Leaning(1, f"/dev/shm held only {facts['/dev/shm size']}")


def _fabric(facts: Facts) -> _Leaning | None:
    """A port that is down may never have been cabled. One that has a link and is not active is meant to work."""
    waiting = [name for name, state in _ports(facts).items() if state.startswith(("INIT", "ARMED"))]
    return _Leaning(1, f"{waiting[0]} had a link but was not active") if waiting else None


def _ports(facts: Facts) -> dict[str, str]:
    return {name: state for name, state in facts.items() if name.startswith("RDMA port ")}


_LEANINGS: dict[str, Callable[[Facts], _Leaning | None]] = {
    "locked-memory limit": _locked_memory,
    "/dev/shm size": _shared_memory,
    "RDMA port .*": _fabric,
}
"""By a cause's `machine_facts`."""


def claims_of(runs: Sequence[Run], packages: Sequence[Packages] = ()) -> Iterator[Claim]:
    """The first machine's versions, and for each finding the facts that bear on it."""
    facts = {**(packages[0].versions if packages else {}), **runs[0].machine}
    yield Context(Basis.RECORDING, versions=tuple(Version(*fact) for fact in facts.items()), order=1)
    yield Detail(Basis.MACHINE, lambda finding: _cite(finding, runs))


def _cite(finding: Finding, runs: Sequence[Run]) -> Addition | None:
    """Another machine's facts are cited under its name, and weigh nothing."""
    if not (names := catalogue.get(finding.cause).machine_facts):
        return None
    own = [run for run in runs if finding.host is None or _short(run.host) == _short(finding.host)]
    cited = Addition(evidence=tuple(_evidence(names, own or runs)))
    lean = _LEANINGS.get(names)
    leanings = [(leaning, run) for run in own if lean and (leaning := lean(run.machine))]
    if not leanings:
        return cited
    leaning, run = max(leanings, key=lambda pair: pair[0].weight)
    if leaning.weight < 0 and len(leanings) < len(own):
        return cited
    note = f"When the job started on {run.host}, {leaning.what}."
    return replace(cited, notes=(note,), weight=leaning.weight)


def _short(host: str) -> str:
    return host.partition(".")[0]


def _evidence(names: str, runs: Sequence[Run]) -> Iterator[Evidence]:
    """One line for each different answer, the rarest first: of many nodes, the odd one out is the one to see."""
    holders: dict[str, list[Run]] = {}
    for run in runs:
        facts = (f"{name}: {value}" for name, value in run.machine.items() if re.fullmatch(names, name))
        if text := "; ".join(facts):
            holders.setdefault(text, []).append(run)
    for text, (first, *others) in sorted(holders.items(), key=lambda item: len(item[1]))[:_MOST_HOSTS]:
        more = len({run.host for run in others} - {first.host})
        where = first.host + (f" and {more} more" if more else "")
        yield Evidence(first.source or "run.json", None, f"on {where}, {text}", host=None if more else first.host)
