"""Counts optimizer steps, and has the recorder note both edges of each on its stream. Nothing waits for the GPU."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
import weakref
from collections.abc import Callable
from time import time
from typing import Any

from . import ranks, scalars
from .guard import guarded
from .proxy import proxy
from .step_page import BEGIN_EDGE_AT, BEGUN, END_EDGE_AT, ENDED, ENDED_AT, UPDATE_SIZE, UPDATES, Page

_IN_CAPTURE = 1
_DEPTH, _FIRST = 64, 4


class Counter:
    """There is one, `COUNTER`."""

    def __init__(self) -> None:
        self.page: Page | None = None
        self.busy = False
        """An optimizer is in its `step`. Those that it calls in turn are not counted."""
        self.steps: dict[int, int] = {}
        """By each living optimizer's address, how many steps the host has made."""
        self.latest = 0
        """The address of the one that stepped last."""
        self.shown = ctypes.c_int64(-1)
        """Its count, or that of the first to be met, where C can read it."""
        self.updates = 0
        self.nodes = 0
        """How many autograd had made when the last step ended."""
        self._count_nodes: Callable[[], int] = int
        self.listener: Any = None
        """Under `--save state`, the tracker."""
        self._at: int | None = None
        self._edge: Any = None
        self._stream: Any = None
        self._handle = 0
        self._devices: dict[int, int | None] = {}
        self._device: int | None = None
        self._captured: int | None = None
        """The optimizer whose step is in the graph under capture, or 0. None until a step has been captured."""
        self._failed = False

    def begin(self, optimizer: Any, *, is_late: bool = False) -> None:
        """The weights are about to change, or with `is_late` may have begun to, at a place that is not known."""
        try:
            if id(optimizer) not in self._devices:
                self._prepare(optimizer, is_late)
            self._open(id(optimizer))
            if self.listener and self._at is not None and not is_late:
                self.listener.begins()
            if is_late and self.page and self._at is not None:
                ctypes.memset(self.page.address + self._at + BEGIN_EDGE_AT, 0, END_EDGE_AT - BEGIN_EDGE_AT)
        except Exception:  # noqa: BLE001 - `_give_up` shows it.
            self._give_up()

    def end(self) -> None:
        """All of the update has been launched."""
        try:
            at, self._at = self._at, None
            if at is None or not self.page:
                return
            device = self._device
            if device is None or not self._edge(device, self._handle, self.page.address + at + END_EDGE_AT, True):
                ENDED.pack_into(self.page.memory, at + ENDED_AT, time())
                self.shown.value = self.steps[self.latest] = self.steps[self.latest] + 1
                self.nodes = self._count_nodes()
                if self.listener:
                    self.listener.stepped(self.updates)
        except Exception:  # noqa: BLE001
            self._give_up()

    def meet(self, optimizer: Any, *, restored: bool) -> None:
        """A resumed optimizer counts on from its state. That is read from a GPU only when it was just copied there."""
        if id(optimizer) not in self.steps:
            weakref.finalize(optimizer, self._drop, id(optimizer)).atexit = False
            self.steps[id(optimizer)] = 0
        with guarded():
            made = [state["step"] for state in optimizer.state.values() if isinstance(state, dict) and "step" in state]
            made = made or [group["step"] for group in optimizer.param_groups if "step" in group]
            # A weight that was frozen for a while has made fewer.
            if counts := [int(each) for each in made if restored or getattr(each, "is_cpu", True)]:
                self.steps[id(optimizer)] = max(*counts, 0)
        self.shown.value = self.steps.get(self.latest, self.steps[id(optimizer)])

    def is_updating(self) -> bool:
        """Between `begin` and `end`, unless the step has raised."""
        return self.busy and self._at is not None

    def step(self) -> int:
        """The host's count. Of optimizers that take turns, it is the highest."""
        counts: dict[int, int] = {}
        for number in reversed(range(max(self.updates - UPDATES, 0), self.updates) if self.page else ()):
            _, address, step, _ = BEGUN.unpack_from(self.page.memory, number % UPDATES * UPDATE_SIZE)  # type: ignore[union-attr]
            if counts and address == self.latest:
                break
            counts.setdefault(address, self.steps.get(address, step))
        return max(counts.values(), default=0)

    def note_uncounted(self) -> None:
        """Steps will be made that never pass through here."""
        with guarded():
            if self.page:
                self.page.note(uncounted=True)

    def forget(self) -> None:
        """A forked child that trains gets a page of its own."""
        self.page = self._at = None
        self.busy, self.updates = False, 0

    def _prepare(self, optimizer: Any, is_late: bool) -> None:
        """At its first step. Weights on a GPU that is not recorded raise here, as the host's count would mislead."""
        if id(optimizer) not in self.steps:
            self.meet(optimizer, restored=False)
            self.steps[id(optimizer)] -= is_late and self.steps[id(optimizer)] > 0
        if self.listener:
            self.listener.meet(optimizer)
        # Fake tensors name a GPU too, and asking for its stream would start CUDA.
        groups = optimizer.param_groups if sys.modules["torch"].cuda.is_initialized() else ()
        devices = (weight.device for group in groups for weight in group["params"])
        device = self._devices[id(optimizer)] = next((each.index for each in devices if each.type == "cuda"), None)
        if device is not None and not self._edge:
            self._stream = sys.modules["torch"]._C._cuda_getCurrentRawStream
            self._edge = proxy().firstfault_step_edge
            self._edge.argtypes = (ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_bool)

    def _drop(self, address: int) -> None:
        self.steps.pop(address, None)
        self._devices.pop(address, None)

    def _open(self, address: int) -> None:
        page = self.page or self._start()
        if not page:
            return
        device = self._device = self._devices[address]
        at = self.updates % UPDATES * UPDATE_SIZE
        BEGUN.pack_into(page.memory, at, self.updates + 1, address, self.steps[address] + 1, time())
        refusal = 0
        if device is not None:
            self._handle = handle = self._stream(device)
            refusal = self._edge(device, handle, page.address + at + BEGIN_EDGE_AT, self.listener is not None)
        if refusal:
            BEGUN.pack_into(page.memory, at, 0, 0, 0, 0)
            if refusal == _IN_CAPTURE:
                self._await_graph(address)
            return
        self._at, self.latest = at, address
        self.updates += 1
        if self.steps[address] & (self.steps[address] - 1) == 0 or self.updates < _FIRST:  # Ever more rarely.
            _note_stack(page)

    def _start(self) -> Page | None:
        if self._failed:
            return None
        self.page = page = Page()
        with guarded():
            _note_rank(page)
            ranks.answer_watcher()
        with guarded():
            self._count_nodes = sys.modules["torch"].autograd._get_sequence_nr
            scalars.install(self)
        return page

    def _give_up(self) -> None:
        with guarded():
            raise  # The caller's exception. It goes on if it is the job's own.
        self.note_uncounted()
        self.page, self._failed = None, True

    def _await_graph(self, address: int) -> None:
        """A step that is captured is made by each replay of that graph."""
        if self._captured is None:
            self._follow_graphs(sys.modules["torch"].cuda.CUDAGraph)
        self._captured = self._captured or address

    def _follow_graphs(self, kind: Any) -> None:
        """In the class: a job may keep only a graph's bound `replay`, which must keep the graph alive."""
        finish, play = kind.capture_end, kind.replay

        @functools.wraps(finish)
        def capture_end(graph: Any, /, *arguments: Any, **named: Any) -> Any:
            with guarded():
                graph._firstfault_optimizer, self._captured = self._captured, 0
            return finish(graph, *arguments, **named)

        @functools.wraps(play)
        def replay(graph: Any, /, *arguments: Any, **named: Any) -> Any:
            if not (address := getattr(graph, "_firstfault_optimizer", 0)):
                return play(graph, *arguments, **named)
            with guarded():
                self._open(address)
            result = play(graph, *arguments, **named)
            self.end()
            return result

        kind.capture_end, kind.replay = capture_end, replay


COUNTER = Counter()


def _note_rank(page: Page) -> None:
    distributed = sys.modules["torch"].distributed
    if distributed.is_available() and distributed.is_initialized():
        page.note(rank=distributed.get_rank())


def _note_stack(page: Page) -> None:
    frames, frame = [], sys._getframe().f_back
    while frame:
        if os.path.dirname(frame.f_code.co_filename) != os.path.dirname(__file__):
            frames.append({"file": frame.f_code.co_filename, "line": frame.f_lineno, "function": frame.f_code.co_name})
        frame = frame.f_back
    page.note(stack=frames[:_DEPTH])
