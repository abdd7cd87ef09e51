"""A pointer that outlived its tensor: in a CUDA graph, as a raw address, or in a table of addresses."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from firstfault.core.frame import Frame
from firstfault.core.report import OriginStep
from firstfault.recording.facts import Condition
from firstfault.recording.journal import Allocator
from firstfault.sources.launches.pointers import ILLEGAL_ADDRESS
from firstfault.sources.origins.access import Role
from firstfault.sources.origins.history import Touch
from firstfault.sources.origins.inquiry import Inquiry, Why, same_line
from firstfault.sources.origins.kernel_kinds import is_generated, is_hand_written
from firstfault.sources.origins.lifetimes import Lifetime
from firstfault.sources.origins.trail import Link
from firstfault.sources.origins.xids import PAGE

_TAKES_AN_ADDRESS = re.compile(r"\bdata_ptr\(|\.ptr\b|_array_interface__")
_SETS_LOCALS = re.compile(r"\s*\w[\w, ]*=(?!=)")
_TABLE_LIMIT = 1 << 20
_CANDIDATES = 64
_FOR_GRAPHS = (
    "Keep every tensor that a graph captured, and update it in place: x.copy_(new) or x.add_(...), not x = new.",
    "Give a buffer its largest size before the capture, or capture again after it grows.",
)
_FOR_POINTERS = ("An address keeps nothing alive: hold on to the tensor for as long as any kernel may be given it.",)


def use_after_free(inquiry: Inquiry) -> Why | None:
    """For the launch that faulted, or for one that made its input."""
    found = [_released(inquiry, root) or _table_of_addresses(inquiry, root) for root in inquiry.trail.roots]
    rules = (_graph_reads, _graph_writes, _raw_address)
    found += [rule(inquiry, link) for link in inquiry.lineage() for rule in rules]
    return next(filter(None, found), None)


def life_of(inquiry: Inquiry, lifetime: Lifetime, *between: OriginStep) -> tuple[OriginStep, ...]:
    """Its free first, and its allocation last."""
    freed = (inquiry.at_entry("freed", lifetime.died),) if lifetime.died else ()
    return *freed, *between, inquiry.at_entry("allocated", lifetime.born)


def _released(inquiry: Inquiry, root: Link) -> Why | None:
    read = root.read
    if not _is_unmapped(inquiry, read.access.address):
        return None
    if read.lifetime and read.is_stale:
        sentence = "The CUDA graph still uses the tensor that it captured, whose memory has gone back to the driver."
        return Why("use-after-free", sentence, life_of(inquiry, read.lifetime), _FOR_GRAPHS)
    owners = _owners(inquiry, read)
    former = _meant(inquiry, read, owners) or next((each for each in owners if each.base == read.access.address), None)
    sentence = "The kernel was given the address of memory that had gone back to the driver."
    return Why("use-after-free", sentence, life_of(inquiry, former or owners[0]), _FOR_POINTERS) if owners else None


def _table_of_addresses(inquiry: Inquiry, root: Link) -> Why | None:
    lifetimes, now = inquiry.history.lifetimes, inquiry.position
    table = inquiry.trail.tensor_of(replace(root, dtype=root.written_dtype or "int64"))
    if inquiry.code != ILLEGAL_ADDRESS or not root.writers or not table or table.dtype != "int64":
        return None
    filling = root.writers[0].step
    living = lifetimes.overlapping(0, 2**63, until=filling.meant_at, outliving=filling.meant_at)
    gone = (each for each in living if each.is_pooled and not each.lives_at(now))
    for former in islice((each for each in gone if not lifetimes.at(each.base, now)), _CANDIDATES):
        is_listed = table.span <= _TABLE_LIMIT and inquiry.inspector.find(table, former.base)
        if is_listed and _is_unmapped(inquiry, former.base):
            steps = life_of(inquiry, former, inquiry.at_step("copied", filling, "stores the address"))
            sentence = "One of the kernel's inputs holds the address of a tensor that had gone back to the driver."
            return Why("use-after-free", sentence, steps, _FOR_POINTERS)
    return None


def _graph_reads(inquiry: Inquiry, link: Link) -> Why | None:
    """A graph's own temporaries are freed too, but their pool gives them to nothing that is launched outside."""
    read = link.read
    if not read.lifetime or not read.is_stale or read.access.role == Role.WRITES or _is_inductor_s(read):
        return None
    outside = (each for each in inquiry.history.later_tenants(read) if each.step.node is None)
    timely = (each for each in outside if link.written_at < each.step.order < read.step.order)
    writes = [each.step for each in timely if link.element is None or each.may_cover(link.element)]
    if not writes:
        return None
    reuse = inquiry.at_step("reused", max(writes, key=lambda step: step.order))
    sentence = "The CUDA graph still reads the tensor that it captured."
    return Why("use-after-free", sentence, life_of(inquiry, read.lifetime, reuse), _FOR_GRAPHS)


