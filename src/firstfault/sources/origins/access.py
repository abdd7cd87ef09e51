"""One pointer of a launch: whether it is written through, and how far it reaches."""

from collections.abc import Iterator
from enum import Enum

from firstfault.core.values import value_type
from firstfault.recording.tensors import ITEM_SIZES, Operand, Tensor

Layout = tuple[tuple[int, int], ...]
"""The size and the stride in bytes of each dimension."""


class Role(Enum):
    """What a launch does through a pointer."""

    READS = 1
    WRITES = 2
    MAY_WRITE = 3
    """A hand-written kernel's, or one that is declared writable."""
    UNKNOWN = 4
    """A library's. Those write only fresh tensors, nearly always."""


@value_type
class Access:
    """One pointer of a launch."""

    address: int
    role: Role
    dtype: str | None = None
    layout: Layout | None = None
    """Where it is known, exactly these elements are touched. Without a type, they are bytes."""
    is_plain: bool = True
    """False for a word in a structure, which may be only padding that looks like a pointer."""

    @property
    def width(self) -> int:
        return ITEM_SIZES.get(self.dtype or "", 1)

    @property
    def end(self) -> int | None:
        """Just past the last byte, where the layout is known."""
        if self.layout is None:
            return None
        return self.address + sum((size - 1) * stride for size, stride in self.layout) + self.width

    def index_of(self, address: int) -> tuple[int, ...] | None:
        """Which element holds that byte. None if there is none, or no layout."""
        offset, index = address - self.address, [0] * len(self.layout or ())
        for at, (size, stride) in sorted(enumerate(self.layout or ()), key=lambda pair: -pair[1][1]):
            index[at] = min(max(offset // stride, 0), size - 1) if stride else 0
            offset -= index[at] * stride
        return tuple(index) if self.layout is not None and 0 <= offset < self.width else None

    def address_of(self, index: tuple[int, ...]) -> int:
        """Where that element begins."""
        return self.address + sum(at * stride for at, (_, stride) in zip(index, self.layout or (), strict=False))


def access_to(tensor: Tensor, role: Role) -> Access:
    """To all of a tensor's elements."""
    if tensor.dtype not in ITEM_SIZES or not tensor.count:
        return Access(tensor.address, role)
    strides = (stride * ITEM_SIZES[tensor.dtype] for stride in tensor.strides)
    return Access(tensor.address, role, tensor.dtype, tuple(zip(tensor.shape, strides, strict=True)))


def tensors_in(operands: tuple[Operand, ...]) -> Iterator[Tensor]:
    """Those in lists too."""
    for operand in operands:
        if isinstance(operand, Tensor):
            yield operand
        elif isinstance(operand, tuple):
            yield from tensors_in(operand)
