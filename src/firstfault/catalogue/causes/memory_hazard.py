"""`--check memory` found a use of memory that crashes nothing."""

from firstfault.catalogue.cause import Cause

CAUSE = Cause(
    title="unsafe use of memory",
    meaning="""\
A launch wrote just outside a tensor, was given a freed one, or raced with another stream. That crashes nothing, and
spoils whichever tensor lies there. Only `--check memory` finds this.""",
    confirm="The report's `why` names the tensor and the other lines involved.",
    fix="""\
Correct the kernel's bounds, keep a tensor alive while its pointer is in use, and order streams with `wait_stream` and
`record_stream`.""",
    advice=("Check the kernel's bounds, the tensor's lifetime and the order of its streams.",),
    settle="firstfault run --check memory -- COMMAND",
)