def _graph_writes(inquiry: Inquiry, link: Link) -> Why | None:
    read, history = link.read, inquiry.history
    if not read.lifetime or not read.lifetime.born.position or (link.element is None and inquiry.value):
        return None
    # Graphs that share a pool use each other's blocks by design, but write a tensor of theirs anew before each use.
    users = history.users(read.lifetime, before=read.step.order)
    own = [each for each in users if each.step.node is not None and each.access.role != Role.READS]
    since = max((each.step.order for each in own + link.writers[:1]), default=(read.lifetime.born.sequence + 1, -1))
    for write in history.stale_touches:
        is_timely = since < write.step.order < read.step.order and write.step.record != read.step.record
        if not is_timely or write.lifetime is read.lifetime or not write.overlaps(read) or _is_inductor_s(write):
            continue
        covers = link.element is None or (write.may_cover(link.element) and link.element < write.end)
        if covers and write.lifetime and history.effect(write) in (Role.WRITES, Role.MAY_WRITE):
            writing = inquiry.at_step("written", write.step, "by the graph, at each replay")
            steps = life_of(inquiry, write.lifetime, writing, inquiry.at_entry("reused", read.lifetime.born))
            sentence = "A CUDA graph still writes to a tensor that it captured, whose memory this input now has."
            return Why("use-after-free", sentence, steps, _FOR_GRAPHS, wrote_astray=True)
    return None


def _raw_address(inquiry: Inquiry, link: Link) -> Why | None:
    for touch in (link.read, *link.writers[:1], *link.bystanders[:2]):
        work = touch.step.work
        if is_generated(work) or not touch.access.is_plain or touch.is_stale:
            continue
        owners = _owners(inquiry, touch)
        former = _meant(inquiry, touch, owners)
        if not former and is_hand_written(work) and _dangles(inquiry, touch):
            # A job can get CuPy's blocks by ways that we don't see.
            seen = (each for each in owners if each.born.allocator == Allocator.PYTORCH)
            former = next((each for each in seen if each.base == touch.access.address), None)
        if former:
            tenant = touch.lifetime or owners[0]
            steps = [inquiry.at_entry("reused", tenant.born)] if tenant is not former else []
            if touch is not link.read:
                steps.append(inquiry.at_step("written", touch.step, "through the old address"))
            steps += [OriginStep("copied", line, "takes the address") for line in _address_lines(inquiry, touch)[:1]]
            sentence = "A kernel was given the address of a tensor that had been freed."
            life = life_of(inquiry, former, *steps)
            return Why("use-after-free", sentence, life, _FOR_POINTERS, wrote_astray=touch is not link.read)
    return None


def _owners(inquiry: Inquiry, touch: Touch) -> list[Lifetime]:
    """Those that had its address and were freed, the latest first."""
    history, then = inquiry.history, touch.step.meant_at
    gone = (each for each in history.lifetimes.earlier(touch.access.address, then) if not each.lives_at(then))
    return [] if Condition.LOST_LIFETIMES in history.recording.conditions else list(islice(gone, 4 * _CANDIDATES))


