"""The exact layouts of the tensors of PyTorch's and CuPy's elementwise kernels, from their argument bytes."""

import re
import struct
from collections.abc import Iterator, Sequence

from firstfault.recording.facts import Work
from firstfault.recording.layout import DTYPES
from firstfault.recording.tensors import ITEM_SIZES
from firstfault.sources.launches.pointers import addresses_in, words_of
from firstfault.sources.origins.access import Access, Role
from firstfault.sources.origins.kernel_kinds import elementwise_dtypes, family, generated_dtype

_CONTIGUOUS = re.compile(r"(?:vectorized|unrolled)_elementwise_kernel(?:_for_multi_outputs)?")
_CUPY_UFUNC = re.compile(r"cupy_(?:fill|(?!scatter|take|put|divmod|modf|frexp)[a-z0-9_]+?__\w+)")
_OUTPUTS = re.compile(r"_for_multi_outputs<(\d)")
_DIMENSIONS = 25
_STRIDES_AT = 4 + 12 * _DIMENSIONS
"""In an at::OffsetCalculator. Past its rank, it holds whatever was on the caller's stack, old pointers included."""


def elementwise_accesses(work: Work) -> list[Access]:
    """All have one shape, so an index means the same element in each. Empty for another kernel."""
    name = family(work.name) if "at::native::" in work.name and work.data else ""
    parameters = [work.data[start : start + size] for start, size in work.parameters]
    if work.data and _CUPY_UFUNC.fullmatch(work.name):
        return list(_cupy(work, parameters[:-1]))
    if _CONTIGUOUS.fullmatch(name) and len(parameters) > 2:
        return _contiguous(work, parameters)
    is_range = name == "elementwise_kernel_with_index" and len(parameters) == 3
    if is_range or (name.startswith("distribution_elementwise") and len(parameters) == 4 and len(parameters[3]) <= 32):
        numbers = parameters[0], parameters[-1][:8], parameters[-1][8:12]  # Random ones too have only one dimension.
        count, address, stride = (int.from_bytes(each, "little") for each in numbers)
        return [_access(address, generated_dtype(work), (count,), (stride,) if stride else None, writes=True)]
    return _strided(work, parameters[1]) if name == "elementwise_kernel" and len(parameters) == 2 else []


def _access(
    address: int, dtype: str | None, sizes: Sequence[int] | None, strides: Sequence[int] | None, *, writes: bool
) -> Access:
    """Without `strides`, it is contiguous. Without `sizes` or a type that we know, its layout is not known."""
    role, width = Role.WRITES if writes else Role.READS, ITEM_SIZES.get(dtype or "")
    if sizes is None or not width:
        return Access(address, role, dtype)
    return Access(address, role, dtype, tuple(zip(sizes, (width,) if strides is None else strides, strict=True)))


def _contiguous(work: Work, parameters: list[bytes]) -> list[Access]:
    count, pointers = int.from_bytes(parameters[0], "little"), words_of(parameters[2])
    dtypes = elementwise_dtypes(work.name, len(pointers))
    if "LoadWithCast" in work.name and len(parameters) == 7:  # Each begins with the types that it converts.
        dtypes = tuple(map(DTYPES.get, parameters[6][:1] + parameters[5][: len(pointers) - 1]))
    outputs = int(found[1]) if (found := _OUTPUTS.search(work.name)) else 1
    sizes, typed = (count,) if outputs == 1 else None, zip(pointers, dtypes, strict=False)
    return [_access(*each, sizes, None, writes=at < outputs) for at, each in enumerate(typed)]


def _strided(work: Work, closure: bytes) -> list[Access]:
    """The closure begins with an OffsetCalculator for some number of tensors, and their pointers follow it."""
    rank = int.from_bytes(closure[:4], "little")
    for count in range(6, 0, -1) if rank <= _DIMENSIONS else ():
        start = (_STRIDES_AT + 4 * _DIMENSIONS * count + 7) // 8 * 8
        pointers = list(addresses_in(closure[start : start + 8 * count]))
        if len(pointers) < count:
            continue
        sizes = struct.unpack_from(f"<{3 * rank}I", closure, 4)[::3]
        strides = struct.unpack_from(f"<{rank * count}I", closure, _STRIDES_AT)
        dtypes = elementwise_dtypes(work.name, count)
        if "gpu_kernel_impl_nocast" not in work.name:
            dtypes = tuple(map(DTYPES.get, closure[start + 8 * count :][:count].ljust(count, b"\xff")))
        return [_access(pointers[at], dtypes[at], sizes, strides[at::count], writes=not at) for at in range(count)]
    return []


def _cupy(work: Work, operands: list[bytes]) -> Iterator[Access]:
    """An array is its address, size, shape and strides. The name lists the types, and the result comes last."""
    dtypes = work.name.partition("__")[2].split("_")
    for place, operand in enumerate(operands):
        if len(operand) >= 16 and len(operand) % 16 == 0 and any(addresses_in(operand[:8])):
            address, _, *dimensions = struct.unpack(f"<{len(operand) // 8}q", operand)
            sizes, strides = dimensions[: len(dimensions) // 2], dimensions[len(dimensions) // 2 :]
            dtype = dtypes[place] if len(dtypes) == len(operands) and dtypes[place] in ITEM_SIZES else None
            is_forward = min(strides, default=0) >= 0
            yield _access(address, dtype, sizes if is_forward else None, strides, writes=place == len(operands) - 1)
