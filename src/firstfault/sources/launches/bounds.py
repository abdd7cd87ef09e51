"""What each of PyTorch's indexing and loss operators asserts about its inputs."""

import math
from dataclasses import replace
from typing import NamedTuple

from firstfault.recording.facts import Work
from firstfault.recording.tensors import ITEM_SIZES, Bound, Operand, Tensor

_ALONG_A_DIMENSION = frozenset(
    {"gather", "scatter", "scatter_add", "scatter_reduce"}
    | {"index_select", "index_add", "index_copy", "index_fill", "index_reduce"}
)
_LOSSES = frozenset({"nll_loss", "cross_entropy_loss", "multi_margin_loss", "ctc_loss"})
_SPARSE = frozenset({"sparse_mm", "sparse_addmm", "to_dense"})
_MASKS = ("bool", "uint8")


class Bounds(NamedTuple):
    """`complete` means that the operator can fail no other assertion."""

    each: tuple[Bound, ...] = ()
    complete: bool = False


def operator_of(work: Work) -> str:
    """The operator's name, the same for its in-place form."""
    return (work.operator or "").rstrip("_")


def cause_of(work: Work) -> str:
    """What it means when this work's operator finds a bound broken."""
    name = operator_of(work)
    if name in ("binary_cross_entropy", "multinomial", "bernoulli", "poisson"):
        return "invalid-value"
    return "label-out-of-range" if name in _LOSSES else "index-out-of-range"


def bounds_of(work: Work) -> Bounds:
    """The bounds on the inputs of the operator that launched this work."""
    bounds = _asserted(operator_of(work), work.operands)
    usable = tuple(bound for bound in bounds.each if _is_usable(bound))
    return Bounds(usable, bounds.complete and len(usable) == len(bounds.each))


def _is_usable(bound: Bound) -> bool:
    tensor = bound.tensor
    sound = tensor.dtype in ITEM_SIZES and all(number >= 0 for number in (*tensor.shape, *tensor.strides))
    return sound and (bound.rule in ("total", "not-negative") or ("int" in tensor.dtype) == (bound.rule == "index"))


def _asserted(name: str, operands: tuple[Operand, ...]) -> Bounds:
    match operands:
        case (Tensor() as table, Tensor() as index) if name in ("embedding", "embedding_bag") and table.shape:
            return _index("index", index, 0, table.shape[0], complete=name == "embedding")  # a bag has offsets too
        case (Tensor() as source, int(dimension), Tensor() as index) if name in _ALONG_A_DIMENSION:
            shape = source.shape or (1,)
            size = shape[dimension % len(shape)]
            return _index("index", index, -size if name == "index_fill" else 0, size)
        case (Tensor() as source, tuple(indices)) if name in ("index", "index_put"):
            return _advanced_index(source, indices)
        case (Tensor() as source, Tensor() as index) if name in ("take", "put"):
            return _index("index", index, -source.count, source.count)
        case (Tensor() as classes, int(count)) if name == "one_hot" and count > 0:
            return _index("class", classes, 0, count)
        case (Tensor() as index, tuple(sizes)) if name.startswith("max_unpool"):
            return _index("index", index, 0, math.prod(_integers(sizes)))
        case (Tensor(shape=(_, _)) as indices, tuple(sizes)) if name in _SPARSE:
            return _coordinates(indices, _integers(sizes))
        case (Tensor() as scores, Tensor() as target, int(ignore)) if name in _LOSSES and scores.shape:
            return Bounds((Bound("target", target, "index", 0, scores.shape[:2][-1], ignore),), complete=True)
        case (Tensor() as scores, Tensor() as target) if name == "multi_margin_loss" and scores.shape:
            return _index("target", target, 0, scores.shape[-1])
        case (Tensor() as scores, Tensor() as target, tuple(lengths)) if name == "ctc_loss" and scores.shape:
            return _transcripts(target, _integers(lengths), scores.shape[-1])
        case (Tensor() as predicted, Tensor() as target) if name == "binary_cross_entropy":
            named = (("input", predicted), ("target", target))
            return Bounds(tuple(Bound(label, tensor, "unit-interval", 0, 1) for label, tensor in named), complete=True)
        case (Tensor() as weights,) if name == "multinomial":
            return Bounds((Bound("probabilities", weights, "weights", 0),), complete=True)
        case (Tensor() as chances,) if name == "bernoulli":
            return Bounds((Bound("input", chances, "unit-interval", 0, 1),), complete=True)
        case (Tensor() as rates,) if name == "poisson":
            return Bounds((Bound("rate", rates, "not-negative", 0),), complete=True)
        case (Tensor() as target, Tensor() as mask, Tensor() as source) if name == "masked_scatter":
            return Bounds((Bound("mask.sum()", _broadcast(mask, target), "total", 0, source.count + 1),), complete=True)
        case (Tensor() as repeats, int(size)) if name == "repeat_interleave":  # Without a size, the host checks.
            each = (
                Bound("repeats", repeats, "not-negative", 0),
                Bound("repeats.sum()", repeats, "total", size, size + 1),
            )
            return Bounds(each, complete=True)
    return Bounds()


