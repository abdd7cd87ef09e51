"""After each optimizer step, notes the host's state, and any change in where the tensors lie.

So the watcher needs nothing of this process once it has failed: it may be aborted or killed by then.
"""

from __future__ import annotations

import _thread
import os
import socket
import sys
import weakref
from collections.abc import Sequence
from typing import Any

from ..channel import tell
from ..guard import guarded
from ..steps import COUNTER
from ..uncompiled import never_compile
from . import failures, host, journal, server
from .addresses import Addresses, values_of
from .aliases import Aliases
from .layout import Parts, find_parts, parameters_of
from .plain import encode_members
from .schedules import Schedules, noticed
from .shards import Unsupported
from .weights import Marks, Weights

LETTER = b"T"


class Tracker:
    """It holds the job's objects only weakly, so that it keeps no memory alive."""

    def __init__(self, aliases: Aliases) -> None:
        self._aliases = aliases
        self._pid, self._descriptor = 0, -1
        self._optimizers: list[weakref.ref[Any]] = []
        self._parts: list[list[weakref.ref[Any]]] = [[] for _ in Parts._fields]
        self._parameters: list[int] = []
        self._addresses, self._schedules, self._weights = Addresses(-1), Schedules(), Weights()
        self._marks, self._buffers = Marks([], []), list[int]()
        """As the last update left them."""
        self._first_counts: dict[int, dict[str, float]] = {}
        self._turns: dict[int, tuple[int, int]] = {}
        """By an optimizer's address, the highest count of steps at its last two."""
        self._schedule: dict[str, Any] = {"changed": None}
        self._gave_up, self._number = False, 0

    def meet(self, optimizer: Any) -> None:
        """At its first step."""
        self._optimizers = [*(each for each in self._optimizers if each() is not None), weakref.ref(optimizer)]
        self._first_counts[id(optimizer)], self._turns[id(optimizer)] = host.counts(optimizer), (0, 0)

    def begins(self) -> None:
        """The host is about to launch an update."""
        if self._is_tracking():
            with guarded():
                self._note_change(self._marks if self._weights.are_swapped else self._weights.marks(()))

    def stepped(self, number: int) -> None:
        """The host has launched all of this update."""
        if self._gave_up or self._pid not in (0, os.getpid()):
            return
        with guarded():
            self._pid = self._pid or self._connect()
            try:
                self._note_step(number)
            except Exception as error:
                self._gave_up = True
                problem = (
                    str(error) if isinstance(error, Unsupported) else f"the job's state was not understood ({error!r})"
                )
                journal.write(self._descriptor, journal.LAYOUT_AT, {"problem": problem})
                raise

    def scheduled(self, scheduler: Any) -> None:
        """A scheduler's step belongs to the update before it."""
        if self._is_tracking():
            with guarded():
                if self._schedules.stepped(scheduler, optimizers := self._living()):
                    self._note_schedule(optimizers)

    def failed(self) -> None:
        """The job is about to end of an exception. It waits here until its state is saved."""
        if self._pid != os.getpid():
            return
        with guarded():  # A fault that has not surfaced yet must be seen first, as it may have spoilt the state.
            for device in self._addresses.devices:
                sys.modules["torch"].cuda.current_stream(device).query()
        if not self._gave_up:
            with guarded():
                self._note_change(self._last_marks())
            with guarded():
                if self._addresses.has_lost_any or self._weights.buffers() != self._buffers:
                    self._addresses.follow(Parts(*map(_alive, self._parts)), self._living(), self._number)
        with guarded():
            tell(LETTER + b"failed", hold=failures.HOLD_SECONDS)

    def _look(self) -> None:
        """For the watcher, from another thread: a process that hangs, is held or is aborted never gets to `failed`."""
        with guarded():
            if not self._gave_up and not COUNTER.is_updating():
                self._note_change(self._last_marks())

    def _is_tracking(self) -> bool:
        return self._pid == os.getpid() and not self._gave_up

    def _last_marks(self) -> Marks:
        """Lightning takes the weights to the host as it shuts down, which is no change. Nor is freeing the model."""
        optimizers = self._living()
        if None in [each() for each in (*self._parts[0], *self._optimizers[-1:])]:
            return self._marks
        marks = self._weights.marks(optimizers)
        has_left = self._addresses.devices and not any(
            each.is_cuda for one in optimizers for each in parameters_of(one)
        )
        return marks._replace(addresses=self._marks.addresses) if has_left else marks

    def _connect(self) -> int:
        self._descriptor = os.memfd_create("firstfault-state")
        os.ftruncate(self._descriptor, journal.SIZE)
        self._addresses = Addresses(self._descriptor)
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs, open("/proc/self/mem", "rb", buffering=0) as memory:
            tell(LETTER, self._descriptor, theirs.fileno(), memory.fileno())
        # A job may join all that `threading` lists.
        _thread.start_new_thread(server.serve, (ours, self._descriptor, self._look))
        failures.on_failure(self.failed)
        return os.getpid()

    def _living(self) -> list[Any]:
        return _alive(self._optimizers)

    def _note_step(self, number: int) -> None:
        optimizers, self._number = self._living(), number
        self._follow_tensors(optimizers, values := values_of(optimizers))
        steps = [COUNTER.steps.get(id(each), 0) for each in optimizers]
        if COUNTER.latest in self._turns:
            self._turns[COUNTER.latest] = self._turns[COUNTER.latest][1], max(steps)
        turns = (self._turns[id(each)] for each in optimizers)
        record = {
            "number": number,
            "steps": steps,
            "values": [*map(host.small_value, self._addresses.small(values))],
            "generators": host.generators(self._addresses.devices),
            "counts": [dict(host.counts(each).items() - self._first_counts[id(each)].items()) for each in optimizers],
            "is_between": any(max(steps) - last == last - before > 0 for before, last in turns),
        }
        journal.write(self._descriptor, journal.step_at(number, schedule=False), record)
        self._note_schedule(optimizers)

    def _follow_tensors(self, optimizers: Sequence[Any], values: Sequence[Any]) -> None:
        addresses, number = self._addresses, self._number
        parameters = [id(each) for optimizer in optimizers for each in parameters_of(optimizer)]
        is_due = parameters != self._parameters or not all(each() is not None for each in self._parts[0])
        if is_due:
            self._parameters = parameters
            parts, schedulers = find_parts(optimizers)
            self._parts = [[*map(weakref.ref, each)] for each in parts]
            self._schedules.meet(schedulers)
        else:
            marks, buffers = self._weights.marks(optimizers), self._weights.buffers()
            if buffers != self._buffers:
                addresses.lose_buffers_but(buffers)
            # A buffer that is replaced at every step would cost a new layout each time.
            is_due = marks.addresses != self._marks.addresses or (addresses.has_lost_any and not number & (number - 1))
        if is_due or addresses.has_moved or not addresses.are_those_of(values):
            parts = Parts(*map(_alive, self._parts))
            addresses.renew(parts, optimizers, number)
            self._weights = Weights(parts.models)
            marks, buffers = self._weights.marks(optimizers), self._weights.buffers()
        self._marks, self._buffers = marks, buffers
        self._aliases.restart(addresses.names)

    def _note_schedule(self, optimizers: Sequence[Any]) -> None:
        """A change that followed the previous update is taken to follow this one too, until that is known."""
        self._write_schedule(
            number=self._number,
            groups=[[encode_members(group, "params") for group in each.param_groups] for each in optimizers],
            schedulers=self._schedules.states(optimizers),
        )

    def _note_change(self, marks: Marks) -> None:
        changed = self._weights.first_changed(self._marks, marks) or self._aliases.written()
        if changed != self._schedule["changed"]:
            self._write_schedule(changed=changed)

    def _write_schedule(self, **news: object) -> None:
        self._schedule |= news
        journal.write(self._descriptor, journal.step_at(self._number, schedule=True), self._schedule)


def install(torch: Any) -> None:
    """Steps are counted anyway: this listens."""
    COUNTER.listener = Tracker(aliases := Aliases(torch, COUNTER.is_updating))
    never_compile(Tracker, Aliases, nor_callees=True)
    never_compile(noticed, nor_callees=False)
    aliases.listen()


def _alive(references: Sequence[weakref.ref[Any]]) -> list[Any]:
    return [each for reference in references if (each := reference()) is not None]
