"""Memory use rises from step to step until an allocation fails."""

from firstfault.catalogue.cause import Cause, Trait

CAUSE = Cause(
    traits=Trait.GPU_SHORTAGE | Trait.MEMORY_USE | Trait.CHRONIC | Trait.GRADUAL,
    meaning="""\
The job holds more GPU memory after each step. Either it keeps references, such as losses with their graphs in a
list, or a pool keeps one block for every size that it has seen while the sizes keep changing. The allocation that
finally fails is rarely the one at fault.""",
    confirm="""\
A log shows only the last failure. `firstfault run` records allocations over time and names the site that grows.""",
    fix="""\
- Keep `loss.item()` or `tensor.detach()`, not the tensor, and evaluate with gradients off.
- Pad or bucket inputs to a few sizes, or use a pool that rounds sizes up.
- Bound any cache that is keyed by shape.""",
    advice=("Look for tensors kept from step to step, and for a pool or cache that sees ever-new sizes.",),
    leads_to=("gpu-out-of-memory",),
)
