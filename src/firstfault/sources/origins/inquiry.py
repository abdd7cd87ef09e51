"""What every rule for a mechanism is given, and what it gives back."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import islice, product

from firstfault.core.frame import Frame
from firstfault.core.report import Mechanism, OriginEvent, OriginStep
from firstfault.core.sites import user_frame
from firstfault.core.values import value_type
from firstfault.recording.facts import Kind, Recording, Stack
from firstfault.recording.journal import Entry
from firstfault.recording.tensors import Reading
from firstfault.sources.launches.bounds import bounds_of
from firstfault.sources.launches.narrowing import ASSERT
from firstfault.sources.launches.progress import Progress, Suspect
from firstfault.sources.origins.access import Role, access_to
from firstfault.sources.origins.assignments import Assignment
from firstfault.sources.origins.history import History, Step, Touch
from firstfault.sources.origins.inspector import Inspector, Wanted
from firstfault.sources.origins.kernel_kinds import only_moves
from firstfault.sources.origins.trail import Link, State, Trail
from firstfault.sources.origins.xids import PAGE, GpuFault

FAR = 256 << 20
"""Nearer than this to a tensor, an address more probably came from an index of -1 or -100."""
_NO_ADDRESS = 1 << 48
_ODDS = 100
"""Against a value leading to the faulting address by chance."""
_LINEAGE_LIMIT = 100
_NEAR = 8
_NEAR_WITHOUT_VALUE = 3


@value_type
class Why:
    """How the input went bad."""

    mechanism: Mechanism | None
    sentence: str
    steps: tuple[OriginStep, ...] = ()
    advice: tuple[str, ...] = ()
    is_in_the_call: bool = False
    """An argument of the launch is wrong, and not what its tensors hold."""
    saw_the_value: bool = False
    """The kernel read what memory holds now, though another stream wrote there."""
    wrote_astray: bool = False
    """Something wrote to memory that was not its own, and so may have spoilt other tensors too."""


class Inquiry:
    """One fault, with the way back from its launch. `is_exact` says that no other call is likely to have faulted."""

    def __init__(
        self, recording: Recording, suspect: Suspect, inspector: Inspector, gpu_fault: GpuFault, *, is_exact: bool
    ) -> None:
        self.inspector, self.gpu_fault, self.is_exact = inspector, gpu_fault, is_exact
        self.history, self.progress = History(recording, suspect), Progress(recording)
        self.code = recording.fault.code if recording.fault else ASSERT
        """The driver's error."""
        self.position = self.history.lifetimes.position_of(suspect.record.sequence)
        """The journal's, at the launch that faulted."""
        reading = recording.notes.readings.get(suspect.key)
        self.value = reading.value if reading else None
        self.has_bad_integer = self.value is not None and isinstance(self.value.value, int)
        self.trail = Trail(self.history, inspector, _roots(self.history, reading, self.code), gpu_fault.address)
        self._running = {each.record.sequence for each in self.progress.suspects()}
        self._sites: dict[int, tuple[Stack, Frame | None]] = {}

    def lineage(self) -> Iterator[Link]:
        """The reads whose going wrong would account for the fault, the most probable first."""
        leading = [each for each in self.trail.roots if self.indexed_by(each)]
        if not (self.is_exact or self.value or leading):
            return iter(())
        links = (each for each in self.trail.links if not leading or each.root in leading)
        return islice(filter(self._may_matter, links), _LINEAGE_LIMIT)

    def _may_matter(self, link: Link) -> bool:
        if link.state == State.BAD or not link.depth:
            return True
        if self.value is None:
            return link.depth <= _NEAR_WITHOUT_VALUE and _is_all_integers(link)
        return link.depth <= _NEAR and (_is_all_integers(link) if self.has_bad_integer else link.past_clean <= 1)

    def is_proven(self, link: Link) -> bool:
        """Whether its value is the one that the kernel stumbled over, and not only a wild one."""
        return not link.root.is_searched or bool(self.indexed_by(link.root)) or self._points_the_way(link.root)

    def indexed_by(self, root: Link) -> Touch | None:
        """The tensor from which this input's wild value, times some stride, leads to the faulting address.

        It may lead there from the tensor's start or, failing that, from a row inside it.
        """
        hit, value = self.gpu_fault.address, root.wanted
        if hit is None or not isinstance(value, int) or not value:
            return None
        for is_inside, touch in product((False, True), self.history.pointers):
            rows = touch.end - touch.access.address if is_inside else 0
            stride = round((hit - touch.access.address) / value)
            tolerance = max(stride, PAGE) + PAGE
            is_near = -tolerance < hit - touch.access.address - value * stride < tolerance + rows
            if stride > 0 and is_near and _ODDS * (2 * tolerance + rows) < abs(value):
                return touch
        return None

    def _points_the_way(self, root: Link) -> bool:
        """Only this input is wild, and so is the address. Any of its elements may have led there."""
        hit, value = self.gpu_fault.address, root.wanted
        if not isinstance(value, int) or [each for each in self.trail.roots if each.state == State.BAD] != [root]:
            return False
        if hit is None:
            return self.gpu_fault.left_address_space and abs(value) >= _NO_ADDRESS
        writes = (each for each in root.writers[:1] if each.access.layout and "int" in (each.access.dtype or ""))
        is_computed = any(not only_moves(each.step.work) for each in writes)  # An output may hold anything.
        distances = (max(hit - each.end, each.access.address - hit) for each in self.history.pointers)
        return is_computed and min(distances, default=0) >= FAR

    def site(self, stack: Stack) -> Frame | None:
        """The user's line. In a Python job, a library's native frame is none."""
        if id(stack) not in self._sites:
            site = user_frame(stack)
            is_native = site and not site.line and self.history.recording.header.python
            self._sites[id(stack)] = stack, None if is_native else site
        return self._sites[id(stack)][1]

    def at_write(self, step: Step, text: str = "") -> OriginStep:
        """An entry of `origin` for a launch that wrote, or a copy."""
        return self.at_step("copied" if step.work.kind == Kind.COPY else "written", step, text)

    def at_step(self, event: OriginEvent, step: Step, text: str = "") -> OriginStep:
        """An entry of `origin` for a launch."""
        return OriginStep(event, self.site(step.stack), text, step.stack, step.record.number, step.node)

    def at_entry(self, event: OriginEvent, entry: Entry, text: str = "") -> OriginStep:
        """An entry of `origin` for an allocation or a free."""
        stack = self.history.recording.decoder.stack(entry.stack)
        return OriginStep(event, self.site(stack), text, stack)

    def assignments(self, site: Frame | None) -> list[tuple[Assignment, Frame]]:
        """The statements that set the names on a line, each with its place."""
        found = self.inspector.assignments(site) if site else []
        return [(each, Frame(site.file, each.line, each.function, each.source)) for each in found if site]

    def launches_work(self, site: Frame) -> bool:
        """Whether the line is on the stack of any launch."""
        return (site.file, site.line) in self._launching_lines

    def cannot_have_started(self, step: Step) -> bool:
        """Whether it was still waiting on its stream when the context died."""
        return step.record.sequence not in self._running and not self.progress.has_finished(step.record)

    @cached_property
    def _launching_lines(self) -> set[tuple[str, int | None]]:
        recording = self.history.recording
        stacks = map(recording.decoder.stack, {record.stack for record in recording.records})
        return {(frame.file, frame.line) for stack in stacks for frame in stack}


