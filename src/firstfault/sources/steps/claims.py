"""From each process's training to the job's."""

from collections.abc import Iterator, Sequence

from firstfault.core.claim import Addition, Basis, Claim, Context, Detail, Followup
from firstfault.core.progress import LastCheckpoint, Progress
from firstfault.core.times import timestamp
from firstfault.sources.source import Case
from firstfault.sources.steps.facts import KIND, VERSION, Training


def trainings_in(case: Case) -> list[Training]:
    """For `case.facts`."""
    return case.parts(KIND, VERSION, Training)


def claims_of(trainings: Sequence[Training]) -> Iterator[Claim]:
    """The job's progress, and each finding's step."""
    if not trainings:
        return
    ended = all(each.ended for each in trainings)
    yield Detail(Basis.PROGRESS, lambda found: Addition(step=step_of(trainings, found.pid, found.host, found.rank)))
    yield Followup(
        Basis.PROGRESS,
        lambda found: [Context(Basis.PROGRESS, progress=progress_of(trainings, stopped=ended or bool(found)))],
    )


def current(trainings: Sequence[Training]) -> list[Training]:
    """Each rank's latest process whose steps were all counted. Those before a restart are left out."""
    latest = {each.notes.rank: each for each in sorted(trainings, key=lambda each: each.started)}
    newest = max((each.started for each in latest.values()), default=0.0)
    return [each for each in latest.values() if not each.notes.uncounted and not (each.ended and each.seen < newest)]


def progress_of(trainings: Sequence[Training], *, stopped: bool) -> Progress | None:
    """None for a job that made no step. One that has not `stopped` is inside an update all the time, and harmlessly."""
    ranks = current(trainings)
    if not ranks:
        return None
    last = min(ranks, key=lambda each: each.position.step)
    step, update = last.position.step, last.position.finished
    # A checkpoint from before a restart counts only if the job went on from it.
    written = filter(None, (each.notes.checkpoint for each in trainings))
    usable = (each for each in written if each.step <= step or each.time >= last.started)
    saved = max(usable, key=lambda each: (not each.is_gone, each.time), default=None)
    kept = saved if saved and not saved.is_gone else None
    return Progress(
        step,
        last.position.exact,
        stopped and any(each.position.torn for each in ranks),
        last.pace and float(f"{last.pace:.3g}"),
        timestamp(update.ended) if update else None,
        LastCheckpoint(saved.path, saved.step, timestamp(saved.time), saved.is_gone) if saved else None,
        max(step - kept.step, 0) if kept else None,
        round(max(update.ended - max(kept.time, last.started), 0.0), 1) if kept and update else None,
    )


def step_of(trainings: Sequence[Training], pid: int | None, host: str | None, rank: int | None) -> int | None:
    """The step of the process that a finding is about, or else the job's. None where it is not known exactly."""
    ranks = current(trainings)
    own = [each for each in ranks if (each.pid, each.host) == (pid, host) or None is not rank == each.notes.rank]
    position = min((each.position for each in own or ranks), key=lambda each: each.step, default=None)
    return position.step if position and position.exact else None
