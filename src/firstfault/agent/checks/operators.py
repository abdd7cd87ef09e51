"""What the checks need to know of an operator, from its name and its schema."""

from __future__ import annotations

import ctypes
import enum
import functools
from importlib import import_module
from typing import Any

_torch = import_module("torch")


class Trait(enum.IntFlag):
    """The twin of `enum trait` in recorder/operators/call.h."""

    IDLE = enum.auto()
    """It touches no memory, or only through other operators."""
    NODE = enum.auto()
    """No operator, but one of autograd's nodes, with its hooks."""
    ACCUMULATES = enum.auto()
    """The node that gives a weight its gradient."""
    DETACHES = enum.auto()
    CPU_AUTOCAST = enum.auto()
    CUDA_AUTOCAST = enum.auto()
    OPAQUE = enum.auto()
    """What Python does inside it is its own business."""
    KERNEL = enum.auto()
    """No operator, but a launch of Triton's."""
    ALLOCATES = enum.auto()
    TAKES_IN = enum.auto()
    """Its tensor was filled out of the dispatcher's sight."""
    COLLECTIVE = enum.auto()
    OVERWRITES = enum.auto()
    """It doesn't read what it writes."""
    IGNORES_INPUTS = enum.auto()
    PARTIAL = enum.auto()
    """It may touch only some of a tensor."""
    PASSES_ON = enum.auto()
    """What it makes has what its inputs have, and no more, so it is not worth a scan."""
    COPIES = enum.auto()
    TO_HOST = enum.auto()
    CHOOSES = enum.auto()
    SEEDS = enum.auto()
    """`backward` gives it the loss."""
    TESTS = enum.auto()
    """The job, or PyTorch, can notice a NaN by it."""
    COMPARES = enum.auto()
    NORMALIZES = enum.auto()
    """In training it updates its running statistics."""


_NAMED = {
    Trait.IDLE: "record_stream is_same_size is_pinned is_set_to _unsafe_view resize_ resize_as_",
    Trait.DETACHES: "detach",
    Trait.ALLOCATES: "empty empty_like empty_strided empty_permuted new_empty new_empty_strided",
    Trait.TAKES_IN: "lift_fresh set_",
    Trait.OVERWRITES: "copy_ fill_ zero_ set_ _foreach_copy_ _foreach_zero_ normal_ uniform_ bernoulli_ random_"
    " exponential_ geometric_ cauchy_ log_normal_",
    Trait.PASSES_ON: "clone cat stack relu relu_ threshold_backward gelu silu native_dropout max_pool2d_with_indices"
    " zeros zeros_like ones ones_like zero_ randn rand normal_",
    Trait.COPIES: "_to_copy copy_",
    Trait.TO_HOST: "_local_scalar_dense",
    Trait.CHOOSES: "argmax argmin multinomial",
    Trait.SEEDS: "ones_like",
    Trait.TESTS: "isnan isinf multinomial bernoulli binary_cross_entropy",
    Trait.COMPARES: "eq ne",
    Trait.NORMALIZES: "native_batch_norm cudnn_batch_norm",
}
_INDEXES = ("index", "scatter", "gather", "embedding", "masked", "take", "put", "narrow_copy", "slice_copy")
_NODE = "autograd::engine::evaluate_function: "
ACCUMULATES = "torch::autograd::AccumulateGrad"


class Operator(ctypes.Structure):
    """As recorder/operators/call.h has it. Each is kept for good, in `OPERATORS` under its number."""

    _fields_ = (
        ("c_name", ctypes.c_char_p),
        ("written", ctypes.c_uint64),
        *((name, ctypes.c_uint32) for name in ("number", "traits", "arguments", "results")),
    )
    name = ""


OPERATORS: dict[int, Operator] = {}


def new_operator(name: str, traits: int, schema: Any = None) -> Operator:
    """The memory check leaves out one without a name."""
    arguments, results = (schema.arguments, schema.returns) if schema else ((), ())
    written = sum(1 << at for at, each in enumerate(arguments[:64]) if each.alias_info and each.is_write)
    operator = Operator(name.encode() or None, written, 0, traits, len(arguments), len(results))
    operator.name, operator.number = name, len(OPERATORS) + 1
    while OPERATORS.setdefault(operator.number, operator) is not operator:  # Another thread took it.
        operator.number += 1
    return operator


def describe(name: str, overload: str) -> Operator:
    """PyTorch also names other stretches of its work, which have no schema."""
    if name.startswith(_NODE):
        return new_operator(name.removeprefix(_NODE), Trait.NODE | Trait.ACCUMULATES * name.endswith(ACCUMULATES))
    try:
        schema = _torch._C._get_schema(name, overload)
    except RuntimeError:
        return new_operator(name, Trait.IDLE)
    namespace, _, short = name.partition("::")
    function = getattr(getattr(getattr(_torch.ops, namespace), short), overload or "default")
    traits = _own_traits(short, schema) if namespace == "aten" else Trait.OPAQUE | Trait.PARTIAL
    has_kernel = functools.partial(_torch._C._dispatch_has_kernel_for_dispatch_key, function.name())
    is_view = function.is_view or _torch.Tag.inplace_view in function.tags
    found = {
        Trait.IDLE: (is_view and not traits & (Trait.TAKES_IN | Trait.DETACHES))
        or (has_kernel("CompositeImplicitAutograd") and not has_kernel("CPU") and not has_kernel("CUDA"))
        or namespace in ("prim", "profiler"),
        Trait.COLLECTIVE: "c10d" in namespace,
        Trait.CPU_AUTOCAST: has_kernel("AutocastCPU"),
        Trait.CUDA_AUTOCAST: has_kernel("AutocastCUDA"),
    }
    return new_operator(name, traits | sum(trait for trait, holds in found.items() if holds), schema)


def _own_traits(short: str, schema: Any) -> int:
    traits: int = sum(trait for trait, names in _NAMED.items() if short in names.split())
    traits |= Trait.IDLE * short.startswith("sym_")
    traits |= Trait.OVERWRITES * any(each.is_out for each in schema.arguments)
    traits |= Trait.IGNORES_INPUTS * (short.endswith("_like") or short.startswith("new_"))
    return traits | Trait.PARTIAL * any(word in short for word in _INDEXES)
