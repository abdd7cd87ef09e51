"""Writes what one held process's launches need to run again."""

import hashlib
import logging
import re
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import takewhile

from firstfault.core.log import logged
from firstfault.core.typed import to_json
from firstfault.device.memory import DeviceMemory
from firstfault.recording.facts import Flag, Kind, Node, Recording, Work
from firstfault.sources.launches.launches import make_launch
from firstfault.sources.launches.narrowing import Narrower
from firstfault.sources.launches.progress import Suspect
from firstfault.sources.origins.inquiry import Inquiry
from firstfault.sources.origins.inspector import Answers, Inspector
from firstfault.sources.origins.investigation import investigate
from firstfault.sources.origins.kernel_kinds import is_collective
from firstfault.sources.origins.xids import GpuFault
from firstfault.sources.replay.contents import Contents
from firstfault.sources.replay.draft import Draft
from firstfault.sources.replay.manifest import NAME, VERSION, Fill, Manifest, SavedLaunch
from firstfault.sources.replay.reach import Extent, Reach, gaps

_logger = logging.getLogger(__name__)

_MOST_CANDIDATES = 64
_NEEDS_PEERS = "it uses another process's memory, and so needs its peers"
ImageOf = Callable[[int, int], bytes | None]
"""From an image's number and size."""


class NothingToSave(Exception):
    """The message says why."""


def save_launches(recording: Recording, memory: DeviceMemory, image_of: ImageOf, draft: Draft, limit: int) -> Manifest:
    """`limit` is for the memory, in bytes. Raises `NothingToSave` or `OSError`."""
    code = recording.fault.code if recording.fault else 0
    narrowed = Narrower(recording, code).narrow(())
    found = narrowed.suspects
    candidates = found[:_MOST_CANDIDATES]
    if not any(each.work.kind == Kind.KERNEL for each in candidates):
        raise NothingToSave("no recorded kernel can have faulted")
    suspects = list(candidates)
    with logged(_logger, "finding the launch that is to blame"):
        origin = _origin(recording, found[0], memory, is_exact=narrowed.is_one_call)
        suspects += [origin] if origin and origin.key not in {each.key for each in candidates} else []

    @cache
    def save_image(number: int, size: int) -> str:
        if not (image := image_of(number, size) if number else None):
            return ""
        draft.write(f"{(digest := hashlib.sha256(image).hexdigest())}.image", image)
        return digest

    launches = [_describe(recording, each, each in candidates, save_image) for each in suspects]
    runnable = [index for index, launch in enumerate(launches) if not launch.obstacle]
    device = recording.streams[candidates[0].record.stream].device
    reach = Reach(recording, min(each.record.sequence for each in candidates), device)
    contents = Contents(memory, reach, draft, limit)
    reached = contents.save([suspects[index] for index in runnable])
    mappings = tuple(reach.mappings(extent for extents in reached for extent in extents))
    for index, extents in zip(runnable, reached, strict=True):
        fills = _fills(recording, suspects[index], extents)
        obstacle = _NEEDS_PEERS if any(each.is_a_peer_s for each in extents) else None
        own = tuple(gap for span in mappings for gap in gaps(*span, reach.freed_before(suspects[index])))
        launch = contents.with_memory(launches[index], extents)
        launches[index] = replace(launch, fills=fills, obstacle=obstacle, mappings=None if own == mappings else own)
    _logger.debug("saved %d launches and %d pieces of memory in %s", len(launches), len(contents.pieces), draft.path)
    manifest = Manifest(
        VERSION,
        code,
        tuple(launches),
        tuple(contents.pieces),
        mappings,
        unsaved=len(found) - len(candidates),
        gpu=recording.gpus.get(device),
        driver=recording.header.driver,
        host=recording.host,
        pid=recording.pid,
        rank=recording.rank,
    )
    draft.write(NAME, to_json(manifest), is_last=True)
    return manifest


def _origin(recording: Recording, suspect: Suspect, memory: DeviceMemory, *, is_exact: bool) -> Suspect | None:
    """The kernel that the report's `origin` names first."""
    if recording.damage or not recording.journal.entries or suspect.work.kind == Kind.GRAPH:
        return None
    inquiry = Inquiry(recording, suspect, Inspector(Answers(), memory), GpuFault(), is_exact=is_exact)
    named = next(((each.number, each.node) for each in investigate(inquiry).steps if each.number), None)
    step = next((each for each in inquiry.history.steps.values() if (each.record.number, each.node) == named), None)
    return Suspect(step.record, step.work, step.node) if step and step.work.kind == Kind.KERNEL else None


def _describe(
    recording: Recording, suspect: Suspect, is_candidate: bool, save_image: Callable[[int, int], str]
) -> SavedLaunch:
    work, code = suspect.work, suspect.work.code
    launch = replace(make_launch(recording, suspect, (), None), stack=(), notes=())
    saved = SavedLaunch("candidate" if is_candidate else "origin", launch, obstacle=_obstacle(suspect))
    if saved.obstacle:
        return saved
    if not code or not (image := save_image(code.image, code.image_size)):
        return replace(saved, obstacle="its code was not caught as it was loaded")
    return replace(
        saved,
        symbol=code.symbol,
        image=image,
        shared_bytes=work.shared_bytes or 0,
        cluster=code.cluster,
        cooperative=code.cooperative,
        arguments=work.data.hex(),
        parameters=work.parameters,
        keeps_inputs=_keeps_inputs(work),
    )


def _obstacle(suspect: Suspect) -> str | None:
    work = suspect.work
    if work.kind != Kind.KERNEL:
        return "it is not a kernel"
    if is_collective(work):
        return "it is a collective's kernel, which needs its peers"
    if suspect.record.flags & Flag.EDITED:
        return "its graph was changed after it was instantiated"
    if not work.grid or len(work.data) < max((start + size for start, size in work.parameters), default=0):
        return "its arguments were not recorded"
    return None


def _keeps_inputs(work: Work) -> bool:
    """PyTorch's operators write only to their results, unless their names end in an underscore."""
    return bool(work.operator) and not (work.operator or "").endswith("_") and "at::" in work.name


def _fills(recording: Recording, suspect: Suspect, extents: Sequence[Extent]) -> tuple[Fill, ...]:
    """The memsets just before it on its stream, or in its graph, as far as they are to its own memory."""
    record, decoder = suspect.record, recording.decoder
    before: Iterable[Work]
    if suspect.node is None:
        queued = (each for each in reversed(recording.records) if each.stream == record.stream and each.is_work)
        before = (decoder.work(each) for each in queued if each.sequence < record.sequence and not each.result)
    else:
        before = _chain_before(decoder.graph(record), suspect.node)
    fills = []
    for work in takewhile(lambda each: each.kind == Kind.MEMSET and len(each.data) == 24, before):
        if not (named := re.match(r"cuMemsetD(8|16|32)", work.name)):
            break
        (address, value, size), bits = struct.unpack("<3Q", work.data), int(named[1])
        if any(each.start <= address and address + size <= each.end for each in extents):
            fills.append((address, value % 2**bits, bits, size * 8 // bits))
    return tuple(reversed(fills))


def _chain_before(nodes: Sequence[Node], index: int) -> Iterator[Work]:
    while len(nodes[index].after) == 1:
        (index,) = nodes[index].after
        yield nodes[index].work
