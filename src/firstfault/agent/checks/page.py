"""The memory that the agent, the recorder and the checks' kernels share: the twin of recorder/checks/page.h."""

from __future__ import annotations

import ctypes
import mmap
import struct

NAN_ALARM, MEMORY_ALARM, LAPSES = 0, 1, 3
CLOCK = 2
SLOTS_AT, SLOT_SIZE = 1 << 16, 16
VALUES = 1 << 17
"""In each of the NaN check's two rings. Each has a slot."""

_VIOLATION, _VIOLATION_AT = struct.Struct("18Q"), 24
_DAMAGE, _DAMAGE_AT, _MARGINS = struct.Struct("10Q4I"), _VIOLATION_AT + _VIOLATION.size, 32
_DAMAGE_END = _DAMAGE_AT + _MARGINS * _DAMAGE.size
_KINDS = ("", "freed", "race", "race-after-reuse")


class Page:
    """`words` and `longs` are two views of it."""

    def __init__(self, slots: int) -> None:
        self.memory = mmap.mmap(-1, SLOTS_AT + slots * SLOT_SIZE)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self.memory))
        self.words, self.longs = memoryview(self.memory).cast("I"), memoryview(self.memory).cast("Q")
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self.memory))  # The recorder uses it past the interpreter's end.

    def take_violation(self) -> dict[str, object] | None:
        """The earliest, as `firstfault.sources.checks.messages.Violation` has it. The page is left without any."""
        self.words[MEMORY_ALARM] = 0
        damages = (_DAMAGE.unpack_from(self.memory, _DAMAGE_AT + at * _DAMAGE.size) for at in range(_MARGINS))
        damage = min((each for each in damages if each[12]), key=lambda each: each[3], default=None)
        fields = _VIOLATION.unpack_from(self.memory, _VIOLATION_AT)
        self.memory[_VIOLATION_AT:_DAMAGE_END] = bytes(_DAMAGE_END - _VIOLATION_AT)
        if damage:
            offset = damage[5] - damage[7]
            first, last = offset + damage[10], offset + damage[11]
            return {"kind": "margin", "site": damage[:5], "tensor": damage[7:10], "first": first, "last": last}
        if not fields[0]:
            return None
        names = ("writes", "other_writes", "site", "other", "tensor", "freed_at", "replayed_at")
        values = (bool(fields[1]), bool(fields[2]), fields[3:8], fields[8:13], fields[13:16], *fields[16:])
        return {"kind": _KINDS[fields[0]], **dict(zip(names, values, strict=True))}
