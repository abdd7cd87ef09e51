"""The way back from a faulting launch's input, through the launches that wrote it and what they read."""

from __future__ import annotations

import heapq
import itertools
import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import IntEnum

from firstfault.recording.facts import Kind
from firstfault.recording.tensors import ITEM_SIZES, Tensor
from firstfault.sources.launches.telling_bytes import reinterpret
from firstfault.sources.origins.access import Access, Role, tensors_in
from firstfault.sources.origins.accesses import partners_of
from firstfault.sources.origins.elementwise import elementwise_accesses
from firstfault.sources.origins.history import History, Touch
from firstfault.sources.origins.inspector import ABSENT, WILD, Inspector, Wanted
from firstfault.sources.origins.kernel_kinds import is_generated, is_hand_written, only_moves, selects
from firstfault.sources.origins.launch_index import Order

_LINK_LIMIT = 3000
_DECODED_LIMIT = 12_000
_EARLIER_LIMIT = 1000
_WRITER_LIMIT = 24
_ROUNDING, _SMALL_BLOCK = 512, 1 << 20
"""A pool rounds its blocks up, and leaves a large one unsplit if less than a small one would be left."""
_SEARCH_LIMIT = 4 << 20
_PAST_CLEAN = 4
"""How far the walk goes on behind a tensor that lacks the bad value."""


class State(IntEnum):
    """What memory says of the bad value."""

    BAD = 0
    UNKNOWN = 1
    CLEAN = 2


@dataclass(eq=False)
class Link:
    """One read on the way back."""

    read: Touch
    wanted: Wanted | None = None
    """The bad value, as it would look here."""
    element: int | None = None
    """Where it is or, if it came through here unchanged, would be."""
    state: State = State.UNKNOWN
    parent: Link | None = None
    through: Touch | None = None
    """The write to the parent's tensor that this read went into."""
    writers: list[Touch] = field(default_factory=list)
    """The newest first, back to one that is sure to have replaced the element."""
    bystanders: list[Touch] = field(default_factory=list)
    """Hand-written kernels that were given it since, and that seem only to have read it."""
    inputs: list[Link] = field(default_factory=list)
    is_followed: bool = False
    """Whether the walk went on to its `inputs`."""
    dtype: str | None = None
    depth: int = 0
    past_clean: int = 0
    is_searched: bool = False
    """No operator named a bad value, so its wildest integer stands in for one."""

    @property
    def written_dtype(self) -> str | None:
        """The type that its writers gave it."""
        return next((each.access.dtype for each in self.writers if each.access.dtype), None)

    @property
    def writer(self) -> Touch | None:
        """The last."""
        return self.writers[0] if self.writers else None

    @property
    def written_at(self) -> Order:
        return self.writers[0].step.order if self.writers else (0, 0)

    @property
    def root(self) -> Link:
        """The faulting launch's input that it went into."""
        return list(self.way_up())[-1]

    def inputs_of(self, write: Touch | None) -> list[Link]:
        """What went into one of its writers."""
        return [each for each in self.inputs if each.through is write]

    def way_up(self) -> Iterator[Link]:
        """This link, and those between it and the fault."""
        link: Link | None = self
        while link:
            yield link
            link = link.parent


