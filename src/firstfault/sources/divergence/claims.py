"""From the streaks that the agent noted to a finding. What the job printed is the claim of `sources.logs`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from firstfault.catalogue import Trait, get, has
from firstfault.core.claim import Basis, Claim, Concern, Failure, Followup
from firstfault.core.report import Evidence, Finding
from firstfault.core.wording import counted
from firstfault.sources.steps.claims import current
from firstfault.sources.steps.facts import Streak, Training

_CAUSE = get("diverged")
_READINGS = 4
# A loss scaler starts high and halves its scale at each overflow, so many gradients in a row can be infinite.
_STEPS = {"loss": 8, "gradient norm": 32}


def claims_of(trainings: Sequence[Training]) -> Iterator[Claim]:
    """It is the failure of a job that ran on or was stopped, and a warning beside any other."""
    if not (finding := divergence_in(trainings)):
        return

    def given(found: Sequence[Finding]) -> list[Claim]:
        if found and not has(found[0].cause, Trait.STOP | Trait.LASTING):
            return [Concern(Basis.PROGRESS, finding)]
        return [Failure(Basis.PROGRESS, finding, fatal=True)]

    yield Followup(Basis.PROGRESS, given)


def divergence_in(trainings: Sequence[Training]) -> Finding | None:
    """Once one streak has lasted, the earliest that is still open tells where it began."""
    streaks = [(streak, each) for each in current(trainings) for streak in each.notes.streaks if _is_open(streak, each)]
    if not any(_has_lasted(streak) for streak, _ in streaks):
        return None
    streak, training = min(streaks, key=lambda pair: (pair[0].first, pair[0].kind != "loss"))
    # Ranks share their gradients, so one is named only if it was ahead of the others.
    is_alone = all(each is training for other, each in streaks if other.first == streak.first)
    rank = training.notes.rank if is_alone and any(each is not training for _, each in streaks) else None
    what, interval = "NaN" if streak.is_nan else "infinite", _interval(streak)
    said = f"`{streak.name}` was not finite in {counted(streak.count, 'reading')}, up to step {streak.last}"
    note = f"The job reads it every {interval} steps, so it may have begun up to {interval - 1} sooner."
    return Finding(
        _CAUSE.id,
        "likely",
        f"The {streak.kind} became {what} at step {streak.first}, and stayed so.",
        rank=rank,
        host=training.host if is_alone else None,
        action=_CAUSE.action,
        evidence=(Evidence(training.source, None, said, training.notes.rank, training.host, site=streak.site),),
        advice=(*_resumption(streak, trainings), *_CAUSE.advice, *_RERUN),
        site=streak.site,
        notes=(note,) if interval > 1 else (),
        step=streak.first,
    )


_RERUN = ("To find the operator that makes the first NaN:", _CAUSE.settle)


def _interval(streak: Streak) -> int:
    return round((streak.last - streak.first) / max(streak.count - 1, 1))


def _has_lasted(streak: Streak) -> bool:
    """Steps that a scaler skips are not counted, but each has its reading."""
    return streak.count >= _READINGS and max(streak.count, streak.last - streak.first + 1) >= _STEPS[streak.kind]


def _is_open(streak: Streak, training: Training) -> bool:
    return streak.count > 1 and training.position.host_step <= streak.last + 2 * _interval(streak) + 1


def _resumption(streak: Streak, trainings: Sequence[Training]) -> list[str]:
    """A loss is bad one step after the update that spoiled the weights."""
    saved = [each.notes.checkpoint for each in trainings if each.notes.checkpoint]
    last = max(saved, key=lambda each: each.time, default=None)
    if last is None or last.step < streak.first - max(_interval(streak), 1) + (streak.kind != "loss"):
        return []
    doubt = "is probably" if last.step >= streak.first else "may be"
    return [f"The last checkpoint, of step {last.step}, {doubt} ruined. Keep older ones from being rotated away."]
