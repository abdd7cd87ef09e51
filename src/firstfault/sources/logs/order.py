"""Which event came first, as far as the logs can tell."""

import math

from firstfault.sources.logs.facts import LogEvent


def when(event: LogEvent) -> tuple[float, int, int]:
    """A key that sorts events by time, and by file and line where times are equal or unknown."""
    return (math.inf if event.seconds is None else event.seconds, event.file, event.position)


def same_process(one: LogEvent, other: LogEvent) -> bool:
    """False only when the logs show two different processes."""
    pairs = ((one.evidence.rank, other.evidence.rank), (one.evidence.host, other.evidence.host))
    return all(mine is None or theirs is None or mine == theirs for mine, theirs in pairs)


def precedes(one: LogEvent, other: LogEvent) -> bool:
    """Whether `one` is known to be the earlier. Ranks write at their own pace, so their lines' order proves nothing."""
    if one.file == other.file and same_process(one, other):
        return one.position < other.position
    if one.seconds is None or other.seconds is None:
        return False
    stamped = one.evidence.time is not None and other.evidence.time is not None
    return one.seconds < other.seconds and (stamped or one.file != other.file)


def same_chain(one: LogEvent, other: LogEvent) -> bool:
    """Whether both are exceptions of one chain."""
    return bool(one.trace) and (one.file, one.trace.chain) == (other.file, other.trace.chain)
