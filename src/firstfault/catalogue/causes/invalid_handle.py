"""A handle was used that was destroyed, or never created."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import sign

CAUSE = Cause(
    traits=Trait.BAD_HANDLE | Trait.CHRONIC,
    meaning="""\
A stream, event, context, library handle or descriptor was used after its destruction, or was destroyed without ever
having been created. This happens when a creation fails and a destructor runs anyway, when a pipeline is rebuilt
while work still refers to its streams, and when two libraries each manage the context. It shows as "invalid
resource handle", a cuDNN mapping error, or a segmentation fault in a destroy call.""",
    confirm="""\
`firstfault run` tracks creation and destruction, and names the call that used a dead handle. If an allocation
failed just before, that failure is the first fault.""",
    fix="""\
Check the status of every create call, destroy only what was created, and synchronise before destroying a stream or
a pipeline that other code has used.""",
    advice=("Check that no stream, context or descriptor is used after its owner has destroyed it.",),
    leads_to=("native-crash",),
    clues=r"dali|Destroy|SetStream",
    signatures=(
        *sign(
            "cuDNN and cuBLAS, in a native backtrace",
            "cudnnDestroy",
            "cublasDestroy",
            pattern=r"^\W*(?:#\d+|\[bt\]|frame #)",
            near=r"SIGSEGV|Segmentation fault",
            suspects="gpu-out-of-memory memory-growth",
            says="The process crashed while destroying a library handle, as it does when the handle was never created.",
        ),
    ),
)
