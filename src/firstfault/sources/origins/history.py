"""Which launches touched which tensor, up to and around one that faulted."""

from __future__ import annotations

import bisect
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter

from firstfault.recording.facts import Condition, Record, Recording, Stack, Work
from firstfault.recording.journal import Act, Allocator, Entry
from firstfault.sources.launches.progress import Suspect
from firstfault.sources.origins.access import Access, Role
from firstfault.sources.origins.accesses import accesses_of
from firstfault.sources.origins.kernel_kinds import is_hand_written
from firstfault.sources.origins.launch_index import LaunchIndex, Order
from firstfault.sources.origins.lifetimes import Lifetime, Lifetimes
from firstfault.sources.origins.ordering import Ordering

_SAME_CALL = 16
"""How many records one operator may take."""
_LAST, _ORDER = 2**64, attrgetter("step.order")
_GAPS = Condition.LOST_LAUNCHES | Condition.UNWATCHED_CALL | Condition.LOST_LIFETIMES | Condition.LOST_ALLOCATIONS


@dataclass(eq=False)
class Step:
    """A launch, or one node of a graph in one replay."""

    record: Record
    node: int | None
    work: Work
    meant_at: int
    """The journal's position when its pointers were taken: for a node, at the capture."""
    order: Order
    queued: Entry | None
    """For a copy from pinned memory, the digest of its source when it was queued."""
    touches: list[Touch] = field(default_factory=list)
    """Without the words in structures that point to nothing alive."""

    @property
    def stack(self) -> Stack:
        """For a backward kernel, that of its forward call."""
        return self.work.stack or self.work.forward_stack


@dataclass(eq=False)
class Touch:
    """One pointer of a step, and the memory that it was meant for."""

    step: Step
    access: Access
    lifetime: Lifetime | None

    @property
    def end(self) -> int:
        """Just past the last byte that it should reach."""
        return self.access.end or (self.lifetime.end if self.lifetime else self.access.address + 1)

    @property
    def is_a_tensor(self) -> bool:
        """And not some place in a pool that we can't see into, such as XLA's."""
        return self.lifetime is not None and (self.lifetime.is_pooled or self.lifetime.base == self.access.address)

    def may_cover(self, address: int) -> bool:
        """A hand-written kernel may also reach back from its pointer."""
        if self.access.layout is not None:
            return self.access.index_of(address) is not None
        return self.access.address <= address < self.end or is_hand_written(self.step.work)

    @property
    def is_stale(self) -> bool:
        """Whether its tensor had been freed when its step was launched. Only a graph's node can be."""
        died = self.lifetime.died if self.lifetime else None
        return died is not None and died.sequence < self.step.record.sequence

    @property
    def is_on_host(self) -> bool:
        """For a copy's source: it is a pinned tensor, or nothing that was allocated on the GPU."""
        return self.lifetime is None or self.lifetime.born.allocator == Allocator.PYTORCH_PINNED

    def overlaps(self, other: Touch) -> bool:
        return self.access.address < other.end and other.access.address < self.end


