"""A kernel failed an assertion."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import sign

CAUSE = Cause(
    title="device-side assertion",
    traits=Trait.ASSERTED | Trait.GENERIC,
    meaning="""\
A kernel checked a condition and found it false. The driver prints the file, line and condition to standard error,
once for each thread, and kills the context. Notebooks and some launchers do not show that text, which leaves only
"device-side assert triggered". Most such assertions are an index or a label out of range, or a NaN.""",
    confirm="""\
Look for lines with `Assertion` in the process's standard error, also after the traceback. In a notebook they go to
the server's terminal. `firstfault run` names the launching line.""",
    fix="""\
Read the condition, and correct the input that breaks it. Restart the process afterwards, in a notebook too: the
context cannot be used again.""",
    advice=(
        "Find the input that breaks the assertion; the traceback shows only the next call that checked for errors.",
    ),
    leads_to=("illegal-memory-access",),
    signatures=(
        *sign(
            "DeepEP and DeepGEMM, their assertions in kernels",
            ", condition: ",
            pattern=r"Assertion failed: (?P<place>\S+\.cuh?:\d+), condition: (?P<what>.{1,160})",
            sticky=True,
            says="A kernel failed its assertion at {place}: {what}",
        ),
    ),
)
