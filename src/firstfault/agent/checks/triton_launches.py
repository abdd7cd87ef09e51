"""Shows the checks Triton's kernels, and so those of `torch.compile`, which pass no dispatcher."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from ..imports import after
from ..uncompiled import never_compile
from .check import Check, lapse
from .observer import READ, STORED, WRITTEN, show
from .operators import Operator, Trait, new_operator
from .triton_stores import stored_through

_Values = list[tuple[object, int]]


def watch_kernels(checks: Sequence[Check]) -> None:
    """Each kind when its module is imported."""
    after("triton.runtime.jit", lambda jit: _watch(checks, jit.JITFunction, _hand_written))
    after(
        "torch._inductor.runtime.triton_heuristics", lambda tuning: _watch(checks, tuning.CachingAutotuner, _generated)
    )


def _hand_written(kernel: Any, arguments: tuple[Any, ...], named: dict[str, Any]) -> _Values:
    given = {} if named.get("warmup") else dict(zip(kernel.arg_names, arguments, strict=False)) | named
    stored = stored_through(kernel.src)
    return [(value, READ | WRITTEN | STORED * (name in stored)) for name, value in given.items()]


def _generated(kernel: Any, arguments: tuple[Any, ...], _: dict[str, Any]) -> _Values:
    mutated = getattr(kernel, "mutated_arg_names", ())
    named = zip(kernel.triton_meta["signature"], arguments, strict=False)
    return [(value, _roles(name, name in mutated)) for name, value in named]


@functools.cache
def _roles(name: str, is_mutated: bool) -> int:
    """Inductor names each parameter by its role. The user's own kernels, which it also runs, don't."""
    if name.startswith(("in_ptr", "arg_")):
        return READ
    if name.startswith(("out_ptr", "in_out_ptr")):
        return WRITTEN | STORED | READ * (is_mutated or name.startswith("in_"))
    return 0 if name.startswith(("ws_ptr", "sem_ptr")) else READ | WRITTEN


@functools.cache
def _operator(name: str) -> Operator:
    return new_operator(name, Trait.KERNEL)


def _watch(checks: Sequence[Check], kind: Any, describe: Callable[..., _Values]) -> None:
    launch = kind.run

    @functools.wraps(launch)
    def run(kernel: Any, *arguments: Any, **named: Any) -> Any:
        try:
            operator, values = _operator(kernel.fn.__name__), describe(kernel, arguments, named)
        except Exception:  # noqa: BLE001 - `lapse` shows it.
            lapse(checks, "a Triton kernel")
            return launch(kernel, *arguments, **named)
        return show(operator, values, functools.partial(launch, kernel, *arguments, **named))

    never_compile(run, nor_callees=True)
    kind.run = run
