"""How far a job's training had got. Part of the report."""

from firstfault.core.values import value_type


@value_type
class LastCheckpoint:
    """The last one that the job was seen to write to its end, and that still exists if any does."""

    path: str
    step: int
    time: str | None = None
    gone: bool = False
    """It has since been deleted, or moved to another folder."""


@value_type
class Progress:
    """Of the rank that is furthest behind."""

    step: int
    """How many optimizer steps the GPU had finished."""
    exact: bool = True
    """False where more may have."""
    in_update: bool = False
    """The job stopped where an optimizer's step may have been half done."""
    seconds_per_step: float | None = None
    time: str | None = None
    """When the last finished step was launched."""
    checkpoint: LastCheckpoint | None = None
    unsaved_steps: int | None = None
    unsaved_seconds: float | None = None
    """With `unsaved_steps`: the work since `checkpoint`, which a failure loses. None if that is gone."""
