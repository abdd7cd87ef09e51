"""The long pauses of a healthy job, told from its stack."""

from __future__ import annotations

import re
from collections.abc import Sequence

from firstfault.core.frame import Frame

_BY_FILE = {
    "compiling": re.compile(
        r"/torch/(?:_dynamo/(?:convert_frame|output_graph)|_inductor/(?:compile_fx|async_compile)|utils/cpp_extension)"
        r"\.py$|/triton/(?:compiler/|runtime/(?:build|autotuner)\.py)|/jax/_src/compiler\.py$"
    ),
    "saving": re.compile(r"/torch/(?:distributed/checkpoint/|serialization\.py$)|/safetensors/"),
    "evaluating": re.compile(r"/loops/(?:evaluation|prediction)_loop\.py$"),
}
_BY_WORD = {
    "compiling": re.compile(r"compil(?:e|ing|ation|er)|autotune"),
    "saving": re.compile(r"sav(?:e|ing)|checkpoint|ckpt|snapshot|upload"),
    "evaluating": re.compile(r"eval(?:uat(?:e|ing|ion))?|val(?:id(?:ate|ation)?)?|predict(?:ion)?"),
}
# PyTorch's own `compile_wrapper` and `checkpoint` are around ordinary forward passes.
_ORDINARY = re.compile(r"/torch/(?:_\w+|nn|utils|autograd|distributed)/|/lib/python[\d.t]+/(?!site-|dist-)")
_AROUND_TRAINING = re.compile(r"(?<!on_)train|(?:gradient|activation)_checkpoint")


def phase_of(frames: Sequence[Frame]) -> str | None:
    """`compiling`, `saving` or `evaluating`: the innermost that a stack is in. `train_and_evaluate` is none of them."""
    for frame in frames:
        is_named = not _ORDINARY.search(frame.file) and not _AROUND_TRAINING.search(frame.function)
        words = frame.function.lower().split("_") if is_named else []
        for phase, files in _BY_FILE.items():
            if files.search(frame.file) or any(map(_BY_WORD[phase].fullmatch, words)):
                return phase
        if is_named and frame.function in ("test", "test_step", "test_epoch", "test_loop"):
            return "evaluating"
    return None
