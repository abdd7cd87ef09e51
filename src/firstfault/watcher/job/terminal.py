"""A pseudo-terminal that stands in for the real one as the job's output.

The job keeps the real terminal as its stdin and as its controlling terminal, so keys and signals never pass through
us. But curses sets the keyboard's modes through its output, so each change made to the stand-in is repeated on the
real terminal.
"""

import fcntl
import os
import struct
import termios
from contextlib import suppress
from typing import Any

from firstfault.watcher.job.keyboard import Keyboard

_OUTPUT, _LOCAL, _CHARACTERS = 1, 3, 6
_FLAG_WORDS = (0, _OUTPUT, _LOCAL)
_LONGEST_READ = 1 << 16
_EXTPROC = 0x10000000 if os.uname().machine.startswith("ppc") else 0o200000
"""With this flag, a master in packet mode is told of every change of mode."""


class StandIn:
    def __init__(self, real: int) -> None:
        self._real = real
        self._mirrored = _as_stand_in(_modes(real))
        self._adds_returns = _adds_returns(self._mirrored)
        self.master, self.slave = os.openpty()
        termios.tcsetattr(self.slave, termios.TCSANOW, self._mirrored)
        self.copy_size()
        self._keyboard = Keyboard(real, os.ttyname(self.slave))
        try:
            fcntl.ioctl(self.master, termios.TIOCPKT, struct.pack("i", 1))
            self._in_packets = True
        except OSError:
            self._in_packets = False
        self._hears_of_changes = self._in_packets

    def unwrap(self, packet: bytes) -> bytes:
        """What the job wrote, given what was read from the master."""
        data = self._payload(packet)
        if not self._adds_returns:
            return data
        # The real terminal adds its own return to each newline. The stand-in's may have been read without the newline.
        with suppress(OSError):
            while data.endswith(b"\r") and len(data) < _LONGEST_READ and (packet := os.read(self.master, 2)):
                data += self._payload(packet)
        return data.replace(b"\r\n", b"\n")

    def _payload(self, packet: bytes) -> bytes:
        if not self._hears_of_changes or packet[0] != termios.TIOCPKT_DATA:
            self.mirror_modes()
        return packet[1:] if self._in_packets else packet

    def copy_size(self) -> bool:
        """Give the stand-in the real terminal's size, and say whether that changed it."""
        try:
            real, own = (fcntl.ioctl(end, termios.TIOCGWINSZ, bytes(8)) for end in (self._real, self.master))
            fcntl.ioctl(self.master, termios.TIOCSWINSZ, real)
        except OSError:
            return False
        return real != own

    def mirror_modes(self) -> None:
        """Repeat only what changed: the job sets other modes on the real terminal itself, through stdin."""
        with suppress(termios.error):
            found = _modes(self.master)
            wanted = _as_stand_in(found)
            self._adds_returns = _adds_returns(found)
            # `stty sane` clears the flag, and would fail its own check if we put it back.
            self._hears_of_changes = self._in_packets and wanted == found
            if wanted != self._mirrored and not self._in_background():
                termios.tcsetattr(self._real, termios.TCSANOW, _changed(_modes(self._real), self._mirrored, wanted))
                self._mirrored = wanted
                if self._awaits_single_keys():
                    self._keyboard.lend(self.master, self._awaits_single_keys)

    def _awaits_single_keys(self) -> bool:
        return not self._mirrored[_LOCAL] & termios.ICANON and not self._in_background()

    def _in_background(self) -> bool:
        try:
            return os.tcgetpgrp(self._real) != os.getpgrp()
        except OSError:  # It is not our controlling terminal.
            return False


def _modes(descriptor: int) -> list[Any]:
    modes = termios.tcgetattr(descriptor)
    modes[_CHARACTERS] = [ord(char) if isinstance(char, bytes) else char for char in modes[_CHARACTERS]]
    return modes


def _as_stand_in(modes: list[Any]) -> list[Any]:
    result = list(modes)
    result[_LOCAL] |= _EXTPROC
    return result


def _adds_returns(modes: list[Any]) -> bool:
    return bool(modes[_OUTPUT] & termios.OPOST and modes[_OUTPUT] & termios.ONLCR)


def _changed(modes: list[Any], before: list[Any], after: list[Any]) -> list[Any]:
    for word in _FLAG_WORDS:
        flipped = before[word] ^ after[word]
        modes[word] = modes[word] & ~flipped | after[word] & flipped
    characters = zip(modes[_CHARACTERS], before[_CHARACTERS], after[_CHARACTERS], strict=True)
    modes[_CHARACTERS] = [now if old == new else new for now, old, new in characters]
    return modes
