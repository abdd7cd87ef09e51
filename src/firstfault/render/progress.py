"""A job's progress, in words."""

from firstfault.core.progress import Progress
from firstfault.core.wording import counted, duration_text


def describe_progress(progress: Progress, *, failed: bool) -> str:
    """The step, the pace, and the work since the last checkpoint."""
    steps = ("" if progress.exact else "At least ") + counted(progress.step, "optimizer step")
    pace = progress.seconds_per_step
    each = "" if not pace else f", at {pace * 1000:.3g} ms each" if pace < 0.9995 else f", at {pace:,.1f} s each"
    sentences = [f"{steps} finished{each}."]
    if progress.in_update:
        sentences.append("The next may be half done.")
    if (saved := progress.checkpoint) and saved.gone:
        sentences.append(f"No checkpoint is left where it was written. The last, of step {saved.step:,}, was")
        sentences.append(saved.path)
    elif saved:
        took = f" ({duration_text(progress.unsaved_seconds)})" if progress.unsaved_seconds else ""
        unsaved = f"{counted(progress.unsaved_steps, 'step')}{took}" if progress.unsaved_steps else "nothing"
        sentences.append(f"{'Lost' if failed else 'Unsaved'} since the checkpoint of step {saved.step:,}: {unsaved}.")
        sentences.append(f"It was written to {saved.path}")
    else:
        sentences.append("No checkpoint was seen.")
    return " ".join(sentences)