class History:
    """Decodes launches only as they are asked for."""

    def __init__(self, recording: Recording, suspect: Suspect) -> None:
        self.recording = recording
        self.lifetimes = Lifetimes(recording.journal)
        self.ordering = Ordering(recording)
        self._index = LaunchIndex(recording, suspect.record)
        self._whole_from = max(recording.first_sequence, recording.journal.first_sequence)
        self.steps: dict[Order, Step] = {}
        """Those that have been looked at, which is what the analysis costs."""
        self._digests = {entry.sequence: entry for entry in recording.journal.entries if entry.kind == Act.DIGESTED}
        self._users: dict[Lifetime, list[Touch]] = {}
        self._writes: dict[Lifetime, list[Touch]] = {}
        self._has_output: dict[Step, bool] = {}
        self._forgotten: dict[tuple[int, int], Lifetime] = {}
        self.fault = self.step((suspect.record.sequence, suspect.node or 0))
        self.pointers = [each for each in self.fault.touches if each.lifetime and each.access.is_plain]
        """The faulting launch's, where they are sure to be pointers to live memory."""

    def touch(self, step: Step, access: Access) -> Touch:
        """Its lifetime is None for a pointer to nothing, and to a part of a pool that no tensor had."""
        lifetime = self.lifetimes.at(access.address, step.meant_at)
        if not lifetime or lifetime.is_pooled:
            return Touch(step, access, lifetime)
        if step.node is not None and step.meant_at <= self.recording.journal.retired and self.lifetimes.has_pools:
            # The journal keeps none of a graph's temporaries, so each is known only by its address.
            unknown = Lifetime(access.address, 1, Entry(0, access.address, 1, 0, 0, Act.ALLOCATED, Allocator.PYTORCH))
            return Touch(step, access, self._forgotten.setdefault((step.record.subject, access.address), unknown))
        return Touch(step, access, None if self.lifetimes.is_a_pool(lifetime) else lifetime)

    def users(self, lifetime: Lifetime | None, after: Order = (0, 0), before: Order = (_LAST, 0)) -> list[Touch]:
        """The touches that were meant for it, in order."""
        if lifetime and lifetime not in self._users:
            last = lifetime.died.sequence if lifetime.died else _LAST
            orders = self._index.pointing_into(lifetime.base, lifetime.end, lifetime.born.sequence, last)
            touches = (touch for order in orders for touch in self.step(order).touches)
            self._users[lifetime] = [touch for touch in touches if touch.lifetime is lifetime]
        return _between(self._users[lifetime], after, before) if lifetime else []

    def writes(self, lifetime: Lifetime | None, after: Order = (0, 0), before: Order = (_LAST, 0)) -> list[Touch]:
        """Those that did write to it, or may well have."""
        if lifetime and lifetime not in self._writes:
            users = self.users(lifetime)
            self._writes[lifetime] = [each for each in users if self.effect(each) in (Role.WRITES, Role.MAY_WRITE)]
        return _between(self._writes[lifetime], after, before) if lifetime else []

    def effect(self, touch: Touch) -> Role:
        """Its role, as far as the tensors' ages settle that: what makes a fresh tensor only reads the others."""
        if touch.access.role in (Role.READS, Role.WRITES):
            return touch.access.role
        if self.makes(touch):
            return Role.WRITES
        is_in_place = (touch.step.work.operator or "").endswith("_") and touch.access.role == Role.MAY_WRITE
        if touch.step not in self._has_output:
            self._has_output[touch.step] = any(map(self.makes, touch.step.touches))
        return Role.READS if self._has_output[touch.step] and not is_in_place else touch.access.role

    def may_read(self, touch: Touch) -> bool:
        """A call may work in place, or on a tensor that its own earlier launch has filled."""
        if touch.access.role == Role.WRITES or not touch.lifetime or not self.makes(touch):
            return touch.access.role != Role.WRITES
        return self.users(touch.lifetime)[0].step is not touch.step

    def makes(self, touch: Touch) -> bool:
        """Whether it is a part of the call that allocated the tensor, or a hand-written kernel that is first to it."""
        lifetime, step = touch.lifetime, touch.step
        if not lifetime or touch.access.role == Role.READS:
            return False
        if step.node is not None and not is_hand_written(step.work):
            return bool(step.work.stack) and self.recording.decoder.stack(lifetime.born.stack) == step.work.stack
        if not self.is_whole(lifetime):
            return False
        if is_hand_written(step.work):
            return next(iter(self.users(lifetime)), touch).step.work is step.work  # A node's is the same each time.
        if lifetime.born.stack != step.record.stack or step.order[0] - lifetime.born.sequence > _SAME_CALL:
            return False
        work, first = step.work, next(iter(self.users(lifetime)), touch).step.work  # A backward pass has no stacks.
        return (work.autograd_node, work.forward_stack) == (first.autograd_node, first.forward_stack)

    def is_whole(self, lifetime: Lifetime) -> bool:
        """Whether the recording reaches back to its allocation."""
        born = lifetime.born
        return born.sequence + 1 >= self._whole_from and born.position > self.recording.journal.retired

    def saw_all_writes(self, since: int, step: Step) -> bool:
        """Whether all that can have written to memory, after that sequence and before the step, has known pointers."""
        is_blind = any(since < sequence <= step.order[0] for sequence in self._index.blind)
        return since + 1 >= self._whole_from and not is_blind and not self.recording.conditions & _GAPS

    def may_have_run(self, step: Step) -> bool:
        """False for what had to wait for the launch that faulted."""
        if step.record == self.fault.record:
            return step.order <= self.fault.order
        return not self.ordering.precedes(self.fault.record, step.record)

    def later_tenants(self, touch: Touch) -> Iterator[Touch]:
        """The writes, in order, to other tensors that were given the touch's memory after its own."""
        own = touch.lifetime
        if own and own.died:
            for lifetime in self.lifetimes.overlapping(touch.access.address, touch.end, after=own.born.position):
                users = self.users(lifetime) if lifetime.born.allocator == own.born.allocator else ()
                ran = (each for each in users if each.overlaps(touch) and self.may_have_run(each.step))
                yield from (each for each in ran if self.effect(each) != Role.READS)

    def is_intact(self, read: Touch) -> bool:
        """Whether memory still holds what this read saw. The launch that faulted is taken to have written nothing."""
        order = read.step.order
        if not read.lifetime or any(each.step.order > order for each in self.later_tenants(read)):
            return False
        later = self.writes(read.lifetime, after=(order[0], order[1] - 1))  # with its own step's
        sure = (each for each in later if each.step is not read.step or each.access.role == Role.WRITES)
        return not any(
            each.step is not self.fault and each.overlaps(read) and self.may_have_run(each.step) for each in sure
        )

    @cached_property
    def stale_touches(self) -> list[Touch]:
        """Those of the graphs' nodes whose tensors had been freed when they were replayed."""
        steps = (self.step(order) for order, (_, node) in self._index.launched.items() if node is not None)
        return [touch for step in steps if step.meant_at for touch in step.touches if touch.is_stale]

    def was_filled_unseen(self, lifetime: Lifetime) -> bool:
        """The call that allocated it also launched work, none of which shows its address."""
        records = self.recording.records
        first = bisect.bisect_right(records, lifetime.born.sequence, key=lambda record: record.sequence)
        launch = next((each for each in records[first : first + _SAME_CALL] if each.is_work), None)
        is_seen = any(each.step.record.stack == lifetime.born.stack for each in self.users(lifetime)[:1])
        return launch is not None and launch.stack == lifetime.born.stack and not is_seen

    def earlier_on_stream(self, step: Step) -> Iterator[Record]:
        """The records before the step's own, the newest first."""
        records = self.recording.records
        count = bisect.bisect_left(records, step.record.sequence, key=lambda record: record.sequence)
        return (records[at] for at in reversed(range(count)) if records[at].stream == step.record.stream)

    def step(self, order: Order) -> Step:
        """The launch or node at that place."""
        if order not in self.steps:
            (record, node), decoder = self._index.launched[order], self.recording.decoder
            work = decoder.work(record) if node is None else decoder.graph(record)[node].work
            meant_at = self.lifetimes.position_of(record.sequence) if node is None else work.captured_at
            queued = self._digests.get(record.sequence) if node is None else None
            step = self.steps[order] = Step(record, node, work, meant_at, order, queued)
            found = (self.touch(step, access) for access in dict.fromkeys(accesses_of(work)))
            step.touches = [each for each in found if each.access.is_plain or each.lifetime]
        return self.steps[order]


def _between(touches: list[Touch], after: Order, before: Order) -> list[Touch]:
    """It is called for every touch of a tensor, so the whole list is not copied."""
    first, end = bisect.bisect_right(touches, after, key=_ORDER), bisect.bisect_left(touches, before, key=_ORDER)
    return touches if end - first == len(touches) else touches[first:end]
