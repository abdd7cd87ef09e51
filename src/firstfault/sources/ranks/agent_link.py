"""The watcher's end of the line to a rank's agent: see `firstfault.agent.ranks`."""

import contextlib
import logging
import socket
import struct
import threading
import time
from collections.abc import Callable
from dataclasses import field, replace

from firstfault.core.log import logged
from firstfault.core.typed import from_json
from firstfault.core.values import value_type
from firstfault.sources.ranks.facts import Raised, Thread

_logger = logging.getLogger(__name__)

PROGRESS, STACKS, EVERYTHING, SAMPLE = b"p", b"s", b"e", b"w"
_PART_LIMIT = 256 << 20


@value_type
class Answer:
    """One reply. Which of its JSON's fields it has depends on the request."""

    waiting: bool = False
    progress: int = 0
    threads: tuple[Thread, ...] = ()
    groups: dict[str, tuple[int, ...]] = field(default_factory=dict)
    raised: Raised | None = None
    handling: Raised | None = None
    request: bytes = b""
    dumps: tuple[bytes, ...] = ()
    time: float = 0.0


class Line:
    """A rank that holds the GIL answers late or never, so asking and hearing are apart."""

    def __init__(self, descriptor: int, on_answer: Callable[[Answer], None]) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._on_answer = on_answer
        self._changed = threading.Condition()
        self._asked: list[bytes] = []
        self._open = True
        threading.Thread(target=self._listen, daemon=True).start()

    def ask(self, request: bytes) -> None:
        """Never blocks, and never has the same request out twice."""
        with self._changed, contextlib.suppress(OSError):
            if self._open and request not in self._asked:
                self._socket.send(request, socket.MSG_NOSIGNAL | socket.MSG_DONTWAIT)
                self._asked.append(request)

    def wait(self, deadline: float) -> bool:
        """Whether all that was asked has been answered by then, on the monotonic clock."""
        with self._changed:
            self._changed.wait_for(lambda: not (self._open and self._asked), deadline - time.monotonic())
            return self._open and not self._asked

    def _listen(self) -> None:
        with contextlib.suppress(OSError, ValueError, struct.error), self._socket.makefile("rb") as stream:
            while True:
                request, count = struct.unpack("<cB", stream.read(2))
                sizes = struct.unpack(f"<{count}I", stream.read(4 * count))
                parts = [stream.read(min(size, _PART_LIMIT)) for size in sizes]
                if tuple(map(len, parts)) != sizes:
                    break
                with logged(_logger, "hearing a rank"):
                    answer = from_json(Answer, parts[0])
                    self._on_answer(replace(answer, request=request, dumps=tuple(parts[1:]), time=time.time()))
                with self._changed:
                    self._asked.remove(request)
                    self._changed.notify_all()
        with self._changed:
            self._open = False
            self._socket.close()
            self._changed.notify_all()
