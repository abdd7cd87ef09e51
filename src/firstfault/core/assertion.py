"""A failed device-side assertion, as the driver prints it."""

from firstfault.core.report import Evidence
from firstfault.core.values import value_type


@value_type
class DeviceAssertion:
    """One assertion, folded over all the GPU threads that failed it."""

    file: str
    line: int | None
    function: str
    """As printed: a bare name, a whole C++ signature, `operator()` for a lambda, or empty."""
    condition: str
    count: int
    evidence: Evidence
    cause: str
    """The catalogue's id for this assertion; `device-assert` when it is not a known one."""
    operators: tuple[str, ...] = ()
    """The PyTorch operators that launch a kernel with this assertion, if known."""
