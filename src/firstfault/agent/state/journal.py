"""The memory that is shared with the watcher, which reads it in `firstfault.sources.state.journal`.

It is a sparse file of records: a length, a CRC-32 and JSON. A record that is cut or half replaced fails its check.
"""

from __future__ import annotations

import json
import os
import struct
import zlib

HEAD = struct.Struct("<II")
LAYOUT_AT, LAYOUT_SIZE = 0, 255 << 20
FREED_AT = LAYOUT_SIZE
"""A byte for each entry of the layout, set when its memory is freed."""
WINDOW_AT, WINDOW_SIZE = 256 << 20, 16 << 20
"""For the bytes that the watcher asks for."""
LOOKED_AT = WINDOW_AT + WINDOW_SIZE
"""A byte, set once the process has looked at its weights for the watcher."""
STEPS_AT, STEPS, STEP_SIZE = 512 << 20, 1024, 4 << 20
"""A ring. Each step has a record for the generators and the small values and, halfway, one for the schedule."""
SIZE = STEPS_AT + STEPS * STEP_SIZE


def step_at(number: int, *, schedule: bool) -> int:
    """Where a record of this update goes."""
    return STEPS_AT + number % STEPS * STEP_SIZE + schedule * STEP_SIZE // 2


def write(descriptor: int, at: int, content: object, limit: int = STEP_SIZE // 2) -> None:
    data = json.dumps(content, check_circular=False).encode()
    if HEAD.size + len(data) > limit:
        raise ValueError("the state's description is too large")
    os.pwritev(descriptor, [HEAD.pack(len(data), zlib.crc32(data)), data], at)
