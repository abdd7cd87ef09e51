"""What each place of a crash claims, and what ties it to the job's end."""

import os
import re
import signal
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from firstfault import catalogue
from firstfault.catalogue import Trait
from firstfault.core.claim import CARRIED_ON, Basis, Claim, Concern, Death, Failure
from firstfault.core.grouping import grouped
from firstfault.core.report import Attempt, Evidence, Finding
from firstfault.core.run import Run
from firstfault.core.times import seconds_of
from firstfault.sources.crashes import findings
from firstfault.sources.crashes.facts import Crash

_SOON_SECONDS = 5
_TEARDOWN_SECONDS = 30
_PASSED_ON_SECONDS = 0.5
"""Within this, a shell has exited with the status of a command that crashed."""
_CLOCKS_DIFFER = 30
_MOST_WARNINGS = 5
_RELAYED = "A library aborts like this to pass on a failed collective or a GPU's fault, which was not seen."


def claims_of(
    crashes: Sequence[Crash],
    runs: Sequence[Run],
    ranks: Mapping[tuple[str | None, int | None], int],
    earlier_starts: Sequence[Attempt],
    logged: Sequence[Evidence],
) -> Iterator[Claim]:
    """`ranks` is by host and process id. `logged` are the lines that tell of the job's failure."""
    ordered = [_with_rank(crash, ranks) for crash in sorted(crashes, key=lambda crash: crash.time)]
    deaths = {crash: _death(crash, runs, logged) for crash in ordered}
    # A crash from before a restart, or that the process which did end the job outlived, is not what ended it.
    restarts = (seconds_of(each.time) for each in earlier_starts if each.outcome == "failed")
    restarted = max((time + _SOON_SECONDS for time in restarts if time), default=0)
    decisive = next((crash.time for crash, death in deaths.items() if death.ended_job and not death.aborted), 0)
    past = {crash for crash in ordered if crash.time < restarted and not crash.is_job}
    past |= {
        c for c, death in deaths.items() if c.time < decisive - _SOON_SECONDS and not (death.ended_job or death.relays)
    }
    for order, group in enumerate(_by_place([crash for crash in ordered if crash in past])[:_MOST_WARNINGS]):
        found = findings.finding_of(group, "confirmed")
        yield Concern(Basis.CRASH_HANDLER, replace(found, notes=(*found.notes, CARRIED_ON)), order=order)
    rest = sorted(
        (each for each in ordered if each not in past), key=lambda c: (deaths[c].relays, c.sender is not None)
    )
    for order, group in enumerate(_by_place(rest)):
        # Of several at one place, the job may have outlived the earliest.
        group = [each for each in group if deaths[each].outlived <= deaths[group[-1]].outlived + _CLOCKS_DIFFER]
        first, others = group[0], [crash for crash in rest if crash not in group]
        death = replace(deaths[first], outlived=deaths[group[-1]].outlived)
        found = findings.finding_of(group, "likely" if _has_doubts(first, others) else "confirmed")
        if death.relays:
            found = replace(found, confidence="possible", notes=(*found.notes, _RELAYED))
        full = tuple(_full_storage(found)) if findings.may_be_a_full_disk(first) else ()
        yield Failure(Basis.CRASH_HANDLER, found, full, seconds=first.time, death=death, order=order)


def _with_rank(crash: Crash, ranks: Mapping[tuple[str | None, int | None], int]) -> Crash:
    """A process that was given its rank as an argument has none in its environment."""
    known = (ranks.get((crash.host, crash.pid)), crash.rank, ranks.get((crash.host, crash.parent)))
    return replace(crash, rank=next((rank for rank in known if rank is not None), None))


def _by_place(crashes: Sequence[Crash]) -> list[list[Crash]]:
    return list(grouped(crashes, findings.place_of).values())


def _death(crash: Crash, runs: Sequence[Run], logged: Sequence[Evidence]) -> Death:
    run = next((run for run in runs if os.path.dirname(run.source) == os.path.dirname(crash.source)), None)
    gone = crash.gone_at or crash.time + _TEARDOWN_SECONDS
    outlived = max((run.ended_at or run.seen) - gone, 0.0) if run else 0.0
    number = getattr(signal, crash.fatal_signal, 0)
    passed_on = bool(run and (run.exit_code == 128 + number or run.signal == number)) and outlived <= _PASSED_ON_SECONDS
    named = any(re.search(rf"\bpid\W{{0,8}}(?:s\W+)?{crash.pid}\b", line.text, re.IGNORECASE) for line in logged)
    return Death(
        outlived,
        is_job=crash.is_job,
        ended_job=crash.is_job or passed_on or named,
        aborted=findings.is_abort(crash),
        gave_up=findings.is_deliberate(crash),
        threw=findings.is_uncaught_exception(crash),
        relays=findings.relays_an_error(crash),
        at_exit=crash.at_exit,
        while_stopping=crash.sender is not None or bool(run and run.received),
    )


def _has_doubts(crash: Crash, others: Sequence[Crash]) -> bool:
    """An abort can pass on some other fault, and another node's crash may really have been the earlier."""
    doubts = (findings.is_deliberate, findings.may_be_a_full_disk, findings.is_of_unknown_origin)
    if crash.sender is not None or any(doubt(crash) for doubt in doubts):
        return True
    rivals = (each for each in others if each.host != crash.host and not findings.relays_an_error(each))
    return any(abs(each.time - crash.time) < _CLOCKS_DIFFER for each in rivals)


def _full_storage(crash: Finding) -> Iterator[Finding]:
    for cause in catalogue.all_causes():
        if cause.traits & Trait.FULL_STORAGE:
            summary = "A mapped file that can't grow gives this signal."
            yield replace(
                crash, cause=cause.id, confidence="possible", summary=summary, advice=(cause.settle,), stacks=()
            )