def _integers(operands: tuple[Operand, ...]) -> tuple[int, ...]:
    return tuple(each for each in operands if isinstance(each, int))


def _broadcast(tensor: Tensor, other: Tensor) -> Tensor:
    extra = len(other.shape) - len(tensor.shape)
    own = zip((1,) * extra + tensor.shape, (0,) * extra + tensor.strides, (1,) * -extra + other.shape, strict=True)
    dimensions = [(wanted, 0) if size == 1 else (size, stride) for size, stride, wanted in own]
    return replace(tensor, shape=tuple(size for size, _ in dimensions), strides=tuple(step for _, step in dimensions))


def _coordinates(indices: Tensor, sizes: tuple[int, ...]) -> Bounds:
    """A sparse tensor has a row of indices for each sparse dimension. Its kernels seldom check them."""
    step = indices.strides[0] * ITEM_SIZES["int64"]
    row = replace(indices, shape=indices.shape[1:], strides=indices.strides[1:])
    return Bounds(
        tuple(
            Bound(f"indices[{number}]", replace(row, address=row.address + number * step), "index", 0, size)
            for number, size in enumerate(sizes[: indices.shape[0]])
        )
    )


def _transcripts(target: Tensor, lengths: tuple[int, ...], classes: int) -> Bounds:
    """Padded rows, or all transcripts end to end. The kernel doesn't check them."""
    used = lengths if len(target.shape) == 2 else (sum(lengths),)
    fits = target.shape and len(used) == math.prod(target.shape[:-1])
    return Bounds((Bound("target", target, "index", 0, classes, lengths=used),) if fits else ())


def _index(name: str, tensor: Tensor, low: int, high: int, *, complete: bool = True) -> Bounds:
    return Bounds((Bound(name, tensor, "index", low, high),), complete)


def _advanced_index(source: Tensor, indices: tuple[Operand, ...]) -> Bounds:
    """A mask uses up as many dimensions as it has; after an index that we can't see, the rest are unknown."""
    several = sum(index is not None for index in indices) > 1
    bounds: list[Bound] = []
    dimension = 0
    for index in indices:
        if index is not None and (not isinstance(index, Tensor) or dimension >= len(source.shape)):
            return Bounds(tuple(bounds))
        if isinstance(index, Tensor) and index.dtype not in _MASKS:
            size = source.shape[dimension]
            bounds.append(Bound(f"index_for_dim_{dimension}" if several else "index", index, "index", -size, size))
        dimension += len(index.shape) if isinstance(index, Tensor) and index.dtype in _MASKS else 1
    return Bounds(tuple(bounds), complete=True)
