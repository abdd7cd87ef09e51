"""Ranks that disagree about a collective."""

from collections.abc import Mapping, Sequence

from firstfault.core.grouping import grouped
from firstfault.core.report import Finding, Frame
from firstfault.core.sites import at
from firstfault.sources.ranks.facts import Collective
from firstfault.sources.ranks.groups import GroupState
from firstfault.sources.ranks.world import JobProcess, finding, numbered, who

# Every rank gives these the same number of bytes. The others have a root, or shares that may be uneven.
_EVEN = frozenset(
    {"all_reduce", "broadcast", "reduce", "all_gather_base", "reduce_scatter_base", "all_gather", "reduce_scatter"}
)
_BYTES = {"Double": 8, "Long": 8, "Float": 4, "Int": 4, "Half": 2, "BFloat16": 2, "Short": 2, "Byte": 1, "Char": 1}
_SIDES = 3


def find_mismatch(groups: Sequence[GroupState]) -> Finding | None:
    """The first collective that two ranks made differently. One that some rank is stuck in comes before all."""
    found = [
        (not any(each.number <= number for each in group.waiting.values()), number, group, sides)
        for group in groups
        for number, calls in group.calls.items()
        if len(sides := _sides(calls)) > 1
    ]
    if not found:
        return None
    got_past, number, group, sides = min(found, key=lambda each: each[:2])
    _, number, _, sides = min((each for each in found if each[2] is group), key=lambda each: each[1])
    calls = group.calls[number]
    which = numbered(calls[sides[0][0]])
    by_majority = len(sides[0]) < len(sides[-1])
    # After a skipped call, calls of the same size can pair up unnoticed for a while.
    parted = _parted_at(group, number, sides[0][0], sides[-1][0])
    odd = sides[0][0] if by_majority else _off_habit(group, parted, sides)
    sides.sort(key=lambda side: odd not in side)
    lead, other = sides[0][0], sides[-1][0]
    site, notes = _site(calls[lead], lead), []
    if odd and (skipped := _skipped(group, parted, odd, other)):
        site = _site(skipped, other)
        notes.append(f"By the order of its earlier calls, {odd.name} skipped the {skipped.kind}{at(site)}.")
    elif parted < number:
        own, theirs = group.calls[parted][lead], group.calls[parted][other]
        notes.append(
            f"Their lines part at #{parted}: {lead.name} made it{at(own.site)}, and {other.name}{at(theirs.site)}."
        )
    if not by_majority:
        blame = (
            f"{odd.name.capitalize()} is the one that departs from its earlier steps."
            if odd
            else "Nothing shows which is wrong."
        )
        notes.append(f"The ranks are evenly split. {blame}")
    told = [f"{_call(calls[side[0]], side[0])} on {who(side)}" for side in sides[:_SIDES]]
    harmless = got_past and not any(process.fell_at for process in calls)
    return finding(
        "collective-mismatch",
        "likely" if harmless or (odd and not by_majority) else "confirmed",
        f"collective {which} is {told[0]}, but {', and '.join(told[1:])}.",
        odd,
        site=site,
        evidence=tuple(
            side[0].evidence(text, _site(calls[side[0]], side[0])) for side, text in zip(sides, told, strict=False)
        ),
        notes=tuple(notes),
        time=lead.time,
    )


def _shape(collective: Collective) -> object:
    """None where ranks may differ."""
    if "coalesced" in collective.kind:
        return None
    if collective.kind not in _EVEN or collective.elements is None:
        return collective.kind
    return collective.kind, collective.elements * _BYTES.get(collective.dtype or "", 1)


def _sides(calls: Mapping[JobProcess, Collective]) -> list[list[JobProcess]]:
    """The smallest first."""
    sides = grouped(calls, lambda process: _shape(calls[process]))
    sides.pop(None, None)
    return sorted(sides.values(), key=len)


def _site(collective: Collective, process: JobProcess) -> Frame | None:
    """A collective that autograd's thread made has no line of its own."""
    return collective.site or (process.site if collective in process.pending else None)


def _call(collective: Collective, process: JobProcess) -> str:
    sized = collective.kind in _EVEN and collective.elements is not None
    size = f" of {collective.elements:,} {(collective.dtype or 'element').lower()} values" if sized else ""
    return f"{collective.kind}{size}{at(_site(collective, process))}"


def _signature(collective: Collective | None) -> object:
    return collective and (collective.kind, collective.site, collective.elements)


def _usual_after(group: GroupState, before: int, process: JobProcess, previous: Collective | None) -> object:
    """What followed a call like `previous` the last time that the rank made one."""
    for number in sorted((number for number in group.calls if number < before), reverse=True):
        if previous and _signature(group.calls.get(number - 1, {}).get(process)) == _signature(previous):
            return _signature(group.calls[number].get(process))
    return None


def _off_habit(group: GroupState, number: int, sides: list[list[JobProcess]]) -> JobProcess | None:
    """A training loop repeats itself, so of two equal sides the one that broke the pattern is the suspect."""
    previous = group.calls.get(number - 1, {})
    regular = [
        _usual_after(group, number, process, previous.get(process)) == _signature(group.calls[number].get(process))
        for process, *_ in sides
    ]
    return sides[regular.index(False)][0] if sorted(regular) == [False, True] else None


def _skipped(group: GroupState, number: int, odd: JobProcess, other: JobProcess) -> Collective | None:
    """The other side's call, if the odd rank made the one that usually comes after it."""
    own, theirs = group.calls[number][odd], group.calls[number][other]
    return theirs if _usual_after(group, number, odd, theirs) == _signature(own) else None


def _parted_at(group: GroupState, number: int, one: JobProcess, other: JobProcess) -> int:
    """Backwards from `number`, for as long as their lines differ."""
    while calls := group.calls.get(number - 1):
        own, theirs = calls.get(one), calls.get(other)
        if not (own and theirs and own.site and theirs.site and own.site != theirs.site):
            break
        number -= 1
    return number
