"""What a run's evidence lacks. No records never means no fault."""

from collections.abc import Iterator

from firstfault.recording.facts import Condition
from firstfault.recording.layout import Header, text


def gaps_of(header: Header) -> Iterator[str]:
    """What the recorder had to do without in one process, each as a sentence."""
    if header.conditions & Condition.UNKNOWN_PYTHON:
        which = f"this build of Python {header.python_version}" if header.python else "this Python"
        yield f"Launches have no Python lines: the recorder can't read {which}."
    if header.conditions & Condition.MARKS_REFUSED:
        yield "The driver refused progress marks, so a fault can be narrowed only to the last synchronisation."
    if header.conditions & Condition.UNWATCHED_CALL:
        yield f"The job uses a version of {text(header.unwatched) or 'a driver call'} that the recorder doesn't know."
    if header.conditions & Condition.LOST_LAUNCHES:
        yield "Some launches were not recorded."
