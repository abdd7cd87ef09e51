"""Something forbidden was done while a CUDA graph was being captured."""

from firstfault.catalogue.cause import Cause
from firstfault.catalogue.signature import sign

CAUSE = Cause(
    title="CUDA graph capture violation",
    meaning="""\
While a stream is being captured, nothing may synchronise with it, and by default no thread may allocate or free
device memory. `.item()`, printing a tensor, copying from pageable memory, and a library's first call, which creates
its handle, all break that rule. The capture is then invalid, and later calls report "a previous error during
capture".""",
    confirm="""\
The first error during the capture is the offending call. `firstfault run` names it even when a library swallowed
its error. The job should work with graphs turned off.""",
    fix="""\
- Run the code a few times before capturing it, so that handles, modules and autotuning exist.
- Move `.item()`, `.cpu()` and shapes that depend on data out of the captured part.
- If another thread makes the call, capture with `capture_error_mode="thread_local"`.""",
    advice=("Warm the code up before capturing, and keep synchronisation and allocation out of the captured part.",),
    clues=r"capture|cuda_?graph|graphs\.py",
    signatures=(
        *sign(
            "PyTorch, aten/src/ATen/cuda/CUDAGraph.cpp and CUDAGraphsUtils.cuh",
            "during CUDA graph capture",
            "CUDA graphs must be captured on a non-default stream",
            "Offset increment outside graph capture",
            "captures_underway",
            pattern="error|cannot|assert|must",
            says="A call was made that a CUDA graph capture does not allow.",
        ).also("CuPy, cuda/stream.pyx", "during stream capture is"),
        *sign(
            "NCCL, src/misc/strongstream.cc",
            "NCCL cannot be captured in a graph",
            says="This NCCL or driver cannot be captured in a CUDA graph.",
        ),
        *sign(
            "PyTorch, _inductor/cudagraph_trees.py",
            "output of CUDAGraphs that has been overwritten",
            says="A CUDA graph's output was used after a later replay had overwritten it.",
        ),
    ),
)
