"""Collects the recordings of a job's processes, and keeps their copies on disk fresh."""

from __future__ import annotations

import contextlib
import itertools
import logging
import os
import select
import threading
import time
from collections.abc import Callable, Iterator, Mapping

from firstfault.host.processes import Process, driver_path
from firstfault.recording import SUFFIX, channel
from firstfault.recording.channel import Call, Listener
from firstfault.recording.process import Watched
from firstfault.recording.shared_memory import SharedMemory
from firstfault.recording.snapshot import Snapshot, encode
from firstfault.runs.folder import Folder
from firstfault.sources.observer import HeldProcess, Observer
from firstfault.watcher.unrecorded import UnrecordedSearch

_logger = logging.getLogger(__name__)

COPY_SECONDS = 2.0
_SLOWEST_COPY_SECONDS = 10.0
_COPY_SHARE = 0.03
"""Of one core: when copying takes longer, it is done less often."""
_EARLY_ROUNDS = (0.3, 0.5)
_AGENT_SECONDS = 5
"""An agent can call in the instant between its process being let go and our noting that."""
KEPT_ENDED = 128
"""Of a job that starts process after process, how many recordings without a fault outlast their process."""
KEPT_FAULTS = 16
"""Of those with a fault, this many of the first and as many of the latest."""


