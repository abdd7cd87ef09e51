"""Arrow's arrays as pieces. A struct's members are the columns `parent.member`, at any depth of lists."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from firstfault.core.errors import FirstfaultError
from firstfault.core.wording import reason
from firstfault.preflight.datasets.pieces import COPY_AGAIN, Array, Field, Flaw, Gaps, Part, Values, first_true, kind_of
from firstfault.preflight.datasets.readers.nesting import Leaf, Nesting

ERRORS = (pa.ArrowException, OSError, ValueError)


def damage(path: str, error: Exception, what: str) -> Flaw:
    """PyArrow raises OSError for bad bytes too. Only the system's own errors have a number, and blame no data."""
    if getattr(error, "errno", None) or isinstance(error, NotImplementedError | MemoryError):
        raise FirstfaultError(f"cannot read {path}: {reason(error)}") from None
    return Flaw(f"{what}: {reason(error)}", (COPY_AGAIN,))


def schema_leaves(schema: Any) -> list[list[Field]]:
    return [list(_leaves(column.name, column.type)) for column in schema]


def _leaves(name: str, kind: Any) -> Iterator[Field]:
    """The columns within one of a schema's, in the order in which Parquet stores them."""
    if isinstance(kind, pa.BaseExtensionType):
        yield from _leaves(name, kind.storage_type)
    elif pa.types.is_map(kind):
        yield from _leaves(name, pa.struct({"key": kind.key_type, "value": kind.item_type}))
    elif pa.types.is_struct(kind):
        for member in kind:
            yield from _leaves(f"{name}.{member.name}", member.type)
    elif hasattr(kind, "value_type"):  # Every sort of list, and the dictionary and run-end encodings.
        yield from _leaves(name, kind.value_type)
    elif pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        dtype = np.dtype(kind.to_pandas_dtype())
        yield Field(name, kind_of(dtype), dtype.name)
    elif pa.types.is_decimal(kind):
        yield Field(name, "integer" if kind.scale == 0 else "float", str(kind))
    else:
        yield Field(name, "integer" if pa.types.is_null(kind) else "other", str(kind))


def batch_pieces(batch: Any, first_row: int, wanted: Mapping[str, Field]) -> Part:
    for leaf in batch_leaves(batch, Nesting(first_row)):
        if field := wanted.get(leaf.name):
            yield from leaf_pieces(field, leaf)


def batch_leaves(batch: Any, at: Nesting) -> Iterator[Leaf]:
    for name, array in zip(batch.schema.names, batch.columns, strict=True):
        yield from _walk(Leaf(name, array, at))


def leaf_pieces(field: Field, leaf: Leaf) -> Part:
    yield from leaf.lists(field)
    if leaf.cells.null_count:
        valid = np.asarray(leaf.cells.is_valid())
        yield Gaps(field, leaf.cells.null_count, leaf.at.place(first_true(~valid)))
        yield Values(field, _numbers(leaf.cells.drop_null()), leaf.at.among(valid))
    else:
        yield Values(field, _numbers(leaf.cells), leaf.at.place, rows=leaf.at.rows)


def as_numbers(cells: Any, may_mislead: Callable[[float, Callable[[], Sequence[str]]], bool]) -> Any:
    """None for text whose cells are not all plain numbers or empty. Floats are put to `may_mislead`, by the largest."""
    if not pa.types.is_string(cells.type):
        return cells
    texts = pc.if_else(pc.equal(cells, ""), None, pc.ascii_trim_whitespace(cells))
    for kind in (pa.int64(), pa.float64()):
        with suppress(pa.ArrowInvalid):
            texts[:20].cast(kind)  # A cast fails slowly.
            numbers = texts.cast(kind)
            if kind == pa.int64() or not may_mislead(pc.max(pc.abs(numbers)).as_py() or 0, texts.drop_null().to_pylist):
                return numbers
    return None


def _walk(node: Leaf) -> Iterator[Leaf]:
    name, array, at, holes = node._replace(cells=_decoded(node.cells))
    if pa.types.is_struct(array.type):
        for member, child in zip(array.type, array.flatten(), strict=True):
            yield from _walk(Leaf(f"{name}.{member.name}", child, at, holes))
    elif hasattr(array.type, "value_type"):
        lengths = pc.list_value_length(array)
        if array.null_count:
            holes = (*holes, (array.null_count, at.place(first_true(np.asarray(array.is_null())))))
            lengths = lengths.fill_null(0)
        yield from _walk(Leaf(name, array.flatten(), at.inside(lengths.to_numpy()), holes))
    else:
        yield Leaf(name, array, at, holes)


def _decoded(array: Any) -> Any:
    if isinstance(array.type, pa.BaseExtensionType):
        return _decoded(array.storage)
    if pa.types.is_dictionary(array.type):
        return _decoded(array.dictionary_decode())
    if pa.types.is_run_end_encoded(array.type):
        return _decoded(pc.run_end_decode(array))
    if pa.types.is_map(array.type):
        entries = pa.StructArray.from_arrays(array.values.flatten(), ["key", "value"])
        lists = pa.list_(entries.type)
        return pa.Array.from_buffers(lists, len(array), array.buffers()[:2], offset=array.offset, children=[entries])
    return array


def _numbers(array: Any) -> Array:
    """Of an array without nulls. With them, NumPy would get floats, and 64-bit ids would be rounded."""
    if pa.types.is_decimal(array.type):
        if array.type.scale:
            return np.array(array.to_pylist(), dtype=np.float64)
        try:
            array = array.cast(pa.int64())
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return np.array([int(number) for number in array.to_pylist()], dtype=object)
    numbers = np.asarray(array)
    return numbers.view(np.uint8) if numbers.dtype == bool else numbers
