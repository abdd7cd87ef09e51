"""Where the threads that launch spend their time, by sampler.c. This runs in a worker."""

import bisect
import collections
import ctypes
import threading
import time
from pathlib import Path

PERIOD = 211_000
"""In nanoseconds: long enough to leave the caches to the job, and in step with nothing."""


def _launching_threads():
    names = {int(task.name): (task / "comm").read_text() for task in Path("/proc/self/task").iterdir()}
    return [threading.get_native_id(), *(thread for thread, name in names.items() if name.startswith("pt_autograd"))]


def _by_library(addresses):
    """How often each offset in each file was met."""
    rows = [line.split() for line in Path("/proc/self/maps").read_text().splitlines()]
    starts, paths = [int(row[0].partition("-")[0], 16) for row in rows], [row[-1] if row[5:] else "?" for row in rows]
    bases = dict(reversed(list(zip(paths, starts, strict=True))))
    counts = collections.defaultdict(collections.Counter)
    for address in filter(None, addresses):
        path = paths[bisect.bisect_right(starts, address) - 1]
        counts[path][address - bases[path]] += 1
    return counts


def sample(step, library, seconds):
    sampler = ctypes.CDLL(library)
    for thread in _launching_threads():
        if sampler.start(thread, ctypes.c_long(PERIOD)):
            raise OSError("no timer could be started")
    steps, began = 0, time.monotonic()
    while (took := time.monotonic() - began) < seconds:
        step()
        steps += 1
    addresses = (ctypes.c_uint64 * sampler.stop()).in_dll(sampler, "samples")
    return {"steps": steps, "seconds": took, "period": PERIOD / 1e9, "counts": _by_library(addresses)}
