"""A kernel never finished."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import sign

CAUSE = Cause(
    action="investigate",
    traits=Trait.WAITING | Trait.MAY_BE_HARDWARE,
    meaning="""\
A kernel ran on without end, or for longer than a display's watchdog allows. Endless loops, a barrier that only some
threads reach, and a wait for a flag that nobody sets all do this. On a GPU that drives a display, the driver stops
any kernel after a few seconds.""",
    confirm="""\
The GPU shows full utilisation at low power while the job prints nothing. If the kernel is NCCL's, it is waiting for
another rank: see `straggler` and `collective-mismatch`. `firstfault run` records which launch was the last to
start.""",
    fix="""\
Check the kernel's loop bounds and barriers. For a display watchdog, split the work into shorter kernels or use a
GPU with no display attached.""",
    advice=(
        "If this GPU drives a display, its watchdog stops long kernels: split the work or use another GPU.",
        "Otherwise check the kernel's loop bounds and barriers.",
    ),
    signatures=(
        *sign(
            "The ROCm runtime",
            "HW Exception by GPU",
            pattern=r"GPU Hang",
            sticky=True,
            suspects="hardware-fault",
            says="The driver reset a GPU that had stopped making progress.",
        ),
        *sign(
            "Linux, the amdgpu driver",
            "timeout, signaled seq=",
            suspects="hardware-fault",
            says="One of the GPU's queues stopped answering.",
        ),
    ),
)