def _dangles(inquiry: Inquiry, touch: Touch) -> bool:
    """It points to no tensor, and not just past the end of another argument either."""
    others = (each.lifetime for each in touch.step.touches if each.lifetime)
    is_pooled = inquiry.history.lifetimes.at(touch.access.address, touch.step.meant_at) is not None
    return is_pooled and not touch.lifetime and all(each.end != touch.access.address for each in others)


def _meant(inquiry: Inquiry, touch: Touch, owners: list[Lifetime]) -> Lifetime | None:
    """A stale address looks like any other. Only the source shows that it was taken from an earlier tensor."""
    site, lines = inquiry.site(touch.step.stack), _address_lines(inquiry, touch)
    if not site or not lines:
        return None
    known = {(each.file, each.line) for each in (site, *_feeding(inquiry, site))}
    tenant = inquiry.history.recording.decoder.stack(touch.lifetime.born.stack) if touch.lifetime else ()
    if any((frame.file, frame.line) in known for frame in tenant):
        return None
    owners = [each for each in owners if each.base == touch.access.address and each.is_pooled]
    pairs = ((each, line) for each in owners for line in lines if not _is_taken_anew(inquiry, line, site, each))
    named = (each for each, line in pairs if _takes_address_of(inquiry, line, each))
    is_cached = all(line.function != site.function for line in lines)  # and so not taken anew for each launch
    used = (
        each
        for each in (owners if is_cached and is_hand_written(touch.step.work) else ())
        if not touch.lifetime or each.born.stack != touch.lifetime.born.stack
        if any(use.step.work.name == touch.step.work.name for use in inquiry.history.users(each))
    )
    return next(named, None) or next(used, None)


def _is_taken_anew(inquiry: Inquiry, line: Frame, site: Frame, former: Lifetime) -> bool:
    """A local variable can't keep the address of a tensor that was freed before its function was called."""
    place = line.file, line.function
    if place != (site.file, site.function) or not _SETS_LOCALS.match(line.source or "") or not former.died:
        return False
    freeing = inquiry.history.recording.decoder.stack(former.died.stack)
    return all((frame.file, frame.function) != place for frame in freeing)


def _address_lines(inquiry: Inquiry, touch: Touch) -> list[Frame]:
    feeding = _feeding(inquiry, inquiry.site(touch.step.stack))
    return [each for each in feeding if _TAKES_AN_ADDRESS.search(each.source or "")]


def _feeding(inquiry: Inquiry, site: Frame | None, depth: int = 3) -> Iterator[Frame]:
    for _, place in inquiry.assignments(site) if depth else ():
        yield place
        yield from _feeding(inquiry, place, depth - 1)


def _takes_address_of(inquiry: Inquiry, line: Frame, lifetime: Lifetime) -> bool:
    """Of a temporary of its own, or of a tensor that one of its names was bound to."""
    born = inquiry.at_entry("allocated", lifetime.born).site
    died = inquiry.at_entry("freed", lifetime.died).site if lifetime.died else None
    if same_line(born, line):
        return same_line(died, line)
    is_bound = any(same_line(born, place) for each, place in inquiry.assignments(line) if not each.in_place)
    return is_bound and died is not None and not same_line(died, born)


def _is_unmapped(inquiry: Inquiry, address: int) -> bool:
    """The fault was an illegal access, and if the driver gave its address, that lay in the same freed memory."""
    lifetimes, hit = inquiry.history.lifetimes, inquiry.gpu_fault.address
    if inquiry.code != ILLEGAL_ADDRESS or lifetimes.at(address, inquiry.position):
        return False
    gone = lifetimes.earlier(address, inquiry.position)[: 4 * _CANDIDATES]
    return any(hit is None or each.base - PAGE < hit < each.end for each in gone)


def _is_inductor_s(touch: Touch) -> bool:
    """Its graphs share a pool, in which they use freed blocks by design."""
    return any(frame.file.endswith("cudagraph_trees.py") for frame in touch.step.work.stack)
