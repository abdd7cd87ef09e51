"""A kernel touched memory that it may not."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import proof, sign

CAUSE = Cause(
    traits=Trait.BAD_ACCESS | Trait.GENERIC | Trait.MAY_BE_HARDWARE,
    meaning="""\
A kernel read or wrote an address that is not mapped, is not aligned for its type, or belongs to another GPU.
Typical reasons are an unchecked index, a 32-bit offset that overflows on a large tensor, a tensor freed while
another stream still used it, and a pointer from the wrong device.

The error is sticky: the context is dead, and every later CUDA call returns the same error. The traceback therefore
names a bystander.""",
    confirm="""\
`firstfault run` names the launch that faulted and checks its pointers. `compute-sanitizer COMMAND` names the access
itself, at many times the run time. If different programs fail on one GPU only, suspect the hardware and run
`firstfault doctor`.""",
    fix="""\
- Check the indices, shapes, strides and types given to hand-written and Triton kernels.
- Use 64-bit offsets for tensors of more than 2^31 elements.
- Keep all of a kernel's tensors on the current device.
- If the kernel is a library's, try its newest release, and report it with `firstfault bundle`.""",
    advice=(
        "Find the kernel first: the traceback shows only the next call that checked for errors.",
        "Then check its indices, its tensors' devices, and offsets past 2^31 elements.",
    ),
    signatures=(
        *proof(
            "Compute Sanitizer, memcheck",
            "Invalid __global__",
            "Invalid __shared__",
            "Invalid __local__",
            pattern=r"Invalid __(?P<space>\w+)__ (?P<access>\w+) of size (?P<size>\d+)",
            sticky=True,
            says="A kernel made an invalid {size}-byte {access} in {space} memory.",
        ),
        *sign(
            "CUDA-GDB, exception names",
            "Warp Illegal Address",
            "Warp Misaligned Address",
            "Warp Out-of-range Address",
            "Lane Illegal Address",
            "Warp MMU Fault",
            "Warp Invalid Address Space",
            sticky=True,
            vague=True,
            says="A kernel touched an address that it may not.",
        ),
        *proof(
            "Compute Sanitizer, memcheck",
            "Misaligned Shared or Local Address",
            "Out-of-range Shared or Local Address",
            pattern="^===",
            sticky=True,
            says="A kernel touched an address that it may not.",
        ),
        *proof(
            "The ROCm runtime",
            "Memory access fault by GPU",
            "HSA_STATUS_ERROR_MEMORY_",
            sticky=True,
            suspects="index-out-of-range arch-mismatch",
            says="A kernel touched an address that it may not.",
        ),
        *sign(
            "The ROCm runtime",
            "HSA_STATUS_ERROR_EXCEPTION",
            sticky=True,
            suspects="index-out-of-range device-assert",
            says="A kernel trapped, as it does on a bad address or a failed assertion.",
        ),
    ),
)
