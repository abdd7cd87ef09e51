"""safetensors: the length of a JSON header, the header, then each tensor's bytes.

The format's own library gives NumPy no bfloat16 or 8-bit floats, and refuses the whole of a file that is cut short.
"""

import json
import math
from typing import TypedDict

from firstfault.core.errors import FirstfaultError
from firstfault.core.wording import listed, reason
from firstfault.preflight.datasets.pieces import Field, Flaw, Source
from firstfault.preflight.datasets.readers.elements import BFLOAT16, FLOAT8_E4M3, FLOAT8_E5M2, Element
from firstfault.preflight.datasets.readers.extents import Extent
from firstfault.preflight.datasets.readers.tensors import archive, tensor

LARGEST_HEADER = 100_000_000
_ELEMENTS = {
    "BOOL": Element.of("?"),
    "BF16": BFLOAT16,
    "F8_E4M3": FLOAT8_E4M3,
    "F8_E5M2": FLOAT8_E5M2,
    **{f"F{8 * size}": Element.of(f"<f{size}") for size in (2, 4, 8)},
    **{f"{kind.upper()}{8 * size}": Element.of(f"<{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)},
}


class _Entry(TypedDict):
    dtype: str
    shape: list[int]
    data_offsets: tuple[int, int]


def open_safetensors(path: str, size: int) -> Source:
    with open(path, "rb") as file:
        start = 8 + int.from_bytes(file.read(8), "little")
        if start > min(size, LARGEST_HEADER):
            raise FirstfaultError(f"{path} is cut short, or is not safetensors: its header would end at byte {start:,}")
        try:
            entries = json.loads(file.read(start - 8))
            data = Extent.of_file(path).part(start, size)
            tensors = [_tensor(name, entry, data) for name, entry in entries.items() if name != "__metadata__"]
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise FirstfaultError(f"{path} has a damaged safetensors header: {reason(error)}") from None
    unknown = [f"{field.name} ({field.dtype})" for each in tensors for field in each.fields if field.kind == "other"]
    flaw = Flaw(f"has tensors of types that were not checked: {listed(unknown, 5)}", harmless=True)
    return archive(path, size, tensors, [flaw] if unknown else [])


def _tensor(name: str, entry: _Entry, data: Extent) -> Source:
    if (element := _ELEMENTS.get(entry["dtype"])) is None:
        return Source(name, 0, [Field(name, "other", str(entry["dtype"]))])
    shape, (begin, end) = tuple(entry["shape"]), entry["data_offsets"]
    if not all(type(number) is int and 0 <= number < 1 << 62 for number in (*shape, begin, end)):
        raise ValueError(f"{name} has an impossible shape or offset")
    if end - begin != math.prod(shape) * element.size:
        raise ValueError(f"{name} has {end - begin:,} bytes for the shape {list(shape)}")
    return tensor(name, element, shape, data.part(begin, end - begin))
