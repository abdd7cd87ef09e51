"""Tells the recorder, once, where this PyTorch keeps things. No Python of ours runs for an operator."""

from __future__ import annotations

import ctypes
from typing import Any

from .guard import guarded
from .layouts import TENSOR_WORDS, WORD, bits_of, keys_of, loaded, offset_of, wrapped
from .operators import operators
from .proxy import proxy

_SPARSE_RANK = 7
_NODE_WORDS = 8
_NODE_NUMBER = 0x5EED_F00D_CAFE


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)  # type: ignore[untyped-decorator]
def _on_fault(_: object) -> int:
    with guarded():
        from .answers import answer_watcher

        answer_watcher()
    return 0


def install(torch: Any) -> None:
    """Hook PyTorch, if the driver that this process would load is behind the recorder."""
    recorder = proxy()
    recorder.firstfault_attach(_on_fault)
    for watch in (_watch_operators, _watch_autograd, _learn_sparse_tensors):
        with guarded():
            libraries = (loaded(torch, name) for name in ("libtorch_cpu.so", "libtorch_python.so"))
            watch(torch, recorder, *(ctypes.c_void_p(each._handle) for each in libraries))
    recorder.firstfault_check_operators()


def _watch_operators(torch: Any, recorder: ctypes.CDLL, core: ctypes.c_void_p, bindings: ctypes.c_void_p) -> None:
    samples = [torch.empty(1, device=device) for device in ("cpu", "meta")]
    known = {sample._cdata: bits_of(torch._C._dispatch_keys(sample)) for sample in samples}
    own = known[samples[0]._cdata]
    cpu, cuda, autocast = keys_of(torch, "CPU", "CUDA", "AutocastCUDA")
    dense, allowed = ctypes.c_uint64(cpu & cuda), ctypes.c_uint64(own | cuda | autocast)
    recorder.firstfault_learn_tensors.restype = ctypes.c_bool
    if recorder.firstfault_learn_tensors(core, offset_of(known, TENSOR_WORDS), dense, allowed):
        for symbol, name, registers in operators():
            recorder.firstfault_watch_operator(core, bindings, symbol.encode(), name.encode(), registers.encode())


def _learn_sparse_tensors(torch: Any, recorder: ctypes.CDLL, *_: ctypes.c_void_p) -> None:
    """A TensorImpl ends in its dispatch keys. A COO tensor's counts of sparse and dense dimensions follow, then its
    indices."""
    sample = torch.empty((0,) * _SPARSE_RANK, layout=torch.sparse_coo, device="cpu")
    words = (ctypes.c_uint64 * (TENSOR_WORDS + 2)).from_address(sample._cdata)
    before = [bits_of(torch._C._dispatch_keys(sample)), _SPARSE_RANK, 0]
    offset = next(at for at in range(3, len(words) + 1) if words[at - 3 : at] == before) * WORD
    cpu, cuda = keys_of(torch, "SparseCPU", "SparseCUDA")
    recorder.firstfault_learn_sparse_tensors(ctypes.c_uint64(cpu & cuda), ctypes.c_size_t(offset))


def _watch_autograd(torch: Any, recorder: ctypes.CDLL, core: ctypes.c_void_p, bindings: ctypes.c_void_p) -> None:
    node = torch.empty(1, device="cpu", requires_grad=True).view(1).grad_fn
    node._set_sequence_nr(_NODE_NUMBER)
    recorder.firstfault_watch_autograd(core, bindings, offset_of({wrapped(node): _NODE_NUMBER}, _NODE_WORDS))
