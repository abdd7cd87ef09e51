"""`--check nan` found where a NaN or an infinity was made."""

from firstfault.catalogue.cause import Cause

CAUSE = Cause(
    title="NaN or infinity",
    meaning="""\
An operator made a NaN or an infinity, and it reached the loss, a weight or the host. Only `--check nan` finds this.""",
    confirm="Look at the operator's inputs at that step.",
    fix="""\
Keep the inputs inside the operator's domain, with a clamp or an epsilon. Where float16 overflows, use bfloat16 or
float32.""",
    advice=("Look at that operator's inputs at that step, and keep them inside its domain.",),
    settle="firstfault run --check nan -- COMMAND",
)
