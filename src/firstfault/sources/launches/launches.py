"""Turns a suspect into the report's `Launch`."""

import re
from collections.abc import Sequence
from dataclasses import replace

from firstfault.core.assertion import DeviceAssertion
from firstfault.core.report import Argument, Frame, Launch
from firstfault.core.sites import user_frame
from firstfault.recording.facts import Recording, Stack, Work
from firstfault.recording.tensors import Parameter
from firstfault.sources.launches.kernel_names import base_name, short_name
from firstfault.sources.launches.progress import Suspect
from firstfault.sources.launches.triton_parameters import scalar_text

_BOUND = re.compile(r"index out of bounds: .*< (\d{1,18})\b")
_KEPT_NAMES = {"embedding": "embedding", "cross_entropy": "nll_loss", "nll_loss": "nll_loss"}
_WHOLE_NAME = 150
_PYTHON_NODES = {"PyNode": "a custom Function's backward"}


def compiled_bound(assertions: Sequence[DeviceAssertion]) -> int | None:
    """The size in a `torch.compile` bounds assertion, when that is one constant."""
    bounds = {int(found[1]) for assertion in assertions if (found := _BOUND.search(assertion.condition))}
    return bounds.pop() if len(bounds) == 1 else None


def compiled_sites(recording: Recording, suspect: Suspect, bound: int | None) -> list[Frame]:
    """The lines, inside the compiled function that launched this kernel, that can have failed its bounds check."""
    if not suspect.work.name.startswith("triton_"):
        return []
    compiled = {(each.file, each.function): each.lines for each in recording.notes.compiled}
    for frame in suspect.work.stack + suspect.work.forward_stack:
        lines = compiled.get((frame.file, frame.function), ())
        fitting = [line for line in lines if bound is None or bound in line.sizes or -1 in line.sizes]
        fitting = [line for line in fitting if _may_be_fused_into(line.operator, suspect.work.name)] or fitting
        if lines:
            return list(
                dict.fromkeys(filter(None, (user_frame(recording.notes.frames(line.stack)) for line in fitting)))
            )
    return []


def _may_be_fused_into(operator: str, kernel: str) -> bool:
    """A kernel's name lists what was fused into it, unless that got too long. Most operators change their names."""
    return "_fused_" not in kernel or len(kernel) > _WHOLE_NAME or _KEPT_NAMES.get(operator, "") in kernel


def make_launch(recording: Recording, suspect: Suspect, arguments: tuple[Argument, ...], site: Frame | None) -> Launch:
    """`site` replaces the one that the stack gives."""
    record, work = suspect.record, suspect.work
    launched = work if suspect.node is None else recording.decoder.work(record)
    replay: Stack = () if suspect.node is None else launched.stack
    stack = work.stack or (() if work.autograd_node else replay)
    forward_site = user_frame(work.forward_stack)
    node = base_name(work.autograd_node) if work.autograd_node else None
    # A backward written in Python has its own line, which is the one to look at.
    own_site = site or user_frame(stack)
    return Launch(
        kernel=short_name(work),
        site=own_site or forward_site,
        stack=stack,
        number=record.number,
        total=recording.header.launches,
        stream=record.stream,
        thread=record.thread,
        grid=work.grid,
        block=work.block,
        replayed_at=user_frame(replay),
        operator=f"aten::{work.operator}" if work.operator else None,
        module=recording.notes.modules.get(work.module),
        autograd_node=_PYTHON_NODES.get(node or "", node),
        forward_site=None
        if site or (own_site and node in _PYTHON_NODES and not _runs_backward(stack))
        else forward_site,
        arguments=_named(arguments, recording.notes.parameters.get(suspect.key, ()), work),
        notes=launched.notes,
        node=suspect.node,
    )


def _named(arguments: tuple[Argument, ...], parameters: Sequence[Parameter], work: Work) -> tuple[Argument, ...]:
    """Past the named ones are Triton's scratch buffers, which are left out while they are null."""
    if not parameters:
        return arguments
    named = [
        replace(argument, name=each.name, type=each.type or None, shape=each.shape)
        if (number := scalar_text(each.type, work.data[start : start + size])) is None
        else Argument(argument.index, size, number, name=each.name, type=each.type)
        for argument, each, (start, size) in zip(arguments, parameters, work.parameters, strict=False)
    ]
    return (*named, *(each for each in arguments[len(named) :] if each.value not in ("0", "0x0")))


def _runs_backward(stack: Stack) -> bool:
    """Whether the user's innermost frame is only their call to `backward()`."""
    inner = stack[: stack.index(site)] if (site := user_frame(stack)) else stack
    return any(frame.function == "_engine_run_backward" for frame in inner)
