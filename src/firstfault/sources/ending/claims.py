"""What the way a job ended shows on its own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from firstfault import catalogue
from firstfault.catalogue import Trait, has
from firstfault.core.claim import (
    Addition,
    Basis,
    Claim,
    Detail,
    Failure,
    Fate,
    Followup,
    gap,
)
from firstfault.core.report import Confidence, Evidence, Finding
from firstfault.core.run import CRASH_SIGNALS, Run
from firstfault.core.times import timestamp
from firstfault.core.wording import signal_name

_NO_FAILURE = frozenset({"SIGPIPE"})
_ORDERS = ("SIGTERM", "SIGINT", "SIGHUP")
_STILL_RUNNING = "The job's end was not recorded: it is still running, or its watcher was killed."
_LOST_ENGINE = "The server exited with 0 all the same, as vLLM does when its engine has died."
_KILL_0 = ("Look in the job's scripts for `kill 0` or `killpg`, which end a whole process group.",)
_BY_A_SHELL = 128
"""A shell exits with this plus the number of the signal that ended its command."""


def claims_of(runs: Sequence[Run], last_words: Callable[[Run], Sequence[Evidence]], *, live: bool) -> Iterator[Claim]:
    """`runs` are those of one attempt."""
    unseen = next((run for run in runs if not run.ended), None)
    has_failed = any(run.exit_code or run.signal or run.status_unknown or run.lost_engine for run in runs)
    yield Fate(Basis.EXIT_STATUS, "other" if has_failed else "unseen" if unseen else "succeeded")
    if by_signal := next(filter(None, map(_by_signal, runs)), ()):
        yield Failure(Basis.EXIT_STATUS, by_signal[0], by_signal[1:])
    elif first := min((run for run in runs if run.exit_code), key=lambda r: r.seen + r.clock_offset, default=None):
        yield Failure(Basis.EXIT_STATUS, _by_status(first, last_words(first)))
    if any(run.lost_engine for run in runs):
        yield Detail(Basis.EXIT_STATUS, lambda _: Addition(notes=(_LOST_ENGINE,)))
    for order, (text, source) in enumerate({text: run.source for run in runs[::-1] for text in run.gaps}.items()):
        yield gap(Basis.EXIT_STATUS, text, source, order=order, unsettles=not live)
    if unseen and not live:
        yield Followup(Basis.EXIT_STATUS, lambda found: _still_running(unseen, found))


def _still_running(run: Run, found: Sequence[Finding]) -> Iterator[Claim]:
    """Of a GPU's fault and of a hang, it is no news that the job lives on."""
    if not any(any(each.number for each in one.launches) or has(one.cause, Trait.WAITING) for one in found[:1]):
        yield gap(Basis.EXIT_STATUS, _STILL_RUNNING, run.source, order=len(run.gaps))


def _by_status(run: Run, said: Sequence[Evidence]) -> Finding:
    code = run.exit_code or 0
    if stop := next((name for name in run.received if name in _ORDERS and run.senders.get(name) != "unknown"), None):
        return _finding(run, "preempted", "likely", f"The job got {stop} from outside, and exited with {code}.")
    found = _finding(run, "error-exit", "likely", f"The job exited with status {code}.")
    if _BY_A_SHELL < code < _BY_A_SHELL + 32:
        note = f"A shell exits with {code} when {signal_name(code - _BY_A_SHELL)} has ended its command."
        found = replace(found, notes=(note,))
    return replace(found, evidence=(*said, *found.evidence))


def _by_signal(run: Run) -> tuple[Finding, ...]:
    name, found = run.signal_name, partial(_finding, run)
    if name is None or name in _NO_FAILURE:
        return ()
    sender = "outside" if name in CRASH_SIGNALS else run.senders.get(name, "outside")
    if sender == "job":
        return (
            found("error-exit", "likely", f"The job was ended by a {name} from one of its own processes.", _KILL_0),
        )
    if sender == "unknown":
        summary = f"The job was ended by {name}. Its sender was gone at once, so it may have been one of the job's own."
        return found("error-exit", "possible", summary, _KILL_0), found("preempted", "possible", summary)
    if name in run.received:
        return (found("preempted", "confirmed", f"The job was stopped from outside, by {name}."),)
    if name in CRASH_SIGNALS:
        return (found("native-crash", "likely", f"The job died of {name}."),)
    if name == "SIGKILL":
        return (
            found("host-out-of-memory", "possible", "The job got SIGKILL, which the out-of-memory killer sends."),
            found("preempted", "possible", "The job got SIGKILL, which a user or a scheduler may have sent."),
        )
    return (found("preempted", "likely", f"The job was ended by {name}, from outside or by one of its own processes."),)


def _finding(run: Run, cause_id: str, confidence: Confidence, summary: str, advice: tuple[str, ...] = ()) -> Finding:
    cause, time = catalogue.get(cause_id), timestamp(run.seen)
    how = f"exited with status {run.exit_code}" if run.exit_code else f"ended by {run.signal_name}"
    evidence = (Evidence(run.source, None, f"the job {how}", host=run.host, time=time),)
    advice = advice or ((cause.settle,) if confidence == "possible" else cause.advice)
    return Finding(
        cause_id, confidence, summary, host=run.host, time=time, action=cause.action, evidence=evidence, advice=advice
    )
