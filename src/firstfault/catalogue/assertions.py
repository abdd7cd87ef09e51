"""Device-side assertions: how they are printed, what each known one means, and which operators can fail it."""

import re
from functools import partial
from typing import NamedTuple

from firstfault.catalogue.signature import Signature


class KnownAssertion(NamedTuple):
    """`pattern` is searched for in the assertion's file, function and condition, joined by spaces."""

    pattern: str
    cause: str
    says: str
    operators: tuple[str, ...]


class PrintedAssertion(NamedTuple):
    """The parts of an assertion's line."""

    file: str
    line: int | None
    function: str
    condition: str
    remark: str
    """What Paddle prints after the condition."""


def _known(cause: str, pattern: str, says: str, operators: str = "") -> KnownAssertion:
    return KnownAssertion(pattern, cause, says, tuple(f"aten::{name}" for name in operators.split()))


_index = partial(_known, "index-out-of-range")
_label = partial(_known, "label-out-of-range")
_value = partial(_known, "invalid-value")

# From aten/src/ATen/native/cuda, THC and THCUNN in PyTorch, Inductor's generated kernels, and Paddle's GPU kernels.
# The first match counts.
KNOWN = (
    _label(
        r"n_classes|cur_target|ClassNLLCriterion|NLLLoss2d",
        "A class label is negative, or not below the number of classes.",
        "nll_loss_forward nll_loss2d_forward nll_loss_backward nll_loss2d_backward cross_entropy_loss",
    ),
    _label(
        r"target_k|target index is out of bounds|MultiMarginLoss|MultiLabelMargin",
        "A margin loss got a class label outside the number of classes.",
        "multi_margin_loss multilabel_margin_loss_forward",
    ),
    _label(r"\blabels?\b|\blbl\b|label_?val|cross_entropy", "A class label is outside the number of classes."),
    _value(
        r"target_val >= zero",
        "Binary cross-entropy got a target that is NaN or outside 0 to 1.",
        "binary_cross_entropy",
    ),
    _value(
        r"input_val >= zero|input >= 0\.|BCECriterion",
        "Binary cross-entropy got an input that is NaN or outside 0 to 1.",
        "binary_cross_entropy",
    ),
    _value(
        r"probability tensor|multinomial|THCTensorRandom|\bsum > (?:acc)?zero",
        "Sampling got probabilities that are NaN, infinite, negative or all zero.",
        "multinomial _assert_async",
    ),
    _value(
        r"TensorCompare\.cu.*input\[0\] != 0",
        "A check by torch._assert_async failed, as it does when sampling gets NaN probabilities.",
    ),
    _value(r"0 <= p\d? && p\d? <= 1", "A probability is NaN or outside 0 to 1.", "bernoulli bernoulli_"),
    _value(r"lambda >= 0|invalid Poisson rate", "A Poisson rate is NaN or negative.", "poisson"),
    _value(r"isnan|isinf|isfinite|\bnan\b", "A kernel met a NaN or an infinity."),
    _index(
        r"vectorized.gather.kernel|ind < ind_dim_size",
        "An embedding look-up, index_select or gather got an index outside its table.",
        "embedding index_select gather index",
    ),
    _index(
        r"scatter gather kernel|ScatterGather|idx_dim < index_size|indexValue <",
        "A gather or scatter got an index out of range.",
        "gather scatter scatter_add scatter_reduce take_along_dim one_hot",
    ),
    _index(
        r"srcIndex < src",
        "An embedding look-up or index_select got an index outside its table.",
        "embedding index_select",
    ),
    _index(
        r"dstIndex < dst",
        "An index_add, index_copy or index_fill got an index out of range.",
        "index_add index_reduce index_copy index_fill",
    ),
    _index(r"index_copy_?\(\)", "An index_copy got an index out of range.", "index_copy"),
    _index(r"cuda_take_put_kernel|take_put", "A take or put got an index out of range.", "take put"),
    _index(
        r"masked_scatter|totalElements <= srcSize",
        "A masked_scatter has more true mask entries than source elements.",
        "masked_scatter",
    ),
    _index(
        r"EmbeddingBag|embedding_bag",
        "An embedding bag got an index or an offset out of range.",
        "embedding_bag _embedding_bag _embedding_bag_forward_only",
    ),
    _index(
        r"Repeat\.cu|result_size == cumsum_ptr|repeat >= 0",
        "A repeat_interleave got a negative count, or counts that do not add up to its output size.",
        "repeat_interleave",
    ),
    _index(
        r"sizes\[i\]|IndexKernel\.cu",
        "A tensor was indexed with an index out of range.",
        "index index_put _index_put_impl_ index_fill",
    ),
    _index(r"index out of bounds: ", "A kernel that torch.compile wrote got an index out of range."),
    _index(r"\bids? (?:< N|>= 0)|lookup_table|embedding", "An embedding look-up got an id outside its table."),
    _index(
        r"out.of.(?:bounds?|range)|\b\w*(?:index|idx|indices)\w*(?:\[\w+\])? ?(?:<|>=)|gather|scatter",
        "A kernel got an index out of range.",
    ),
)

