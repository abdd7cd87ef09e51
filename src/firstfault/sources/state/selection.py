"""Which of a process's tensors belong to the last step that its GPU finished. No I/O."""

from collections.abc import Iterator, Sequence

from firstfault.core.values import value_type
from firstfault.core.wording import listed
from firstfault.sources.state.facts import DTYPES, Entry, Layout, RankState, Refusal, ScheduleRecord, StepRecord
from firstfault.sources.steps.facts import Training

_NAMED = 3


@value_type
class Selection:
    """One process's state at one step."""

    step: int
    entries: tuple[Entry, ...]
    host: RankState


def finished_update(training: Training | None) -> int:
    """Its number. Raises `Refusal` unless the tensors are known to be as it left them."""
    if training is None or training.notes.uncounted:
        raise Refusal("the job's steps could not be counted")
    position = training.position
    if position.torn or not position.exact:
        raise Refusal(f"the optimizer may have been in the middle of step {position.step + 1:,}, and left it half done")
    if position.finished is None:
        raise Refusal("the job had finished no step")
    return position.finished.number


def select(training: Training, layout: Layout, freed: bytes, step: StepRecord, schedule: ScheduleRecord) -> Selection:
    """Raises `Refusal`."""
    position = training.position
    if (len(step.values), len(step.steps)) != (len(layout.small), len(layout.optimizers)):
        raise Refusal("the optimizers changed after the last step that the GPU finished")
    existing = [(entry, flag) for entry, flag in zip(layout.entries, freed, strict=True) if entry.first <= step.number]
    kept: list[Entry] = []
    lost: list[Entry] = []
    for entry, is_freed in existing:
        is_ahead = entry.device < 0 and bool(position.pending)
        (lost if is_freed or is_ahead or entry.since > step.number or entry.dtype not in DTYPES else kept).append(entry)
    if needed := next((entry for entry in lost if entry.is_needed), None):
        why = "has been replaced, freed or changed since" if needed.dtype in DTYPES else f"is {needed.dtype} at"
        raise Refusal(f"{needed.name} {why} step {position.step:,}, the last that the GPU finished")
    if not any(entry.is_needed for entry in kept) and not layout.is_split:
        raise Refusal("the model changed after the last step that the GPU finished")
    doubts = (*layout.doubts, *_between_optimizers(training, step), *_changed(schedule))
    unrestored = tuple(_unrestored(kept, [*(entry.name for entry in lost), *layout.unsaved]))
    return Selection(position.step, tuple(kept), host_state(layout, step, schedule, doubts, unrestored))


def host_state(
    layout: Layout,
    step: StepRecord,
    schedule: ScheduleRecord,
    doubts: Sequence[str] = (),
    unrestored: Sequence[str] = (),
) -> RankState:
    values = (
        (name, key, dtype, value)
        for (names, key, dtype), value in zip(layout.small, step.values, strict=False)
        for name in names
    )
    return RankState(
        step.generators, schedule, tuple(values), tuple(doubts), tuple(unrestored), 0, step.steps, step.counts
    )


def _changed(schedule: ScheduleRecord) -> Iterator[str]:
    if schedule.changed:
        yield f"the job changes {schedule.changed} outside the optimizer, so it may not be as that step left it"


def _between_optimizers(training: Training, step: StepRecord) -> Iterator[str]:
    last = training.position.finished
    if last and (step.is_between or last.step == max(step.steps) == min(step.steps) + 1):
        yield f"only some of the optimizers had made step {max(step.steps):,}"


def _unrestored(kept: Sequence[Entry], lost: Sequence[str]) -> Iterator[str]:
    yield "The data loader's position is not saved."
    if buffers := [entry.name for entry in kept if not entry.is_needed and entry.file != "optimizer"]:
        yield f"The failed step may already have updated the buffers ({listed(buffers, _NAMED)})."
    if lost:
        yield f"Not saved: {listed(lost, _NAMED)}."
