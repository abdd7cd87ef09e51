"""The driver refused to launch a kernel."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import remedy_if, sign

CAUSE = Cause(
    traits=Trait.REFUSED_LAUNCH | Trait.WORKED_AROUND,
    meaning="""\
A kernel was launched with a grid or block of size zero, with more than 65,535 blocks in the grid's second or third
dimension, with more than 1,024 threads in a block, or with more registers or shared memory than the GPU has. An
empty tensor or a very large batch is the usual trigger. The error is not sticky.""",
    confirm="""\
`firstfault run` shows the refused launch with its grid and block. Try a smaller batch, and check for empty tensors.""",
    fix="""\
- Skip the operation for empty input.
- Split a batch, or batch times heads, of more than 65,535.
- For a Triton kernel, use smaller blocks or fewer stages.
- In your own kernel, put the large dimension first in the grid, and opt in to shared memory above 48 KB.""",
    advice=(
        "Check for an empty tensor, and for a batch or grid dimension above 65,535.",
        "If the kernel needs too much shared memory or too many registers, use smaller blocks.",
    ),
    remedies=(
        remedy_if(
            r"out of resource|shared memory",
            "Lower the kernel's num_stages or block sizes to fit this GPU's shared memory, or use another backend.",
        ),
    ),
    clues=r"triton|launch_?kernel|kernel\[",
    signatures=(
        *sign(
            "Triton, runtime/errors.py",
            "out of resource:",
            pattern=r"resource: (?P<what>[\w ]+), Required: (?P<need>\d+), Hardware limit: (?P<limit>\d+)",
            says="A kernel needs {need} of {what}, and the GPU allows {limit}.",
        ),
        *sign(
            "CUDA, ptxas", "uses too much shared data", says="A kernel needs more shared memory than the GPU has."
        ).also("XLA, service/gpu", "Shared memory size limit exceeded"),
        *sign(
            "TensorFlow, core/util/gpu_launch_config.h",
            "Check failed: work_element_count",
            says="A kernel was launched over no elements, or over more than a 32-bit count holds.",
        ),
        *sign(
            "MXNet, mshadow/cuda/tensor_gpu-inl.cuh",
            "too large launch parameter",
            says="A kernel's grid is larger than the GPU allows.",
        ).also("XLA, service/gpu", "Kernel launch needs more blocks"),
    ),
)
