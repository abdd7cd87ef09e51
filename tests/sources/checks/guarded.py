"""What the jobs of test_memory.py start with: tensors and operators as recorder/operators would tell of them."""

import ctypes
import os
import struct

from _firstfault_agent.checks import reporting
from _firstfault_agent.checks.page import CLOCK, LAPSES, Page  # noqa: F401 (for the jobs)
from _firstfault_agent.proxy import proxy

WRITES, PARTLY, AWAITS_WRITE = 1, 2, 8
word = ctypes.c_uint64

recorder, pool, page = proxy(), ctypes.CDLL(os.path.abspath("allocator.so")), Page(0)
page.longs[CLOCK] = 1
recorder.firstfault_checks_start(word(page.address), word(len(page.memory)), True)
pool.install(recorder.firstfault_guard_tensors)
pool.allocate.restype = recorder.firstfault_capture_begins.restype = word
recorder.firstfault_guarded_usage.restype = ctypes.POINTER(word * 4 * 5)
usage = recorder.firstfault_guarded_usage(0).contents
_NAME = b"aten::add"


def tensor(size=4096, stream=0):
    word.in_dll(pool, "current").value = stream
    address = pool.allocate(word(size))
    use(address, AWAITS_WRITE, stream)
    return address


def free(address):
    pool.release(word(address))


def use(address, flags=0, stream=0, size=4096, time=None):
    uses = struct.pack("3Q", address, size, flags)
    recorder.firstfault_innermost_frame()
    recorder.firstfault_operator_used(_NAME, 0, word(stream), word(time or page.longs[CLOCK]), uses, word(1))


def verdict():
    return (page.take_violation() or {}).get("kind")


def stop():
    reporting.stop("memory", {"violation": page.take_violation()}, can_raise=False)
