"""The entries of a dump's tables. Each release of the driver may add fields at the end of one."""

from struct import Struct

from firstfault.sources.cores.facts import GpuException

IMAGE, CALL_STACK, DEVICES, CONTEXTS, PROCESSORS, GRIDS, BLOCKS, WARPS, THREADS = range(0x80000007, 0x80000010)
METADATA = 0x80000016
STRINGS = 3

DEVICE = Struct("<Q")
"""The offset of its name."""
CONTEXT = Struct("<36xI")
"""The host thread."""
GRID = Struct("<Q16xQ40x6I4xI")
"""Id, the kernel's address, the grid's size, a block's size, and the host thread."""
PROCESSOR = Struct("<I4xIIQ")
"""Id, exception, whether its address is known, and that address. Before driver 555 there is only the id."""
BLOCK = Struct("<Q3I")
"""The grid's id, and the block's index."""
WARP = Struct("<Q16xI")
"""The address of an error, and whether it is known."""
THREAD = Struct("<QQI3III")
"""Address, offset in its function, lane, the thread's index, exception, and depth of calls."""
CALL = Struct("<8xQI")
"""Return address and level."""
META = Struct("<8xII12xI")
"""The driver's version, and the time."""

ASSERTION = 12


def thread_fault(number: int, stopped_at: int, error_at: int | None) -> GpuException:
    """A failed assertion stops its thread just after the call. After any other error a thread runs on a little."""
    if error_at is not None:
        return GpuException(number, error_at, True)
    return GpuException(number, stopped_at - (number == ASSERTION), number == ASSERTION)
