"""What the agent sends, and how that becomes facts that open on any machine."""

from dataclasses import replace
from typing import Literal

from firstfault.core.launch import Launch
from firstfault.core.sites import user_frame
from firstfault.core.values import value_type
from firstfault.recording.facts import Kind, Record, Recording
from firstfault.sources.checks.facts import Hazard, Made, Nan, Site
from firstfault.sources.launches.launches import make_launch
from firstfault.sources.launches.progress import Suspect


@value_type
class Violation:
    """A `Hazard` whose stacks are still references."""

    kind: Literal["margin", "freed", "race", "race-after-reuse"]
    site: Site
    tensor: tuple[int, int, int]
    other: Site | None = None
    writes: bool = False
    other_writes: bool = False
    freed_at: int = 0
    replayed_at: int = 0
    first: int = 0
    last: int = 0


@value_type
class Message:
    check: str
    covered: bool = False
    limit: str | None = None
    nan: Nan | None = None
    violation: Violation | None = None
    rank: int | None = None
    step: int | None = None


def hazard_of(violation: Violation, recording: Recording, step: int | None) -> Hazard:
    """Follows its references."""
    stack = recording.decoder.stack
    launch = replace(_launch(violation.site, recording), replayed_at=user_frame(stack(violation.replayed_at)))
    other = _launch(violation.other, recording) if violation.other and any(violation.other) else None
    _, size, allocated_at = violation.tensor
    return Hazard(
        *(violation.kind, launch, size, stack(allocated_at), stack(violation.freed_at), other),
        *(violation.writes, violation.other_writes, violation.first, violation.last, step),
    )


def with_launches(nan: Nan, recording: Recording) -> Nan:
    """Only the recorder knows the name and the stack of a kernel that passed no dispatcher."""

    def named(made: Made) -> Made:
        if not made.site:
            return made
        launch = _launch(made.site, recording)
        forward = (launch.forward_site,) if launch.forward_site else ()
        return replace(made, name=launch.kernel, stack=launch.stack, forward=forward, node=launch.autograd_node)

    return replace(nan, made=named(nan.made), became_nan=nan.became_nan and named(nan.became_nan))


def _launch(site: Site, recording: Recording) -> Launch:
    subject, stack, detail, number, _ = site
    record = Record(0, 0, subject, stack, detail, number, 0, 0, Kind.KERNEL, 0, 0)
    work = recording.decoder.work(record)
    launch = replace(make_launch(recording, Suspect(record, work), (), None), stream=None, thread=None)
    if number:
        return launch
    launch = replace(launch, number=None, total=None, grid=(), block=())
    is_operator = "::" in work.name and "(" not in work.name
    return replace(launch, kernel=work.name, operator=work.name) if is_operator else launch
