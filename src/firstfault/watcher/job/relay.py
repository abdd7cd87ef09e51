"""The relay process: it carries the job's output and answers the supervisor.

Each request arrives as a socket of its own and gets a thread of its own, so one that waits for a stalled reader or
disk holds up no other.
"""

import gc
import marshal
import os
import signal
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

from firstfault.watcher.job.descriptors import close_all_but, plug_standard_descriptors
from firstfault.watcher.job.follower import Follower
from firstfault.watcher.job.group_signals import GroupSignals
from firstfault.watcher.job.processes import has_other_writers, retitle
from firstfault.watcher.job.pump import Pump
from firstfault.watcher.job.streams import Stream


def become_relay(control: socket.socket, streams: Sequence[Stream], command: Sequence[str]) -> NoReturn:
    """Turn a fresh fork, with all signals blocked, into the relay."""
    try:
        gc.freeze()  # The supervisor's garbage may own descriptors whose numbers we are about to reuse.
        shelves = [stream.spare.shelf.fileno() for stream in streams if stream.spare]
        ends = [end for stream in streams for end in (stream.carrier.source, stream.carrier.sink)]
        close_all_but([control.fileno(), *shelves, *ends])
        plug_standard_descriptors()
        # A `pkill -f` that matches the job must match the relay, and one that matches only firstfault must not.
        retitle("ff-relay", " ".join(command))
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        _Relay(control, streams).run()
    finally:
        os._exit(1)


def _start(work: Callable[..., object], *arguments: object) -> threading.Thread:
    """Run in a thread. Any failure ends the relay, whose sources the supervisor then takes over."""

    def guarded() -> None:
        try:
            work(*arguments)
        except BaseException:  # noqa: BLE001 - The relay has no stderr.
            os._exit(1)

    thread = threading.Thread(target=guarded, daemon=True)
    thread.start()
    return thread


class _Relay:
    def __init__(self, control: socket.socket, streams: Sequence[Stream]) -> None:
        self._control, self._streams = control, streams
        self._carriers = [stream.carrier for stream in streams]
        self._stderr = next((stream.carrier for stream in streams if 2 in stream.targets), None)
        self._supervisor = os.getppid()
        self._terminal_changed = threading.Event()
        self._group_signals = GroupSignals(self._terminal_changed.set)
        self._supervisor_left = threading.Event()
        self._shared_file = False

    def run(self) -> None:
        _start(self._serve, [_start(self._carry, stream) for stream in self._streams])
        for carrier in self._carriers:
            _start(carrier.capture.keep_saving)
        _start(self._follow_terminal)
        self._group_signals.run()

    def _carry(self, stream: Stream) -> None:
        stream.carrier.run()
        if stream.spare and (spare := stream.spare.take()) is not None:
            os.close(spare)
        # Whoever reads this stream must see its end, even while a background child keeps the other one open.
        self._supervisor_left.wait()
        os.dup2(0, stream.carrier.sink)

    def _follow_terminal(self) -> None:
        while self._terminal_changed.wait():
            self._terminal_changed.clear()
            for carrier in self._carriers:
                if isinstance(carrier, Pump):
                    carrier.refresh_terminal()

    def _serve(self, carrying: list[threading.Thread]) -> None:
        """Answer until the supervisor leaves, and end once the job's last writer has too."""
        answering: list[threading.Thread] = []
        while descriptors := socket.recv_fds(self._control, 1, 1)[1]:
            answering = [thread for thread in answering if thread.is_alive()]
            answering.append(_start(self._answer, socket.socket(fileno=descriptors[0])))
        for thread in answering:
            thread.join()
        self._supervisor_left.set()
        for carrier, thread in zip(self._carriers, carrying, strict=True):
            if not carrier.finish():
                thread.join()
        for carrier in self._carriers:
            carrier.capture.save(last=True)
        os._exit(0)

    def _answer(self, connection: socket.socket) -> None:
        with connection, suppress(OSError, EOFError), connection.makefile("rb") as request:
            name, *arguments = marshal.loads(request.read())
            connection.sendall(marshal.dumps(getattr(self, f"_do_{name}")(*arguments)))

    def _do_sent_to_group(self, number: int, since: float) -> bool:
        return self._group_signals.take(number, since)

    def _do_say(self, text: bytes) -> bool:
        if self._stderr:
            self._stderr.say(text)
        return self._stderr is not None

    def _do_flush(self) -> bool:
        for carrier in self._carriers:
            carrier.flush()
        return True

    def _do_finish(self) -> tuple[bool, bool]:
        """Whether the relay is about to be idle, and whether stderr was left in the middle of a line."""
        idle = [carrier.finish() for carrier in self._carriers]
        return all(idle), self._stderr is not None and self._stderr.mid_line

    def _do_save(self, last: bool) -> str:
        """Returns what went wrong, if anything."""
        for carrier in self._carriers:
            carrier.capture.save(last=last, restore=True)
            if isinstance(carrier, Follower) and not self._shared_file:
                self._shared_file = has_other_writers(carrier.sink, self._supervisor)
        problems = [carrier.capture.problem for carrier in self._carriers]
        if self._shared_file:
            problems.append("another process writes to the job's output file, so some of the kept lines may be its own")
        return next(filter(None, problems), "")
