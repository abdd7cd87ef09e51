"""What a kernel's name says of its types, and of whether it makes values or only moves them."""

import re
import struct
from functools import lru_cache

from firstfault.core.launch import INDUCTOR_KERNEL
from firstfault.recording.facts import Kind, Risk, Work
from firstfault.recording.tensors import ITEM_SIZES
from firstfault.sources.launches.kernel_names import base_name

_DTYPES = {
    "bool": "bool",
    "unsigned char": "uint8",
    "signed char": "int8",
    "short": "int16",
    "int": "int32",
    "long": "int64",
    "long long": "int64",
    "c10::Half": "float16",
    "__half": "float16",
    "c10::BFloat16": "bfloat16",
    "__nv_bfloat16": "bfloat16",
    "float": "float32",
    "double": "float64",
}
_TYPE = "|".join(sorted(_DTYPES, key=len, reverse=True))
_THREE_TYPES = re.compile(rf"(?:naryFunctor)<({_TYPE}), ({_TYPE}), ({_TYPE}),")
_ONE_TYPE = re.compile(rf"(?:Functor\w*|ReduceOp)<({_TYPE})[,>]")
_LAMBDA = re.compile(rf"\{{lambda\(((?:{_TYPE})(?:, (?:{_TYPE}))*)\)#\d+\}}")
_GIVES_BOOL = re.compile(r"[cC]ompare|logical_|signbit|is(?:nan|posinf|neginf)")
_CASTS = {"::bfloat16_copy_kernel": "bfloat16", "::float16_copy_kernel": "float16"}
_DISPATCHED = ("uint8", "int8", "int32", "int64", "int16", "float64", "float32")
"""PyTorch's macro for all types makes one lambda for each, in this order."""
_ONE_TENSOR = 416
_MOVERS = re.compile(
    r"direct_copy_kernel|float16\w*_copy_kernel|CatArray|flip_kernel|roll_cuda|gather_kernel|index_kernel_impl"
    r"|indexSelect|scatter_gather_internal_kernel<false|^cupy_(?:copy_|take|concatenate)|[sS]ort"
)

_PARTIAL = re.compile(
    r"DivFunctor|\b(?:r?sqrt|log(?:2|10|1p)?|exp|reciprocal|acos|asin|atanh|logit)_kernel|pow_tensor_tensor"
)

family = lru_cache(maxsize=4096)(base_name)


def dtype_named(declared: str) -> str | None:
    """What a pointer of this C++ type points to."""
    return _DTYPES.get(declared.removesuffix("*").removesuffix(" const"))


@lru_cache(maxsize=4096)
def elementwise_dtypes(name: str, count: int) -> tuple[str | None, ...]:
    """Of the output and then the inputs, for one of PyTorch's kernels that converts nothing on the way."""
    inputs: list[str | None] = []
    output = None
    if found := _THREE_TYPES.search(name):
        inputs, output = [_DTYPES[found[1]], _DTYPES[found[2]]], _DTYPES[found[3]]
    elif found := _ONE_TYPE.search(name):
        inputs = [output := _DTYPES[found[1]]] * count
    elif found := _LAMBDA.search(name):
        inputs = [_DTYPES[each] for each in found[1].split(", ")]
        output = next((each for each in inputs if each != "bool"), "bool")
    if not _THREE_TYPES.search(name) and _GIVES_BOOL.search(name):
        output = "bool"
    output = next((dtype for word, dtype in _CASTS.items() if word in name), output)
    return (output, *inputs, *[None] * count)[:count]


def is_hand_written(work: Work) -> bool:
    """Not a framework's or a vendor's, so nothing is known of what it does with its pointers."""
    return work.kind == Kind.KERNEL and work.risk != Risk.PLAIN and "at::" not in work.name and not is_cupy_s(work)


def is_collective(work: Work) -> bool:
    """Its buffers may be listed in memory, and its peers write to them too."""
    return work.name.startswith(("nccl", "nvshmem"))


def is_cupy_s(work: Work) -> bool:
    """One of CuPy's own."""
    return work.name.startswith("cupy_")


def is_generated(work: Work) -> bool:
    """Written by `torch.compile` or XLA, which keep to their buffers."""
    return bool(re.match(INDUCTOR_KERNEL, work.name)) or is_xla_s(work)


def is_xla_s(work: Work) -> bool:
    return bool(re.fullmatch(r"(?:loop|input|gemm)_\w*fusion(?:_\d+)?|wrapped_\w+", work.name))


def only_moves(work: Work) -> bool:
    """A copy, a cast or a selection: what comes out of it went in."""
    return work.kind == Kind.COPY or bool(_MOVERS.search(work.name))


def can_make_nan(work: Work) -> bool:
    """An elementwise operation that gives NaN or infinity for some ordinary numbers."""
    return "elementwise_kernel" in work.name and bool(_PARTIAL.search(work.name))


def selects(work: Work) -> bool:
    """Its operator takes elements of its first operand, by the others."""
    return work.operator in ("index", "index_select", "gather", "take", "embedding")


def constant_of(work: Work) -> int | None:
    """The bits that a fill writes to each element, as a signed number."""
    if "FillFunctor" not in work.name or len(work.parameters) < 2:
        return None
    start, size = work.parameters[1]
    if family(work.name) == "elementwise_kernel":  # The value follows the calculator of offsets and the pointer.
        start, size = start + _ONE_TENSOR, ITEM_SIZES.get(elementwise_dtypes(work.name, 1)[0] or "", 0)
    return int.from_bytes(work.data[start : start + size], "little", signed=True) if size else None


def reduced_dtype(name: str) -> str | None:
    """The result's type, for one of PyTorch's reductions."""
    found = re.search(rf", unsigned int, ({_TYPE}), \d+(?:, \d+)?> ?>\(", name)
    return _DTYPES[found[1]] if found else None


def generated_dtype(work: Work) -> str | None:
    """The result's type, for `arange`, `randint` and their like."""
    if found := re.search(rf"_and_transform<({_TYPE}),", work.name):
        return _DTYPES[found[1]]
    found = re.search(r"(?:arange_cuda_out|random_from_to_kernel).*?\(\)#1\}.*?\{lambda\(\)#([1-7])\}", work.name)
    return _DISPATCHED[int(found[1]) - 1] if found else None


def range_of(work: Work) -> range | None:
    """The integers that a fill, `arange` or `randint` can have written."""
    if (constant := constant_of(work)) is not None:
        return range(constant, constant + 1)
    if generated_dtype(work) not in ("int32", "int64") or len(work.data) not in (40, 80):
        return None
    if "arange" in work.name:
        count, start, step = struct.unpack_from("<i4x2q", work.data)
        return range(start, start + count * step, step) if step else None
    size, low = struct.unpack_from("<Qq", work.data, 64)
    return range(low, low + size)
