"""The socket on which the job's processes reach the watcher: the other end of recorder/proxy/channel.h."""

import contextlib
import os
import socket
import struct
from collections.abc import Sequence
from dataclasses import dataclass

HELLO, FAULT, AGENT, EXPORT, PROLONG, IMAGE = b"H", b"F", b"A", b"X", b"P", b"I"
MAX_DESCRIPTORS = 64

_CREDENTIALS = struct.Struct("3i")
_PATIENCE = 3.0
_MESSAGE_LIMIT = 1 << 20
_IMAGE_PIECE = 1 << 16


@dataclass
class Call:
    """One connection from a process of the job. Closing it lets a held process go on."""

    connection: socket.socket
    pid: int
    _missed_reply: bool = False

    def receive(self, limit: int = _MESSAGE_LIMIT) -> tuple[bytes, list[int]]:
        """The next message and its descriptors; empty at the end."""
        message, descriptors, _, _ = socket.recv_fds(self.connection, limit, MAX_DESCRIPTORS)
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        return message, descriptors

    def send(self, message: bytes) -> None:
        """Send one message."""
        self.connection.send(message, socket.MSG_NOSIGNAL)

    def prolong(self) -> None:
        """Tell a held process that the work on it goes on. Without such a sign, it soon stops waiting."""
        with contextlib.suppress(OSError):
            self.send(PROLONG)

    def export(self, slots: Sequence[int]) -> dict[int, int]:
        """Ask a held process for descriptors of its mapped memory, by place in its table of allocations."""
        slots = slots[:MAX_DESCRIPTORS]
        reply, descriptors = self._ask(EXPORT + struct.pack(f"<{len(slots)}I", *slots), 1 + len(slots))
        exported = (slot for slot, done in zip(slots, reply[1:], strict=False) if done)
        return dict(zip(exported, descriptors, strict=False))

    def image(self, number: int, size: int) -> bytes | None:
        """Ask a held process for an image of kernels. None if it no longer has it."""
        pieces = []
        for offset in range(0, size, _IMAGE_PIECE):
            wanted = min(size - offset, _IMAGE_PIECE)
            pieces.append(self._ask(IMAGE + struct.pack("<3I", number, offset, wanted), wanted)[0])
            if len(pieces[-1]) != wanted:
                return None
        return b"".join(pieces)

    def _ask(self, request: bytes, limit: int) -> tuple[bytes, list[int]]:
        """Empty from the first missed reply on: that may still come, and would pass for a later one."""
        if not self._missed_reply:
            with contextlib.suppress(OSError):
                self.send(request)
                return self.receive(limit)
        self._missed_reply = True
        return b"", []


class Listener:
    """Listens under a name of its own in the abstract namespace, which leaves no file behind."""

    def __init__(self) -> None:
        self.name = f"firstfault-{os.getpid()}-{os.urandom(8).hex()}"
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._socket.bind("\0" + self.name)
        self._socket.listen(1024)
        self._socket.setblocking(False)

    def fileno(self) -> int:
        """For `select`."""
        return self._socket.fileno()

    def accept(self) -> Call | None:
        """A waiting call from this user, or from any under root, whose job may drop its rights. None if none waits."""
        while True:
            try:
                connection, _ = self._socket.accept()
            except OSError:
                return None
            pid, user, _ = _CREDENTIALS.unpack(connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
            if os.geteuid() in (user, 0):
                connection.settimeout(_PATIENCE)
                return Call(connection, pid)
            connection.close()

    def close(self) -> None:
        """From now on, a process that calls runs unrecorded."""
        self._socket.close()
