"""Launches in words."""

import re
from collections.abc import Sequence

from firstfault.catalogue import Trait, has
from firstfault.core.grouping import grouped
from firstfault.core.launch import INDUCTOR_KERNEL
from firstfault.core.report import Argument, Finding, Frame, Launch
from firstfault.core.values import value_type
from firstfault.render.words import counted, place_in

PROBLEMS = {
    "null": "a null pointer",
    "freed": "freed memory",
    "pageable-host": "pageable host memory",
    "other-gpu": "another GPU's memory",
}
_MOST_NOTED = 8
_LIBRARY_KERNEL = (
    r"^(?:void )?(?:at|at_cuda_detail|c10|cub|thrust|cutlass\w*|cudnn\w*|cublas\w*|xla|tensorflow)::"
    rf"|^(?:nccl|nvjet_|cudnn|cublas|cutlass|sm\d+_|(?:volta|turing|ampere|hopper)_|{INDUCTOR_KERNEL})"
)


@value_type
class Candidate:
    """The launches that one line of the program made, of those that can have faulted."""

    site: Frame | None
    launches: tuple[Launch, ...]

    @property
    def kernels(self) -> str:
        first, *others = dict.fromkeys(launch.kernel for launch in self.launches)
        if others:
            return f"{first}, and {counted(len(others), 'other kernel')}"
        return f"{first}, {len(self.launches):,} launches" if len(self.launches) > 1 else kernel_line(self.launches[0])


def line_to_blame(launch: Launch) -> Frame | None:
    """The line to look at. For a backward kernel that is the forward line, not the call to `backward()`."""
    return launch.forward_site or launch.site


def fold_by_site(launches: Sequence[Launch]) -> list[Candidate]:
    """One candidate a line, in the order of each line's most probable launch."""
    groups = grouped(
        launches, lambda each: (at.file, at.line, at.function) if (at := line_to_blame(each)) else each.kernel
    )
    return [Candidate(line_to_blame(group[0]), tuple(group)) for group in groups.values()]


def kernel_line(launch: Launch) -> str:
    """`at::native::vectorized_gather_kernel, launch 690 of 1,038`."""
    if launch.number is None:
        return launch.kernel
    return f"{launch.kernel}, launch {launch.number:,}" + (f" of {launch.total:,}" if launch.total else "")


def launch_facts(launch: Launch, *, geometry: bool) -> list[tuple[str, str]]:
    """What is known of a launch beside its line, as labels and texts."""
    captured = "captured at this line, " if line_to_blame(launch) else ""
    facts = {
        "kernel": launch.kernel != launch.operator and kernel_line(launch),
        "launched with": geometry and _geometry(launch),
        "operator": launch.operator,
        "module": launch.module,
        "noted": ", ".join(f"{note.name}={_noted(note.value)}" for note in launch.notes),
        "backward": _backward(launch),
        "CUDA graph": launch.replayed_at and f"{captured}replayed at {place_in(launch.replayed_at)}",
    }
    return [(label, text) for label, text in facts.items() if text]


def _noted(value: object) -> str:
    if not isinstance(value, tuple):
        return str(value)
    return f"[{', '.join(map(str, value[:_MOST_NOTED]))}{', …' if len(value) > _MOST_NOTED else ''}]"


def _geometry(launch: Launch) -> str:
    sizes = {"grid": launch.grid, "block": launch.block}
    parts = [f"{name} {' x '.join(map(str, size))}" for name, size in sizes.items() if size]
    return ", ".join(parts if launch.stream is None or not parts else [*parts, f"stream {launch.stream}"])


def _backward(launch: Launch) -> str | None:
    if not launch.forward_site:
        return launch.autograd_node
    run_from = f", run from {place_in(launch.site)}" if launch.site and launch.site != launch.forward_site else ""
    return f"{launch.autograd_node or 'the gradient'} of this forward line{run_from}"


def needs_all_arguments(launch: Launch, finding: Finding) -> bool:
    """Whether the reader wrote this kernel, and so can tell a bad pointer or size from a good one."""
    bad_access = has(finding.cause, Trait.BAD_ACCESS | Trait.REFUSED_LAUNCH)
    return bad_access and not re.search(_LIBRARY_KERNEL, launch.kernel)


def argument_type(argument: Argument) -> str:
    """`int32`, `float16*`, or with a shape, `float16[8, 128]`."""
    kind = argument.type or ""
    return kind if argument.shape is None else f"{kind.rstrip('*')}[{', '.join(map(str, argument.shape))}]"


def describe_argument(argument: Argument) -> str:
    """What is wrong with an argument, and where it points."""
    problem = PROBLEMS.get(argument.problem or "")
    return ": ".join(part for part in (problem, argument.points_to) if part)
