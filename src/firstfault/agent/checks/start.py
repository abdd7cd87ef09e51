"""Sets up the checks when the job imports PyTorch, and has them look a last time when it ends."""

from __future__ import annotations

import atexit
import ctypes
import functools
import mmap
import os
import sys
import threading
import time

from ..guard import guarded
from ..imports import after
from ..proxy import proxy
from . import reporting
from .page import LAPSES, VALUES, Page

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .check import Check

_PATIENCE = 10.0
_LAPSES = {  # enum lapse
    1: "The GPU had no room, or no way, to check some tensors.",
    2: "A thread that C++ had started ran operators out of its sight.",
}
_OTHERS: tuple[tuple[str, str, Callable[[Any], object]], ...] = (
    ("JAX", "jax._src.xla_bridge", lambda bridge: bridge._backends),
    ("TensorFlow", "tensorflow.python.eager.context", lambda eager: eager._context and eager._context._initialized),
    ("CuPy", "cupy", lambda cupy: cupy.get_default_memory_pool().total_bytes()),
)

_checks: list[Check] = []


def start(names: list[str]) -> None:
    """`names` are the checks."""
    after("torch", functools.partial(_install, names))


def settle(*, is_last: bool = False) -> None:
    """Wait for the GPU, though not for ever, and stop at what it has found."""
    if not _checks:
        return
    from .check import stop_if_found

    torch, deadline = sys.modules["torch"], time.monotonic() + _PATIENCE
    with guarded():  # A dead context raises.
        for device in range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0):
            while torch._C._cuda_hasPrimaryContext(device) and not torch.cuda.current_stream(device).query():
                if time.monotonic() > deadline:
                    break
                time.sleep(0.001)
    stop_if_found(_checks, can_raise=not is_last)


def _install(names: list[str], torch: Any) -> None:
    page, recorder = Page(2 * VALUES if "nan" in names else 0), None
    with guarded():
        recorder = proxy()
        size = ctypes.c_size_t(len(page.memory))
        recorder.firstfault_checks_start(ctypes.c_void_p(page.address), size, "memory" in names)
    for name in names:
        try:
            _checks.append(_MAKERS[name](torch, recorder, page))
        except Exception as error:  # noqa: BLE001 - The watcher is told.
            reporting.not_covered(name, str(error))
    try:
        if _checks:
            _observe(torch, recorder, page)
    except Exception as error:  # noqa: BLE001
        for check in _checks:
            reporting.not_covered(check.name, str(error))


def _observe(torch: Any, recorder: ctypes.CDLL | None, page: Page) -> None:
    from . import library
    from .graphs import watch_graphs
    from .observer import Observer, watch_printing
    from .triton_launches import watch_kernels

    library.observe(torch, recorder, page, Observer(_checks), [check.name for check in _checks])
    stop_observing = library.load().firstfault_stop_observing
    atexit.register(stop_observing)  # A daemon thread that asks for the GIL after that is ended on the spot.
    watch_graphs(_checks)
    watch_kernels(_checks)
    watch_printing()
    os.register_at_fork(after_in_child=functools.partial(_after_fork, torch, page, stop_observing))
    atexit.register(_finish, page)
    threading._register_atexit(_finish, page)  # type: ignore[attr-defined]  # A forked worker runs only these.


def _memory(torch: Any, recorder: ctypes.CDLL | None, page: Page) -> Check:
    from .allocator import Unsupported, guard_tensors
    from .library import dispatcher

    if not recorder:
        raise Unsupported("There is no NVIDIA driver behind the recorder.")
    dispatcher(torch)  # A PyTorch that is refused keeps its own allocator.
    guard_tensors(torch, recorder)
    from .memory import MemoryCheck

    return MemoryCheck(torch, recorder, page)


def _nan(torch: Any, recorder: ctypes.CDLL | None, page: Page) -> Check:
    from . import compiled_lines
    from .nan import NanCheck

    after("torch._dynamo.output_graph", compiled_lines.install)
    return NanCheck(page)


_MAKERS = {"memory": _memory, "nan": _nan}


def _after_fork(torch: Any, page: Page, stop_observing: Callable[[], object]) -> None:
    """The child of a process that uses CUDA can't: it loads data, and is left alone. Any other gets its own page."""
    if torch.cuda._is_in_bad_fork():
        _checks.clear()
        stop_observing()
        return
    fixed, content, word = 0x10, page.memory[:], ctypes.c_size_t
    flags = mmap.MAP_SHARED | mmap.MAP_ANONYMOUS | fixed
    ctypes.CDLL(None).mmap(word(page.address), word(len(content)), mmap.PROT_READ | mmap.PROT_WRITE, flags, -1, word(0))
    page.memory[:] = content


def _finish(page: Page) -> None:
    settle(is_last=True)
    for check in _checks:
        with guarded():
            if message := check.finish():
                reporting.stop(check.name, message, can_raise=False)
        for bit, reason in _LAPSES.items():
            if page.words[LAPSES] & bit:
                reporting.not_covered(check.name, reason)
        for name, module, is_in_use in _OTHERS:
            with guarded():
                if module in sys.modules and is_in_use(sys.modules[module]):
                    reporting.not_covered(check.name, f"The job also uses {name}, whose own arrays it can't check.")
