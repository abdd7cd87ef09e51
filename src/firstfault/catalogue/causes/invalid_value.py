"""A NaN, an infinity or an impossible probability."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import hint, proof, sign

CAUSE = Cause(
    traits=Trait.ASSERTED | Trait.NOT_FINITE,
    meaning="""\
An operation that needs finite numbers, or probabilities, got something else. Sampling and binary cross-entropy
check their input, so they are where it shows, but the NaN was made earlier: by an overflow in half precision, a
division by zero, the logarithm of zero, a row that is fully masked, or a diverging run.""",
    confirm="""\
`firstfault run` shows the first bad element. `firstfault run --check nan` finds where it was made, and
`firstfault check-data FILE` finds NaNs in the input.""",
    fix="""\
- Use `binary_cross_entropy_with_logits` in place of a sigmoid followed by `binary_cross_entropy`, and keep targets
  within 0 to 1.
- Run in bfloat16 or float32 where float16 overflows.
- Lower the learning rate or clip gradients if the loss rose first.
- When sampling, keep the temperature above zero and leave at least one token unmasked.""",
    advice=(
        "Find where the first NaN or infinity is made; the operation that failed only checked for it.",
        "If the model runs in float16, try bfloat16 or float32.",
        "To find NaNs and infinities in a data set: firstfault check-data FILE",
    ),
    leads_to=("device-assert", "illegal-memory-access"),
    clues=r"loss\W{1,4}nan|multinomial|binary_cross_entropy|bce_?loss|categorical|\b_?sample\b",
    signatures=(
        *proof(
            "PyTorch, aten/src/ATen/native/Distributions.cpp",
            "probability tensor contains either",
            "invalid multinomial distribution",
            says="Sampling got probabilities that are NaN, infinite, negative or all zero.",
        ),
        *sign(
            "PyTorch, aten/src/ATen/native/Loss.cpp",
            "all elements of input should be between 0 and 1",
            "all elements of target should be between 0 and 1",
            says="Binary cross-entropy got a value that is NaN or outside 0 to 1.",
        ),
        *sign(
            "PyTorch, torch/csrc/autograd/engine.cpp",
            "returned nan values in its",
            says="A backward function returned NaN.",
        ),
        *sign(
            "PyTorch, torch/distributions/distribution.py",
            "but found invalid values",
            says="A distribution got a NaN or a parameter outside its range.",
        ),
        *sign(
            "TensorFlow, core/kernels/check_numerics_op.cc",
            "Tensor had NaN values",
            "Tensor had Inf values",
            "Tensor had Inf and NaN",
            "Nan in summary histogram",
            says="A tensor holds a NaN or an infinity.",
        ).also("Paddle, framework/details/nan_inf_utils_detail", "There are NAN or INF"),
        *sign(
            "JAX, jax/_src/dispatch.py",
            "invalid value (nan) encountered in",
            "invalid value (inf) encountered in",
            says="An operation made a NaN or an infinity.",
        ),
        *sign(
            "SciPy and scikit-learn, input validation",
            "matrix contains invalid numeric entries",
            "Input contains NaN",
            says="An array holds a NaN or an infinity.",
        ),
        *sign(
            "Common wording in training scripts",
            "NaN",
            pattern=r"^[\w.]*(?:Error|Exception): (?:(?:\w+\W+){0,4}(?:logits|weights?|outputs?"
            r"|tensor)\W+(?:\w+\W+){0,3}NaNs?\b|(?:\w+\W+){0,3}NaNs?\W+(?:\w+\W+){0,4}(?:detected"
            r"|encountered|found))",
            vague=True,
            says="The job stopped itself on a NaN.",
        ),
        *sign(
            "PyTorch, native/cuda/linalg",
            "if the input matrix contains NaN",
            "contained non-finite values",
            suspects="library-mismatch gpu-out-of-memory",
            unless="cusolverDnCreate",
            says="A matrix decomposition failed, as it does on a NaN.",
        ),
        *sign(
            "CPython, Objects/longobject.c",
            "cannot convert float NaN to integer",
            says="A NaN was used as an integer.",
        ),
        *hint(
            "Common wording in training scripts",
            "loss nan",
            "loss: nan",
            "loss=nan",
            "loss = nan",
            says="The loss had become NaN.",
        ),
    ),
)
