"""From a command and its settings to an answer."""

import shutil
import signal
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from firstfault import catalogue
from firstfault.core.errors import FirstfaultError
from firstfault.core.wording import counted
from firstfault.isolate.answer import Answer
from firstfault.isolate.conclusion import account, summarise
from firstfault.isolate.covering import covering_set
from firstfault.isolate.failure import EXIT, TIMEOUT, Failure
from firstfault.isolate.journal import Journal, digest
from firstfault.isolate.judge import Judge
from firstfault.isolate.progress import Progress
from firstfault.isolate.search import Search
from firstfault.isolate.settings import Plan, Point
from firstfault.isolate.switches import SWITCHES
from firstfault.isolate.trial import Runner
from firstfault.isolate.trial_pool import Budget, TrialPool

_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_MOST_PARALLEL = 256
_LONGEST_TIMEOUT = 30 * 86400


@dataclass(frozen=True)
class Options:
    switches: bool
    explore: int | None
    cause: str | None
    match: str | None
    parallel: int
    budget: Budget
    timeout: float
    attempts: int
    confidence: float
    folder: Path | None
    resume: bool | None


def isolate(plan: Plan, options: Options) -> tuple[Answer, int | None]:
    """The answer, and the signal that cut the search short, if one did."""
    _check(plan, options)
    rows = covering_set([setting.samples for setting in plan.settings], options.explore) if options.explore else []
    folder = options.folder or Path("firstfault-runs", f"isolate-{digest(plan.command)}")
    runner = Runner(options.timeout)
    with (
        closing(Journal(folder, plan.command, options.timeout, resume=options.resume)) as journal,
        _cancelling(runner) as signals,
        Progress() as progress,
    ):
        pool = TrialPool(plan, journal, runner, progress, options.parallel, options.budget)
        if journal.notice:
            progress.print(journal.notice)
        progress.stage("exploring" if rows else "checking that it fails")
        pool.target = _explore(pool, rows, options) if rows else _reproduce(pool, options)
        if pool.target:
            progress.stage("searching")
            (judge := Judge(pool, options.confidence)).recall(rows)
            found = Search(plan.settings, pool.base, judge).run(SWITCHES if options.switches else ())
            answer = summarise(pool, judge, found, rows)
        else:
            answer = account(pool, rows)
        if not pool.is_short:
            journal.finish()
    if answer.outcome == "no-failure" and not rows:
        raise FirstfaultError(_why_not_reproduced(answer, options))
    return answer, signals[0] if signals and pool.is_short else None


def _check(plan: Plan, options: Options) -> None:
    program = plan.invocation((0,) * len(plan.settings))
    findable = shutil.which(program.arguments[0], path=dict(program.variables).get("PATH"))
    for is_fine, complaint in [
        (plan.settings or options.switches, "give a --vary NAME=BAD,OTHER, or --switches"),
        (options.explore is None or options.explore >= 1, "--explore must be 1 or more: 2 covers every pair of values"),
        (options.explore is None or plan.settings, "--explore needs settings: give them with --vary"),
        (1 <= options.parallel <= _MOST_PARALLEL, f"--parallel must be from 1 to {_MOST_PARALLEL}"),
        (0 < options.timeout <= _LONGEST_TIMEOUT, "--timeout must be above 0 seconds and at most 30 days"),
        (options.attempts >= 1, "--attempts must be 1 or more"),
        (0.5 <= options.confidence <= 0.9999, "--confidence must be from 0.5 to 0.9999"),
        (
            options.cause in (None, TIMEOUT, EXIT, *catalogue.IDS),
            f"--cause {options.cause}: give {TIMEOUT}, {EXIT}, or an id that firstfault causes lists",
        ),
        (findable, f"{program.arguments[0]}: command not found, or not executable"),
    ]:
        if not is_fine:
            raise FirstfaultError(complaint)


@contextmanager
def _cancelling(runner: Runner) -> Iterator[list[int]]:
    """A signal ends the trials. The search then runs to its end on what is known."""
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        runner.cancel()

    heeded = (number for number in _STOPPING if signal.getsignal(number) != signal.SIG_IGN)
    before = {number: signal.signal(number, stop) for number in heeded}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _wanted_failure(pool: TrialPool, point: Point, options: Options) -> Failure | None:
    failures = (trial.failure for trial in pool.trials(point) if trial.failure)
    matching = (failure for failure in failures if (options.match or "") in failure.summary)
    return next((f for f in matching if (f.cause == options.cause if options.cause else f.cause != TIMEOUT)), None)


def _reproduce(pool: TrialPool, options: Options) -> Failure | None:
    while not (failure := _wanted_failure(pool, pool.base, options)):
        trials = pool.trials(pool.base)
        has_hung = any(trial.failure and trial.failure.cause == TIMEOUT for trial in trials)
        count = min(pool.slots, options.attempts - len(trials)) if trials else 1
        if count <= 0 or has_hung or not pool.run([pool.base] * count):
            break
    return failure


def _explore(pool: TrialPool, rows: Sequence[Point], options: Options) -> Failure | None:
    """Run every row. Of their failures, one with a named cause beats what may be only a refused combination."""
    pool.run([row for row in rows if not pool.trials(row)])
    failures = {row: failure for row in rows if (failure := _wanted_failure(pool, row, options))}
    pool.base = min(failures, key=lambda row: failures[row].vagueness, default=pool.base)
    return failures.get(pool.base)


def _why_not_reproduced(answer: Answer, options: Options) -> str:
    if any(seen.cause == TIMEOUT for seen in answer.other_failures):
        return (
            f"with the first values the command was still running after {options.timeout:g} s: "
            f"raise --timeout, or isolate the hang with --cause {TIMEOUT}"
        )
    if answer.other_failures:
        seen, wanted = answer.other_failures[0], " and ".join(filter(None, [options.cause, options.match]))
        return f"with the first values the command never failed with {wanted}, but with {seen.cause}: {seen.summary}"
    return (
        f"with the first values the command did not fail in {counted(answer.trials, 'trial')}: "
        "put the failing values first, raise --attempts for a rare failure, or look for one with --explore 2"
    )
