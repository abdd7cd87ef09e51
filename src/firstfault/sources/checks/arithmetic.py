"""What in an operator's inputs did it. Most can make a NaN or an infinity of finite numbers in only one way."""

import re

from firstfault.sources.checks.facts import Holds, Nan

_CLAMP = "Clamp its input into range, or add a small epsilon. A mask applied afterwards does not protect the gradient."
_EPSILON = "Add a small epsilon to the divisor, or clamp it, and look for an empty or all-zero input."
_WIDEN = "Compute this step in float32 or bfloat16, or scale its inputs down first."
_SHIFT = "Subtract the maximum first, or use a stable form such as logsumexp, softplus or log_softmax."
_UNMASK = "Leave each row at least one entry unmasked, or mask with the type's lowest finite value."
_SELECT = "Leave the masked entries out before this sum or product, with masked_fill or where: 0 times -inf is NaN."
_SHRINK = "Numbers so large mean that training has diverged: lower the learning rate, or clip the gradients."
_LARGEST = {"float16": "65,504", "bfloat16": "3.4e38", "float32": "3.4e38", "float64": "1.8e308"}

# By the operator's name: what a NaN means, what an infinity means, and the cure.
_DOMAINS = {
    "log|log2|log10|xlogy": ("It took the log of a negative number.", "It took the log of 0.", _CLAMP),
    "log1p": ("It took log1p of a number below -1.", "It took log1p of -1.", _CLAMP),
    "logit": ("It took the logit of a number outside 0 to 1.", "It took the logit of 0 or 1.", _CLAMP),
    "sqrt": ("It took the square root of a negative number.", "", _CLAMP),
    "rsqrt": ("It took the square root of a negative number.", "It divided by the square root of 0.", _CLAMP),
    "acos|asin": ("Its input is outside -1 to 1.", "", _CLAMP),
    "atanh|erfinv": ("Its input is outside -1 to 1.", "Its input is -1 or 1.", _CLAMP),
    "acosh": ("Its input is below 1.", "", _CLAMP),
    "div|true_divide|floor_divide|addcdiv": (
        "It divided 0 by 0.",
        "It divided by 0, or by too small a number.",
        _EPSILON,
    ),
    "reciprocal": ("", "It divided by 0, or by too small a number.", _EPSILON),
    "fmod|remainder": ("It divided by 0.", "", _EPSILON),
    "ctc_loss": ("", "A target is too long for its input.", "Drop such samples, or pass zero_infinity=True."),
}
_ARITHMETIC = (
    r"exp\w*|sinh|cosh|pow|square|add|sub|mul|sum|mean|prod|cum\w+|(add|badd)?b?m[mv]|matmul|linear|dot|addcmul"
    r"|mse_loss|to_copy|to|copy|convolution|linalg_vector_norm"
)
_EMPTY = {
    "mean": "its input is empty",
    "std|var|std_mean|var_mean": "it has too few elements for its correction",
    "nll_loss(2d)?(_forward|_nd)?|cross_entropy_loss": "every target is ignored, or has a weight of 0",
}


def reason_for(nan: Nan) -> tuple[str, str]:
    """A sentence and a cure. Either is empty where the facts leave it open."""
    made, is_nan = nan.made, bool(nan.made.tensor.kinds & Holds.NAN)
    name = re.sub(r"^aten::(_foreach_|special_|_)?|_$", "", made.name)
    if made.kind != "operator":
        return "", ""
    if nan.given and re.search("softmax|attention", name) and nan.given.tensor.kinds == Holds.MINUS_INFINITY:
        return "A row is all masked: it has only -inf, so its softmax is 0/0.", _UNMASK
    if nan.given:
        how = {"mul": "multiplied it by 0", "add": "subtracted it from another", "sub": "subtracted it from another"}
        cure = _SELECT if nan.given.tensor.kinds == Holds.MINUS_INFINITY else "Clamp or replace it where it is put in."
        return f"Its input holds an infinity, and it {how.get(name, 'could not make a number of that')}.", cure
    if constant := next((each for each in made.numbers if each in ("inf", "-inf", "nan")), None):
        if name == "mul" and is_nan and constant != "nan":
            return f"It multiplied 0 by {constant}.", "Make the mask with masked_fill or where, not by multiplying."
        cure = "Leave masked entries out of the loss: no target may be one, and label smoothing takes in all of them."
        return f"It was given the constant {constant}.", cure if constant == "-inf" and nan.end == "loss" else ""
    if not nan.knows_inputs or any(each.kinds for each in nan.inputs):
        return "", ""
    for pattern, (of_nan, of_infinity, cure) in _DOMAINS.items():
        if re.fullmatch(pattern, name) and (sentence := of_nan if is_nan else of_infinity):
            return sentence, cure
    if name == "pow" and is_nan:
        return "It raised a negative number to a fractional power.", _CLAMP
    if name == "pow" and any(each.startswith("-") for each in made.numbers):
        return "It raised 0, or too small a number, to a negative power.", _CLAMP
    return _empty(nan, name) if is_nan else _overflow(nan, name)


def _empty(nan: Nan, name: str) -> tuple[str, str]:
    reason = next((text for pattern, text in _EMPTY.items() if re.fullmatch(pattern, name)), None)
    if not reason or (name == "mean" and nan.inputs):
        return "", ""
    return f"Its average is 0/0, as {reason}.", "Handle that case apart, or take a sum and divide by a clamped count."


def _overflow(nan: Nan, name: str) -> tuple[str, str]:
    """A gradient's formula or a fused operator may also divide."""
    dtype = nan.made.tensor.dtype
    if dtype not in _LARGEST or not re.fullmatch(_ARITHMETIC, name):
        return "", ""
    cure = _WIDEN if dtype == "float16" else _SHIFT if name.startswith("exp") else _SHRINK * bool(nan.made.step)
    return f"Its result overflowed {dtype}, whose largest number is {_LARGEST[dtype]}.", cure
