"""Saves the state of a group of processes: one replica of DDP, every rank's shards, or each process's own."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from firstfault.device.memory import Unreadable
from firstfault.runs.signal_files import wait_until
from firstfault.sources.state.facts import Layout, Manifest, Refusal, Rescue
from firstfault.sources.state.selection import Selection, host_state
from firstfault.sources.state.staging import Staging
from firstfault.sources.state.trainee import Trainee, settle

_LOOK_SECONDS = 2
"""It needs the GIL, which a thread that is stuck may hold."""
_PEERS_SECONDS = 300
_SILENT_PEERS_SECONDS = 30


def rescue(group: Sequence[Trainee], doubts: Sequence[str], top: Path, token: str) -> Iterator[Rescue]:
    """`doubts` hold for all of it. `token` is the same on every node of the job."""
    asked = [each.journal for each in group if each.journal.ask_to_look()]
    settle(group)
    wait_until(lambda: all(each.has_looked() for each in asked), _LOOK_SECONDS)
    try:
        layout = group[0].journal.layout()
    except Refusal as refusal:
        yield Rescue(problem=str(refusal))
        return
    if layout.is_split:
        yield from _attempt(partial(_shards, group, doubts, top, token))
    elif layout.is_replica:
        yield from _attempt(partial(_replica, group, doubts, Staging(top, token)))
    else:
        for trainee in group:
            yield from _attempt(partial(_own, trainee, doubts, Staging(top, f"{token}-{trainee.process.pid}")))


def _attempt(save: Callable[[], tuple[Path, Manifest] | None]) -> Iterator[Rescue]:
    try:
        if saved := save():
            yield Rescue(os.fspath(saved[0]), saved[1])
    except Refusal as refusal:
        yield Rescue(problem=str(refusal))
    except Unreadable as problem:
        yield Rescue(problem=f"its memory was not read: {problem}")
    except OSError as error:
        yield Rescue(problem=f"it could not be written ({error.strerror})")


@contextlib.contextmanager
def _whole_or_absent(staging: Staging) -> Iterator[None]:
    try:
        yield
    except BaseException:
        staging.discard()
        raise


def _write(trainee: Trainee, selection: Selection, doubts: Sequence[str], staging: Staging) -> Layout:
    layout = trainee.journal.layout()
    with trainee.memory(selection.entries) as memory_of:
        state = staging.write_tensors(layout, selection, memory_of)
    after = trainee.select()
    if (after.step, after.entries) != (selection.step, selection.entries):
        raise Refusal("the process went on training while its state was being read")
    own = state.doubts or trainee.overwrites(selection.entries)
    staging.add(layout.rank or 0, replace(state, doubts=(*doubts, *own)))
    return layout


def _own(trainee: Trainee, doubts: Sequence[str], staging: Staging) -> tuple[Path, Manifest]:
    selection = trainee.select()
    staging.claim()
    with _whole_or_absent(staging):
        layout = _write(trainee, selection, doubts, staging)
        return staging.publish("state" if layout.world == 1 else f"state-rank-{layout.rank}", selection.step, layout)


def _replica(group: Sequence[Trainee], doubts: Sequence[str], staging: Staging) -> tuple[Path, Manifest] | None:
    """The furthest that is whole, and a live one before one that faulted. None if another node has it."""
    whole: list[tuple[Trainee, Selection]] = []
    failure: Exception | None = None
    for trainee in group:
        try:
            whole.append((trainee, trainee.select()))
        except Refusal as refusal:
            failure = failure or refusal
    for trainee, selection in sorted(
        whole, key=lambda pair: (-pair[1].step, bool(pair[0].held or pair[1].host.doubts))
    ):
        if not staging.claim():
            return None
        try:
            with _whole_or_absent(staging):
                layout = _write(trainee, selection, doubts, staging)
                for other in (each for each in group if each is not trainee):
                    with contextlib.suppress(Refusal):
                        theirs, records = other.journal.layout(), other.journal.step(selection.host.schedule.number)
                        staging.add(theirs.rank or 0, replace(host_state(theirs, *records), values=()))
                absent = layout.world - len(staging.ranks())
                unrestored = [f"The random generators of {absent:,} of the ranks are not saved."] if absent else []
                return staging.publish("state", selection.step, layout, unrestored)
        except (Refusal, Unreadable) as problem:
            failure = problem
    raise failure or Refusal("no replica was found")


def _shards(group: Sequence[Trainee], doubts: Sequence[str], top: Path, token: str) -> tuple[Path, Manifest] | None:
    """The watcher that has rank 0 waits for the others, and gives the folder its name. The others return None."""
    selections = [trainee.select() for trainee in group]
    if len(steps := sorted({each.step for each in selections})) > 1:
        raise Refusal(f"the ranks' shards are of different steps, {steps[0]:,} to {steps[-1]:,}")
    staging = Staging(top, f"{token}-{steps[0]}")
    staging.claim()
    with _whole_or_absent(staging):
        with ThreadPoolExecutor(len(group)) as pool:
            layouts = list(pool.map(lambda one, chosen: _write(one, chosen, doubts, staging), group, selections))
        if all(layout.rank for layout in layouts):
            return None
        world = layouts[0].world
        wait_until(lambda: len(_writers(staging)) >= world, _SILENT_PEERS_SECONDS)
        wait_until(lambda: len(staging.ranks()) >= len(_writers(staging)), _PEERS_SECONDS)
        if (count := len(staging.ranks())) < world:
            raise Refusal(f"only {count:,} of the {world:,} ranks gave their shards of step {steps[0]:,}")
        return staging.publish("state", steps[0], layouts[0])


def _writers(staging: Staging) -> set[str]:
    """The ranks that have begun."""
    return {path.stem.split("-")[1] for path in staging.path.rglob("rank-*")}
