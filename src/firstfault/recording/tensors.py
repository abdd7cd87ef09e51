"""An operator's tensors, what must hold for them, and what was found in the dead job's memory."""

import math
from typing import Literal, Union

from firstfault.core.report import Number, Value
from firstfault.core.values import value_type

ITEM_SIZES = {
    **dict.fromkeys(("bool", "uint8", "int8"), 1),
    **dict.fromkeys(("int16", "float16", "bfloat16"), 2),
    **dict.fromkeys(("int32", "float32"), 4),
    **dict.fromkeys(("int64", "float64"), 8),
}


@value_type
class Tensor:
    """Where a tensor's elements are. Strides count elements."""

    address: int
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def count(self) -> int:
        """How many elements it has."""
        return math.prod(self.shape)

    @property
    def span(self) -> int:
        """The bytes from its first element to the end of its last."""
        last = sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))
        return (last + 1) * ITEM_SIZES.get(self.dtype, 1) if self.count else 0


@value_type
class Opaque:
    """An operand that the recorder could not describe, such as a tensor subclass."""


Operand = Union[None, int, Tensor, Opaque, tuple["Operand", ...]]  # noqa: UP007


@value_type
class Bound:
    """What every element of a tensor must satisfy."""

    name: str
    tensor: Tensor
    rule: Literal["index", "unit-interval", "weights", "not-negative", "total"]
    """From `low` and below `high`; from 0 to 1; finite, not negative, and not all zero in any row; not negative or
    NaN; or, for the sum of all elements, from `low` and below `high`."""
    low: int | None = None
    high: int | None = None
    ignore: int | None = None
    lengths: tuple[int, ...] | None = None
    """How much of each row counts."""


@value_type
class Reading:
    """The result of holding one launch's inputs against their bounds."""

    value: Value | None = None
    """The first bad element; None when all are good or when there is a `problem`."""
    minimum: Number | None = None
    maximum: Number | None = None
    """With `minimum`, over the tensor that holds the bad element, leaving out ignored ones."""
    problem: str | None = None
    """Why the memory could not be read."""
    inputs: tuple[Tensor, ...] = ()
    """For a compiled kernel, the tensors that its indices are loaded or computed from; the bad one's come first."""


@value_type
class Parameter:
    """What a kernel's source says of one of its parameters."""

    name: str
    type: str
    """Such as `int32` or `float16*`. Empty where it is not known."""
    shape: tuple[int, ...] | None = None
