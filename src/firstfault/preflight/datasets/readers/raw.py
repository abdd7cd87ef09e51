"""Raw binary files, which only `--layout` describes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

from firstfault.core.errors import FirstfaultError
from firstfault.core.wording import counted
from firstfault.preflight.datasets.pieces import Flaw, Part, Source, Values
from firstfault.preflight.datasets.plan import Plan, is_id
from firstfault.preflight.datasets.readers.elements import Element
from firstfault.preflight.datasets.readers.extents import Extent
from firstfault.preflight.datasets.readers.records import Record
from firstfault.preflight.datasets.tally import Tally

_SAMPLE = 1 << 20
_ONE_HOT = (
    "If the file is one-hot, convert it to the multi-hot form that the job reads, or have the job read one-hot.",
)
_SAME_TYPE = ("Check that the writer and the job use the same integer type for ids.",)
_OTHER = (
    "Compare the layout with the code that wrote the file: the order, types and counts of its fields, "
    "and any header (--skip-bytes).",
    "If the layout is right, the file is cut short: copy or write it again.",
)


def open_raw(path: str, size: int, record: Record, skip: int) -> Source:
    if skip > size:
        raise FirstfaultError(f"--skip-bytes {skip}: {path} has only {counted(size, 'byte')}")
    return Source(path, size, record.fields, partial(_parts, Extent.of_file(path).part(skip, size), record), raw=True)


def _parts(extent: Extent, record: Record, plan: Plan) -> Iterator[Part]:
    if flaw := _misfit(extent, record, plan) or _lucky_fit(extent, record, plan):
        yield [flaw._replace(misread=True)]
    yield from record.parts(extent, plan)


def _misfit(extent: Extent, record: Record, plan: Plan) -> Flaw | None:
    whole, rest = divmod(extent.size, record.size)
    if not rest:
        return None
    summary = (
        f"does not fit the layout: its {extent.size:,} bytes are {counted(whole, 'record')} of {record.size:,} bytes "
        f"with {rest:,} left over"
    )
    tried = [(_obeys_limits(extent, other, plan), how, advice) for other, how, advice in _alternatives(record, extent)]
    if not tried:
        return Flaw(summary, _OTHER)
    obeys, how, advice = max(tried, key=lambda each: bool(each[0]))
    summary += f". The size would fit {how}"
    if obeys is None:
        return Flaw(summary, advice + _OTHER)
    if obeys:
        return Flaw(f"{summary}, and read that way its first records are within the limits", advice)
    return Flaw(f"{summary}, but read that way its first records break the limits", _OTHER)


def _lucky_fit(extent: Extent, record: Record, plan: Plan) -> Flaw | None:
    """A size can fit the wrong layout by chance: one one-hot Criteo file in 57 fits the multi-hot record."""
    if _obeys_limits(extent, record, plan) is False:
        for other, how, advice in _alternatives(record, extent):
            if advice is _ONE_HOT and _obeys_limits(extent, other, plan):
                summary = "fits the layout's size, but its first records break the limits. They are all within them"
                return Flaw(f"{summary} {how}", advice, proven=False)
    return None


def _alternatives(record: Record, extent: Extent) -> Iterator[tuple[Record, str, tuple[str, ...]]]:
    """Of the usual ways in which a writer and a reader disagree, those that fit: each in words, and with advice."""
    ids = [slot for slot in record.slots if is_id(slot.field)]
    ways = [("one id per column", _ONE_HOT, {slot: replace(slot, shape=()) for slot in ids})]
    if len(widths := {slot.element.size for slot in ids}) == 1:
        for width in {8: (4,), 4: (8, 2)}.get(widths.pop(), ()):
            resized = {slot: replace(slot, element=Element.of(f"{slot.element.stored.str[:2]}{width}")) for slot in ids}
            ways.append((f"{width}-byte ids", _SAME_TYPE, resized))
    for how, advice, changed in ways:
        other = Record.packed(*(changed.get(slot, slot) for slot in record.slots))
        if other.size != record.size and extent.size % other.size == 0:
            yield other, f"with {how} ({counted(extent.size // other.size, 'record')} of {other.size:,} bytes)", advice


def _obeys_limits(extent: Extent, record: Record, plan: Plan) -> bool | None:
    """Whether the file's first records, read in this way, are within the limits. None when there is nothing to try."""
    verdicts = []
    for piece in chain.from_iterable(record.parts(extent.part(0, max(_SAMPLE, record.size)), plan)):
        if isinstance(piece, Values) and (bounds := plan.bounds(piece.field)).limit is not None:
            (tally := Tally(piece.field, bounds)).add(piece, 0)
            verdicts.append(not tally.hits)
    return all(verdicts) if verdicts else None
