"""Loads recorder/operators, and tells it where this PyTorch and the proxy keep what it needs."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import operator
from typing import Any

from ..layouts import TENSOR_WORDS, bits_of, keys_of, loaded, offset_of
from ..proxy import beside_proxy
from ..steps import COUNTER
from .allocator import Unsupported
from .page import Page

_LIBRARY = "libfirstfault_operators.so"
# In the order of recorder/operators/imports.h. Of several names, the first that there is is taken.
_PYTORCH = (
    "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE",
    "_ZN2at14removeCallbackEm",
    "_ZNK2at14RecordFunction4nameEv",
    "_ZNK2at14RecordFunction13overload_nameEv",
    "_ZN2at15sequence_number4peekEv",
    "_ZN2at8autocast19is_autocast_enabledEN3c1010DeviceTypeE",
    "torch_get_const_data_ptr aoti_torch_get_data_ptr",
    *(f"aoti_torch_get_{each}" for each in ("dtype", "dim", "sizes", "strides", "storage_offset", "storage_size")),
    *(f"aoti_torch_{each}" for each in ("get_device_index", "new_tensor_handle", "delete_tensor_object")),
    "aoti_torch_dtype_element_size",
)
_PROXY = ("stack_identity", "innermost_frame", "running_module", "is_capturing", "scan", "operator_used")
_HARMLESS = ("CUDA", "AutocastCUDA", "Conjugate", "Negative")
_WRAPPERS = ("Python", "FuncTorchBatched", "FuncTorchGradWrapper", "Functionalize")
_PROBE_FACTOR = 2.5


@functools.cache
def load() -> ctypes.CDLL:
    """It needs no GPU."""
    library = ctypes.CDLL(beside_proxy(_LIBRARY))
    library.firstfault_has_learnt.restype = ctypes.c_bool
    library.firstfault_flow_new_graph.restype = ctypes.c_void_p
    return library


@functools.cache
def dispatcher(torch: Any) -> tuple[int, ...]:
    """The addresses of what the library calls in PyTorch. Raises `Unsupported`."""
    core = loaded(torch, "libtorch_cpu.so")
    if not all(functions := tuple(_address(core, names) for names in _PYTORCH)):
        raise Unsupported(f"PyTorch {torch.__version__} is too old for it.")
    return functions


def observe(torch: Any, recorder: ctypes.CDLL | None, page: Page, agent: object, checks: list[str]) -> None:
    """From here on the library calls `agent`, which is kept for good. Raises `Unsupported`."""
    functions, sample = [*dispatcher(torch)], torch.empty(1, device="cpu")
    cuda = None
    with contextlib.suppress(OSError):
        cuda = loaded(torch, "libtorch_cuda.so")
    functions.append(_address(cuda, "aoti_torch_get_current_cuda_stream"))
    functions += [_address(recorder, f"firstfault_{name}") for name in _PROXY]
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(agent))
    objects = (object.__basicsize__ - ctypes.sizeof(ctypes.c_void_p), id(torch.nn.Parameter), id(agent))
    shared = (ctypes.addressof(COUNTER.shown), page.address, "memory" in checks, "nan" in checks)
    words = (*functions, *_tensor_layout(torch, sample), *objects, *shared)
    library = load()
    library.firstfault_observe((ctypes.c_uint64 * len(words))(*words), ctypes.c_void_p(sample._cdata))
    try:
        torch._foreach_mul([sample], _PROBE_FACTOR)
    finally:
        has_learnt = library.firstfault_has_learnt()
    if not has_learnt:
        raise Unsupported(f"The dispatcher of PyTorch {torch.__version__} is not one that we know.")


def _address(library: ctypes.CDLL | None, names: str) -> int:
    found = (getattr(library, name) for name in names.split() if hasattr(library, name))
    return ctypes.cast(next(found, 0), ctypes.c_void_p).value or 0


def _tensor_layout(torch: Any, sample: Any) -> tuple[int, ...]:
    own, (cpu, cuda) = bits_of(torch._C._dispatch_keys(sample)), keys_of(torch, "CPU", "CUDA")
    plain = functools.reduce(operator.or_, keys_of(torch, *_HARMLESS), own)
    offsets = (offset_of({sample._cdata: known}, TENSOR_WORDS).value for known in (own, id(sample)))
    return *offsets, cpu & cuda, cuda & ~cpu, plain, sum(keys_of(torch, *_WRAPPERS))
