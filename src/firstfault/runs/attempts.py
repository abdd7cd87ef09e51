"""Sorts the watchers' folders into attempts."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from firstfault.core.run import Run
from firstfault.runs.discovery import RunFolder

_SAME_ATTEMPT_SECONDS = 30
"""Nodes' watchers don't start together."""
_SEEN_LAG_SECONDS = 15

_Attempt = list[tuple[Run, RunFolder]]


def attempts_of(folders: Sequence[RunFolder]) -> list[list[RunFolder]]:
    """Oldest first. The launcher's name for a start decides; without one, runs that overlap in time go together."""
    runs = sorted(((folder.run, folder) for folder in folders if folder.run), key=lambda pair: _began(pair[0]))
    named: dict[tuple[str, int], _Attempt] = defaultdict(list)
    by_meeting: dict[str | None, _Attempt] = defaultdict(list)
    repeats: Counter[tuple[str, int | None]] = Counter()
    last_seen: dict[tuple[str, int | None], float] = defaultdict(lambda: -math.inf)
    for run, folder in runs:
        if run.group:
            named[run.group, 0].append((run, folder))
        elif run.start:  # A task that runs several commands in turn makes several attempts.
            task = run.start, run.task
            repeats[task] += _began(run) > last_seen[task]
            last_seen[task] = max(
                last_seen[task], run.seen + run.clock_offset + (0 if run.ended else _SEEN_LAG_SECONDS)
            )
            named[run.start, repeats[task]].append((run, folder))
        else:
            by_meeting[run.meeting].append((run, folder))
    unnamed = by_meeting.pop(None, [])
    attempts = [*named.values()]
    for met in by_meeting.values():  # Where no place was taken twice there was one start, whatever the clocks say.
        attempts += [met] if len({(run.host, run.task) for run, _ in met}) == len(met) else _by_time(met, [])
    attempts = _by_time(unnamed, attempts)
    attempts.sort(key=lambda attempt: min(_began(run) for run, _ in attempt))
    grouped = [[folder for _, folder in attempt] for attempt in attempts] or [[]]
    grouped[-1] += [folder for folder in folders if not folder.run]
    return grouped


def _began(run: Run) -> float:
    return run.started + run.clock_offset


def _by_time(runs: _Attempt, known: list[_Attempt]) -> list[_Attempt]:
    """A node that failed before its ranks met has no name for the job, and joins an attempt that lacks its host."""
    attempts: list[_Attempt] = []
    for run, folder in runs:
        lacking = (each for each in known if not each[0][0].start and all(run.host != other.host for other, _ in each))
        home = next((each for each in (*lacking, *attempts[-1:]) if _goes_with(run, each)), None)
        if home is None:
            attempts.append(home := [])
        home.append((run, folder))
    return [*known, *attempts]


def _goes_with(run: Run, attempt: _Attempt) -> bool:
    same_host = [other for other, _ in attempt if other.host == run.host]
    others, slack = (same_host, 0) if same_host else ([other for other, _ in attempt], _SAME_ATTEMPT_SECONDS)
    is_after = _began(run) > max(other.seen + other.clock_offset for other in others) + slack
    return not is_after and run.seen + run.clock_offset + slack >= min(map(_began, others))
