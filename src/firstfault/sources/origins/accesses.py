"""Which memory a launch reads and writes, as far as its name and its argument bytes show.

Elementwise kernels give exact layouts. For any other there are only pointers, and their declared types.
"""

import re
import struct
from collections.abc import Iterator
from dataclasses import replace

from firstfault.recording.facts import Kind, Risk, Work
from firstfault.sources.launches.kernel_names import parameter_types
from firstfault.sources.launches.pointers import addresses_in, words_of
from firstfault.sources.origins import kernel_kinds
from firstfault.sources.origins.access import Access, Role, access_to, tensors_in
from firstfault.sources.origins.elementwise import elementwise_accesses

_LISTS = re.compile(r"multi_tensor_apply_kernel<[\w:() ]*TensorListMetadata<(\d)>")
_LIST_LENGTHS = {1: 110, 2: 64, 3: 48, 4: 36, 5: 30}
"""By the number of lists."""
_THREE_TENSORS = 608
"""The size of that calculator in gathers and scatters."""
_TENSOR_INFO_SIZES = (216, 416)


def accesses_of(work: Work) -> list[Access]:
    """Every pointer that the work may follow. Most that point nowhere are still among them."""
    if work.kind in (Kind.COPY, Kind.MEMSET):
        return _transfer(work)
    if work.kind != Kind.KERNEL or not work.data:
        return []
    return elementwise_accesses(work) or _with_operands(list(_by_declaration(work)), work)


def partners_of(work: Work, address: int) -> set[int] | None:
    """For a kernel over lists of tensors, such as an optimizer's, those at this one's place in the other lists."""
    found = _LISTS.search(work.name)
    length = _LIST_LENGTHS.get(int(found[1])) if found else None
    words = words_of(work.data)[: int(found[1]) * length] if found and length else ()
    return set(words[words.index(address) % length :: length]) if length and address in words else None


def _transfer(work: Work) -> list[Access]:
    destination, source, size = struct.unpack_from("<3Q", work.data.ljust(24, b"\0"))
    layout = ((size, 1),) if size and "D2D" not in work.name else None  # Only a pitched memset has that in its name.
    both = (Access(destination, Role.WRITES, layout=layout), Access(source, Role.READS, layout=layout))
    return [each for each in both[: 1 + (work.kind == Kind.COPY)] if each.address]


def _by_declaration(work: Work) -> Iterator[Access]:
    is_custom = kernel_kinds.is_hand_written(work)
    is_library = work.risk == Risk.PLAIN and "at::" not in work.name and not kernel_kinds.is_cupy_s(work)
    types = parameter_types(work) or [""] * len(work.parameters)
    for (start, size), declared in zip(work.parameters or ((0, len(work.data)),), types or [""], strict=True):
        data = work.data[start : start + size] if start % 8 == 0 else b""
        if size == 8:
            role = Role.READS if "const*" in declared else Role.UNKNOWN if is_library else Role.MAY_WRITE
            if kernel_kinds.is_xla_s(work):  # Results come last.
                role = Role.WRITES if start == work.parameters[-1][0] else Role.READS
            yield from (Access(address, role, kernel_kinds.dtype_named(declared)) for address in addresses_in(data))
        else:
            yield from _in_structure(work, data, is_custom=is_custom)


def _in_structure(work: Work, data: bytes, *, is_custom: bool) -> list[Access]:
    name, first = kernel_kinds.family(work.name) if "at::" in work.name else "", list(addresses_in(data[:8]))
    if name == "reduce_kernel" and len(data) > 64:  # The source and two destinations are near its end.
        (source, *destinations), result = words_of(data[-64:-40]), kernel_kinds.reduced_dtype(work.name)
        read = Access(source, Role.READS, kernel_kinds.elementwise_dtypes(work.name, 2)[1])
        return [read, *(Access(address, Role.WRITES, result) for address in destinations if address)]
    if name.startswith("distribution_elementwise") and len(data) >= 16:
        return [Access(address, Role.WRITES, kernel_kinds.generated_dtype(work)) for address in first]
    if name.startswith("CatArrayBatchedCopy"):  # One row of the grid for each input; the rest is left as it was.
        return [Access(address, Role.READS) for address in addresses_in(data[: 8 * work.grid[1]])]
    if "TensorInfo<" in work.name and len(data) in _TENSOR_INFO_SIZES:
        return [Access(address, Role.UNKNOWN) for address in first]
    skipped = _THREE_TENSORS if "scatter_gather" in name or "gpu_index_kernel" in work.name else 0
    role = Role.MAY_WRITE if is_custom or name == "multi_tensor_apply_kernel" else Role.UNKNOWN
    plain = first if is_custom or kernel_kinds.is_cupy_s(work) else ()  # as in CuPy's arrays
    return [Access(address, role, is_plain=address in plain) for address in addresses_in(data[skipped:])]


def _with_operands(accesses: list[Access], work: Work) -> list[Access]:
    """A watched operator only reads its operands, but for the first of one that works in place."""
    tensors = {tensor.address: tensor for tensor in tensors_in(work.operands)}
    target = next(iter(tensors), None) if (work.operator or "").endswith("_") else None
    known = {address: access_to(tensor, Role.READS) for address, tensor in tensors.items()}
    if target:
        known[target] = replace(known[target], role=Role.MAY_WRITE, layout=None)
    return [known.get(access.address, access) for access in accesses]