class Trail:
    """`links` has those that hold the bad value first, and then the nearest."""

    def __init__(self, history: History, inspector: Inspector, roots: list[Link], hit: int | None) -> None:
        self._distances = [hit - each.access.address for each in history.pointers] if hit else []
        self._history, self._inspector = history, inspector
        self.roots = roots
        self.links: list[Link] = []
        self._walk()
        self.links.sort(key=lambda link: (link.past_clean > 0, link.state != State.BAD, link.depth))

    def tensor_of(self, link: Link) -> Tensor | None:
        """What was read. Where that is not known, all that the tensor's maker wrote, or else the rest of its block."""
        access, lifetime, width = link.read.access, link.read.lifetime, ITEM_SIZES.get(link.dtype or "")
        if not link.dtype or not width or not lifetime:
            return None
        if access.layout is not None and access.width == width:
            sizes, strides = zip(*access.layout or ((1, width),), strict=True)
            return Tensor(access.address, link.dtype, sizes, tuple(stride // width for stride in strides))
        first = self._history.users(lifetime)[:1]
        made = (each.end for each in first if each.access.role == Role.WRITES and self._history.makes(each))
        slack = _ROUNDING if lifetime.size <= _SMALL_BLOCK else _SMALL_BLOCK
        end = access.end or next((each for each in made if each + slack > lifetime.end), lifetime.end)
        return Tensor(access.address, link.dtype, (max(end - access.address, 0) // width,), (1,))

    def _walk(self) -> None:
        """Those first that are nearest to a tensor with the bad value. Reads of the same thing share their inputs."""
        self.links += map(self._settled, self.roots)
        queue = [(0, 0, place) for place in range(len(self.links))]
        followed: dict[tuple[object, ...], Link] = {}
        while queue:
            _, distance, place = heapq.heappop(queue)
            link = self.links[place]
            is_spent = len(self._history.steps) > _DECODED_LIMIT or len(self.links) > _LINK_LIMIT
            if _what(link) in followed or link.past_clean >= _PAST_CLEAN or (is_spent and link.depth > 2):
                continue
            followed[_what(link)] = link
            link.inputs = [self._settled(each) for write in link.writers for each in self._inputs(link, write)]
            for each in link.inputs:
                further = 0 if each.state == State.BAD else distance + 1
                heapq.heappush(queue, (each.past_clean, further, len(self.links)))
                self.links.append(each)
        for link in self.links:
            if twin := followed.get(_what(link)):
                link.inputs, link.is_followed = twin.inputs, True

    def _settled(self, link: Link) -> Link:
        """With its type, its state and its writers."""
        history, writers = self._history, self._writers(link.read)
        known = (link.dtype, link.read.access.dtype, *(each.access.dtype for each in writers[:_WRITER_LIMIT]))
        link.dtype = next(filter(None, known), None) or self._inherited_dtype(link)
        if not _may_pass_on(link):
            link.wanted, link.past_clean = None, max(link.past_clean, 1)
        if link.is_searched and history.is_intact(link.read):
            self._search(link, writers)
        if link.state == State.UNKNOWN and link.wanted is not None and history.is_intact(link.read):
            self._look(link)
        if link.state == State.CLEAN or link.past_clean:
            link.past_clean += 1
        link.writers = list(itertools.islice(_unrepeated(_reaching(writers, link)), _WRITER_LIMIT))
        if link.state == State.BAD:
            between = reversed(history.users(link.read.lifetime, link.written_at, link.read.step.order))
            link.bystanders = [each for each in between if _could_write(each, link.read)]
        return link

    def _writers(self, read: Touch) -> list[Touch]:
        """The newest first. A kernel that may write is taken only to read where it also does so now."""
        earlier = self._history.writes(read.lifetime, before=read.step.order)[-_EARLIER_LIMIT:][::-1]
        if read.lifetime and not read.lifetime.is_pooled:  # It may be a pool that we can't see into, such as XLA's.
            earlier = [each for each in earlier if each.access.address == read.access.address] or earlier
        same = () if read.step.work.operator else (read.step.work.name,)
        return [
            each
            for each in earlier
            if each.access.role != Role.MAY_WRITE or each.step.work.name not in same or self._history.makes(each)
        ]

    def _inherited_dtype(self, link: Link) -> str | None:
        """A cast says what it reads, so any other mover keeps the type."""
        return link.parent.dtype if link.parent and link.through and only_moves(link.through.step.work) else None

    def _search(self, link: Link, writers: list[Touch]) -> None:
        """Only a copy, or nothing at all, can have left integers of a type that is not known."""
        found = None
        if link.dtype in ("int64", "int32"):
            found = link.dtype, self._wildest(link, link.dtype)
        elif not link.dtype and link.read.is_a_tensor and all(each.step.work.kind == Kind.COPY for each in writers):
            found = likelier_integer(self._wildest(link, "int64"), self._wildest(link, "int32"))
        if found and found[1]:
            link.dtype, link.wanted = found

    def _wildest(self, link: Link, dtype: str) -> int | None:
        tensor = self.tensor_of(replace(link, dtype=dtype))
        is_small = tensor and 0 < tensor.span <= _SEARCH_LIMIT
        value = self._inspector.extreme(tensor, self._distances) if tensor and is_small else None
        return value if value and abs(value) >= WILD else None

    def _look(self, link: Link) -> None:
        wanted, tensor = link.wanted, self.tensor_of(link)
        if wanted is None or tensor is None or not tensor.count:
            return
        if isinstance(wanted, int) and "int" in tensor.dtype and link.element is not None:
            value = self._inspector.integer(link.element, tensor.dtype)
            if value is not None:
                _compare(link, wanted, value)
        elif isinstance(wanted, int) or "float" in tensor.dtype:
            found = self._inspector.find(tensor, wanted)
            if found == ABSENT and wanted == "nan" and (infinite := self._inspector.find(tensor, "-inf")):
                found, link.wanted = infinite, "-inf"
            if found == ABSENT and (largest := self._wild_operand(link, tensor)) is not None:
                link.element = self._inspector.find(tensor, largest)
                _compare(link, int(wanted), largest)
            elif found is not None:
                link.state, link.element = (State.CLEAN, None) if found == ABSENT else (State.BAD, found)
        else:
            link.state = State.CLEAN

    def _wild_operand(self, link: Link, tensor: Tensor) -> int | None:
        """For a wild integer that was computed from many elements, as by a sum or a scan."""
        is_wild = isinstance(link.wanted, int) and abs(link.wanted) >= WILD and "int" in tensor.dtype
        way = itertools.takewhile(lambda each: each.state != State.BAD, link.way_up())
        works = [each.through.step.work for each in way if each.through]
        if not is_wild or all(map(only_moves, works)) or any(map(is_hand_written, works)):
            return None
        largest = self._inspector.extreme(tensor)
        return largest if largest and abs(largest) >= WILD else None

    def _inputs(self, link: Link, write: Touch) -> Iterator[Link]:
        step, history = write.step, self._history
        is_aligned = step.work.kind == Kind.COPY or bool(elementwise_accesses(step.work))
        index = write.access.index_of(link.element) if is_aligned and link.element is not None else None
        partners = partners_of(step.work, write.access.address)
        for read in step.touches:
            is_apart = partners is not None and read.access.address not in partners
            if read is write or is_apart or not history.may_read(read):  # Earlier writes are among the link's own.
                continue
            element = read.access.address_of(index) if index is not None and read.access.layout is not None else None
            is_carrier = not link.past_clean and not _only_selects(read, write)
            wanted = link.wanted if is_carrier else None
            past_clean = link.past_clean if is_carrier else max(link.past_clean, 1)
            yield Link(read, wanted, element, parent=link, through=write, depth=link.depth + 1, past_clean=past_clean)


def are_floats(value: object) -> bool:
    """Whether a wild integer's bytes were probably written as floats."""
    return (bytes_ := reinterpret(value)) is not None and bytes_.is_float


def likelier_integer(wide: int | None, narrow: int | None) -> tuple[str, int | None]:
    """Of the wild values that one tensor has as int64 and as int32. Any two small int32 make a wild int64."""
    if not wide or abs(wide) >= 2**48:
        return "int32", narrow
    is_a_pair = all(abs(half) < WILD for half in struct.unpack("<2i", struct.pack("<q", wide)))
    return ("int32", narrow) if is_a_pair and narrow else ("int64", wide)


def _compare(link: Link, wanted: int, value: int) -> None:
    """Arithmetic on a wild number gives another. Unless its bytes tell, that may as well be a proper large one."""
    are_wild = min(abs(wanted), abs(value)) >= WILD
    if value == wanted or (are_wild and reinterpret(value)):
        link.state, link.wanted = State.BAD, value
    elif are_wild:
        link.wanted = value
    else:
        link.state = State.CLEAN


def _what(link: Link) -> tuple[object, ...]:
    return link.read.access.address, link.wanted, link.element, link.writer


def _could_write(touch: Touch, read: Touch) -> bool:
    work = touch.step.work
    return is_hand_written(work) and touch.access.role != Role.READS and work.name != read.step.work.name


def _may_pass_on(link: Link) -> bool:
    """An index that a kernel finds among floats, as `argmax` does, is none of those floats."""
    if not link.through or not isinstance(link.wanted, int) or "float" not in (link.dtype or ""):
        return True
    return only_moves(link.through.step.work) or bool(elementwise_accesses(link.through.step.work))


def _only_selects(read: Touch, write: Touch) -> bool:
    """A gather's index decides which values come through, and supplies none."""
    operands = [each.address for each in tensors_in(write.step.work.operands)]
    return selects(write.step.work) and read.access.address in operands and read.access.address != operands[0]


def _reaching(writers: list[Touch], link: Link) -> Iterator[Touch]:
    read, element = link.read, None if link.state == State.CLEAN else link.element
    for write in writers:
        if element is not None:
            reaches, is_last = write.may_cover(element), write.access.layout is not None
        else:
            reaches = write.may_cover(read.access.address) or read.access.address <= write.access.address < read.end
            is_last = _replaces(write.access, read)
        if reaches:
            yield write
            if is_last or (write.access.role == Role.WRITES and is_generated(write.step.work)):  # as XLA's results
                return


def _unrepeated(writes: Iterator[Touch]) -> Iterator[Touch]:
    """Of a loop's updates in place, such as an optimizer's, only the last round."""
    seen = set()
    for write in writes:
        if (key := (write.step.work.name, write.step.stack, write.access)) not in seen:
            seen.add(key)
            yield write


def _replaces(write: Access, read: Touch) -> bool:
    if write.layout is None or write.end is None or write.role != Role.WRITES:
        return False
    is_dense = math.prod(size for size, _ in write.layout) * write.width >= write.end - write.address
    slack = 0 if read.access.end else _ROUNDING - 1
    return is_dense and write.address <= read.access.address and write.end + slack >= read.end
