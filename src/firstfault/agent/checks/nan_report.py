"""A trail as `firstfault.sources.checks.messages.Nan` has it."""

from __future__ import annotations

import gc

from ..answers import module_paths
from .compiled_lines import lines_fused_into
from .flow import Value
from .places import frames_of
from .trail import Tracer, Trail


def describe(trail: Trail, end: str, tracer: Tracer) -> dict[str, object]:
    """`end` is where it mattered."""
    place = trail.made.work.place
    module = place and (place.module or (place.forward and place.forward.module))
    return {
        "made": _value(trail.made, tracer),
        "inputs": [_tensor(each, tracer) for each in tracer.inputs(trail.made)[:8]],
        "knows_inputs": tracer.knows_inputs(trail.made),
        "became_nan": trail.became_nan and _value(trail.became_nan, tracer),
        "given": trail.given and _value(trail.given, tracer),
        "reached": _value(trail.path[0], tracer),
        "end": end,
        "fused": lines_fused_into(trail.made.work.name, (place.forward or place).stack) if place else [],
        "module": module_paths(gc.get_objects(), {module}).get(module) if module else None,
    }


def _tensor(value: Value, tracer: Tracer) -> dict[str, object]:
    return {"dtype": value.dtype, "shape": list(value.shape), "kinds": tracer.kinds(value)}


def _value(value: Value, tracer: Tracer) -> dict[str, object]:
    work, place = value.work, value.work.place
    return {
        "tensor": _tensor(value, tracer),
        "kind": work.kind,
        "name": work.name,
        "numbers": [repr(each) for each in work.numbers],
        "stack": frames_of(place.stack) if place else [],
        "forward": frames_of(place.forward.stack) if place and place.forward else [],
        "node": place and place.node,
        "step": place and place.step,
        "site": work.site,
    }