def same_line(one: Frame | None, other: Frame | None) -> bool:
    return one is not None and other is not None and (one.file, one.line) == (other.file, other.line)


def _is_all_integers(link: Link) -> bool:
    """Nothing on the way to the fault is known to be a float, which would have hidden wild bytes."""
    return not any("float" in (each.dtype or "") for each in link.way_up())


def _roots(history: History, reading: Reading | None, code: int) -> list[Link]:
    """The input with the bad value; or else those that the operator checks; or else all that the launch points to."""
    fault, value, bounds = history.fault, reading.value if reading else None, bounds_of(history.fault.work)
    named = [bound for bound in bounds.each if value and bound.name == value.name]
    tensors = [bound.tensor for bound in named or bounds.each] or (reading.inputs if reading else ())
    state = State.CLEAN if reading == Reading() and code == ASSERT and bounds.complete else State.UNKNOWN
    roots = [Link(history.touch(fault, access_to(tensor, Role.READS)), state=state) for tensor in tensors]
    if roots and value and (named[0].rule != "total" if named else not bounds.each and value.dtype):
        read = roots[0].read
        element = read.access.address_of(value.position) if len(value.position) == len(tensors[0].shape) else None
        roots[0] = Link(read, _wanted(value.value), element, State.BAD)
    return roots or [Link(touch, is_searched=True) for touch in fault.touches]


def _wanted(number: object) -> Wanted | None:
    if isinstance(number, float):
        return None if math.isfinite(number) else "-inf" if number < 0 else "nan"
    return number if isinstance(number, int) else None