_SOURCE = "CUDA's device-side assert, with conditions from PyTorch's and Paddle's kernels"
_PLACE = r"(?P<file>[^\s:]*(?::[\\/][^:]*)?[^\s:]):(?P<line>\d+):?"
_CONDITION = r"Assertion:? ?(?P<condition>.*?)(?: ?failed\.?(?P<remark>.*)|$)"
_THREAD = r"block: ?\[[\d, ]*\],? ?thread: ?\[[\d, ]*\],?"
_FORMS = (
    rf"(?:^|\s){_PLACE} (?P<function>.*?):? ?{_THREAD} ?{_CONDITION}",
    rf"thread: ?\[[\d, ]*\],? ?{_CONDITION}",
    rf"(?:^|\s)(?=\S+\.(?:cuh?|cu\.h):){_PLACE} {_CONDITION}",
    rf"^(?:Error|Exception): {_PLACE} {_CONDITION}",
)
_BARE = rf"^\W*(?:\w+Error: )?{_CONDITION}"


def parse(line: str) -> PrintedAssertion | None:
    """The device assertion on a line, also when pasting lost its backticks or its start."""
    plain = line.replace("`", "").replace("& &", "&&")
    found = next(filter(None, (re.search(form, plain) for form in _FORMS)), None)
    bare = None if found else re.search(_BARE, plain)
    if not (match := found or bare):
        return None
    parts = match.groupdict()
    number = int(parts["line"][:9]) if parts.get("line") else None
    condition, remark = parts["condition"].strip(" '"), (parts["remark"] or "").strip()
    printed = PrintedAssertion(parts.get("file") or "", number, parts.get("function") or "", condition, remark)
    known = identify(printed)
    return printed if found or (known and known.operators) else None


def identify(printed: PrintedAssertion) -> KnownAssertion | None:
    """What the assertion means. Its condition outranks its file's name."""
    name = printed.file.replace("\\", "/").rpartition("/")[2]
    text = f"{name} {printed.function.partition('(')[0]} {printed.condition} {printed.remark}"
    return next((known for known in KNOWN if re.search(known.pattern, text, re.IGNORECASE)), None)


def _refine(line: str) -> Signature | None:
    printed = parse(line)
    if printed is None:
        return None
    known = identify(printed)
    if known is None:
        says = f"A kernel failed the assertion {printed.condition[:200]}.".replace("{", "{{").replace("}", "}}")
        return Signature("Assertion", _SOURCE, "proof", says, cause="device-assert", sticky=True)
    # Without known operators, the meaning is read from the condition's words alone.
    certain = known.operators or "index out of bounds" in printed.condition or printed.remark
    return Signature("Assertion", _SOURCE, "proof" if certain else "sign", known.says, cause=known.cause, sticky=True)


SIGNATURES = (Signature("Assertion", _SOURCE, "harmless", vague=True, refine=_refine),)