class Collector:
    """Serves the listener on a thread of its own. No failure in it reaches the job, but for a note in `gaps`."""

    def __init__(self, folder: Folder, environment: Mapping[str, str], on_round: Callable[[], None]) -> None:
        self.watched: list[Watched] = []
        self.gaps: list[str] = []
        self.observers: list[Observer] = []
        self.faulted = threading.Event()
        self._folder, self._environment, self._on_round = folder, environment, on_round
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        self._listing = threading.Lock()

    def start(self, listener: Listener, job: int) -> None:
        """Begin, once the job has."""
        self._listener, self._unrecorded = listener, UnrecordedSearch(job)
        self._stop_reader, self._stop_writer = os.pipe()
        self._spawn(self._serve)
        self._spawn(self._copy_regularly)

    def stop(self) -> None:
        """After the job's end: finish what is under way."""
        if not self._threads:
            return
        self._stopping.set()
        os.write(self._stop_writer, b".")
        self._threads[0].join()  # It starts the others, and stays first for as long as it does.
        for thread in self._threads:
            thread.join()
        self._listener.close()

    def close_all(self) -> None:
        """After `stop`, take the last snapshot of every process."""
        quiet = [each for each in self.watched if not each.closed and not each.has_fault()]
        self._forget({each for each in quiet[:-KEPT_ENDED] if not each.process.is_alive()})  # as they would be next
        for watched in self.watched:
            with self._guard():
                self._close(watched, None)
        self._forget_oldest()

    def forget_copies(self) -> None:
        """The folder was removed: write each recording again."""
        for watched in self.watched:
            with watched.lock:
                if watched.snapshot:
                    self._folder.write(self._folder.file(watched.name), encode(watched.snapshot))
                elif not watched.closed:
                    watched.copied_header = b""

    @contextlib.contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            _logger.exception("part of the recording failed")
            self._note(f"Part of the recording failed ({type(error).__name__}: {error}).")

    def _note(self, gap: str) -> None:
        if gap not in self.gaps and len(self.gaps) < 100:
            self.gaps.append(gap)

    def _spawn(self, target: Callable[..., None], *arguments: object) -> None:
        def guarded() -> None:
            with self._guard():
                target(*arguments)

        thread = threading.Thread(target=guarded, daemon=True)
        with self._listing:
            thread.start()
            self._threads = [*(each for each in self._threads if each.is_alive()), thread]

    def _serve(self) -> None:
        poller = select.poll()
        for descriptor in (self._listener.fileno(), self._stop_reader):
            poller.register(descriptor, select.POLLIN)
        last = False
        while not last:
            poller.poll()
            last = self._stopping.is_set()
            while call := self._listener.accept():
                with self._guard():
                    self._answer(call)

    def _answer(self, call: Call) -> None:
        with contextlib.ExitStack() as cleanup:
            cleanup.enter_context(call.connection)
            message, descriptors = call.receive()
            _logger.debug("process %d sent %.20r with %d descriptors", call.pid, message, len(descriptors))
            watched = next((each for each in reversed(self.watched) if each.process.pid == call.pid), None)
            if message.startswith(channel.HELLO) and not descriptors:
                self._note(self._unrecorded.refusal(call.pid, message[1:].decode(errors="replace")))
            elif message == channel.HELLO:
                self._welcome(Process.find(call.pid), descriptors)
            elif watched and message in (channel.FAULT, channel.AGENT):
                self._spawn(self._close if message == channel.FAULT else self._hear_agent, watched, call)
                cleanup.pop_all()
            elif observer := next((each for each in self.observers if message and message[0] in each.letters), None):
                self._spawn(self._pass_on, observer, message, descriptors, call)
                cleanup.pop_all()

    def _welcome(self, process: Process, descriptors: list[int]) -> None:
        notes = {"pid": process.pid, "host": os.uname().nodename, "executable": process.link("exe")}
        started = process.started() if process.start_ticks else time.time()
        with self._listing:
            taken = {each.name for each in self.watched}  # before an exec, or by a reused id
            names = (f"{process.pid}{f'-{number}' if number > 1 else ''}{SUFFIX}" for number in itertools.count(1))
            name = next(name for name in names if name not in taken)
            watched = Watched(process, SharedMemory(descriptors[0]), name, notes, process.link("cwd"), started)
            self.watched = [*self.watched, watched]

    def _forget_oldest(self) -> None:
        """By when they ended, since a job's first process is often its last."""
        with self._listing:
            closed = sorted((each for each in self.watched if each.closed_at), key=lambda each: each.closed_at)
            faulted = [each for each in closed if each.snapshot][KEPT_FAULTS:-KEPT_FAULTS]
            old = [each for each in closed if not each.snapshot][:-KEPT_ENDED]
            old += [each for each in faulted if not each.process.is_alive()]
            self._forget(set(old))

    def _forget(self, old: set[Watched]) -> None:
        self.watched = [each for each in self.watched if each not in old]
        for each in old:
            self._folder.remove(self._folder.file(each.name))

    def _copy_regularly(self) -> None:
        pause, *pauses = _EARLY_ROUNDS
        while not self._stopping.wait(pause):
            # Outside the budget: put off, this would pile up, and hold both the memory and our exit.
            self._for_the_open(lambda watched: self._close(watched, None), alive=False)
            began = time.thread_time()
            self._for_the_open(self._copy, alive=True)
            if self._stopping.is_set():
                return
            with self._guard():
                self._forget_oldest()
                for gap in self._unrecorded.search():
                    self._note(gap)
                self._on_round()
            self.each(lambda observer: observer.round())
            affordable = min((time.thread_time() - began) / _COPY_SHARE, _SLOWEST_COPY_SECONDS)
            pause = pauses.pop(0) if pauses else max(COPY_SECONDS, affordable)

    def _for_the_open(self, action: Callable[[Watched], None], *, alive: bool) -> None:
        for watched in self.watched:
            if not self._stopping.is_set() and not watched.closed and watched.process.is_alive() == alive:
                with self._guard():
                    action(watched)

    def _copy(self, watched: Watched) -> None:
        with watched.lock:
            if watched.raw_header() == watched.copied_header or not (snapshot := watched.copy()):
                return
        data = encode(snapshot)
        with watched.lock:
            if not watched.closed and self._folder.write(self._folder.file(watched.name), data):
                watched.copied_header = snapshot.header

    def _close(self, watched: Watched, held: Call | None) -> None:
        """Take the last snapshot: at the fault if `held`, else at the end."""
        began = time.monotonic()
        with held.connection if held else contextlib.nullcontext():
            with watched.lock:
                if watched.closed:
                    return
                has_fault, ended = watched.has_fault(), not watched.process.is_alive()
                snapshot = watched.memory.snapshot(whole=has_fault)
                watched.closed, watched.copied_header = True, snapshot.header
                watched.memory.close()
            _logger.debug(
                "last snapshot of %s: fault %s, held %s, ended %s", watched.name, has_fault, bool(held), ended
            )
            snapshot.notes = {**watched.notes, "final": has_fault or ended}
            watched.snapshot = snapshot if has_fault else None
            if held:
                with self._guard():
                    self._examine(watched, snapshot, held)
        with watched.lock:
            watched.examined.set()
            self._complete(watched, snapshot)
        watched.closed_at = began
        if has_fault:
            self.faulted.set()

    def _examine(self, watched: Watched, snapshot: Snapshot, call: Call) -> None:
        from firstfault.device.held import HeldMemory  # A healthy job never needs these.
        from firstfault.recording.reader import parse_snapshot

        recording = parse_snapshot(snapshot, watched.name)
        with HeldMemory(recording, call, driver_path(watched.process), self._environment) as memory:
            self.each(lambda observer: observer.while_held(HeldProcess(watched, snapshot, memory, call)))

    def _hear_agent(self, watched: Watched, call: Call) -> None:
        with call.connection:
            if (snapshot := watched.snapshot) is None or not watched.examined.wait(_AGENT_SECONDS):
                return
            self.each(lambda observer: observer.ask_agent(watched, snapshot, call))
        self._complete(watched, snapshot)

    def each(self, hook: Callable[[Observer], None]) -> None:
        """Call one of every observer's hooks."""
        for observer in self.observers:
            with self._guard():
                hook(observer)

    def _complete(self, watched: Watched, snapshot: Snapshot) -> None:
        with watched.lock:
            self.each(lambda observer: observer.after_snapshot(watched, snapshot))
            self._folder.write(self._folder.file(watched.name), encode(snapshot))

    def _pass_on(self, observer: Observer, message: bytes, descriptors: list[int], call: Call) -> None:
        with call.connection:
            with self._guard():
                observer.hear(message, descriptors, call)
            for other in self.observers:
                if message[0] in other.overhears:
                    other.hear(message, [], call)
