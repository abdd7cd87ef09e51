"""Steady growth in a process that has not run out yet."""

import itertools
from collections.abc import Callable, Iterator, Sequence

from firstfault.core.report import Finding
from firstfault.core.sites import place
from firstfault.core.values import value_type
from firstfault.core.wording import duration_text, size_text
from firstfault.sources.memory import remedies
from firstfault.sources.memory.accumulation import Accumulation, by_line, holders, is_piling, is_pools, spans_steps
from firstfault.sources.memory.facts import Device, Ledger, Site
from firstfault.sources.memory.wording import fact, located, titled

_PARTS = 6
_WINDOWS = (2, 4, 8)
"""The last half, quarter and eighth of the history. The first half is left to warm-up."""
_SHORTEST = 1.5
_LEAST_GROWTH = 8 << 20
_HORIZON = 7 * 86400


@value_type
class Trend:
    """A steady rise."""

    grown: int
    seconds: float
    rate: float
    """Bytes a second, lately."""


def steady_rise(level: Callable[[slice], int], count: int, width: float) -> Trend | None:
    """`level` gives the floor of a run of buckets. It must rise, by like amounts, through six runs to a new high."""
    for window in _WINDOWS:
        length = count // window // _PARTS
        if length < 2 or length * _PARTS * width < _SHORTEST:
            break
        starts = range(count % length, count, length)
        floors = [level(slice(start, start + length)) for start in starts]
        last = floors[-_PARTS:]
        rises = [after - before for before, after in itertools.pairwise(last)]
        grown = sum(rises)
        # Up close, any curve looks straight, so a shorter window must rise about as fast as the one before it.
        slowing = window != _WINDOWS[0] and (last[0] - floors[1 - 2 * _PARTS]) * 4 > grown * 5
        is_even = min(rises) * 3 * len(rises) >= grown
        if grown >= _LEAST_GROWTH and is_even and not slowing and last[-1] == max(floors):
            return Trend(grown, len(rises) * length * width, sum(rises[-3:]) / (3 * length * width))
    return None


def growth_warnings(ledger: Ledger) -> Iterator[Finding]:
    """The fastest for each GPU."""
    if not ledger.ended and ledger.seen - ledger.active.time > max(ledger.seen / 4, 5.0):
        return  # It has stopped working, and so growing.
    for device in ledger.devices:
        yield from itertools.islice(_warnings(ledger, device), 1)


def _warnings(ledger: Ledger, device: Device) -> Iterator[Finding]:
    # The bucket of the last work may hold the clean-up too.
    count = int(ledger.active.time / device.width)
    if count > 2 * len(device.driver):
        return
    driver, reserved, low, high = ([*series, *[now] * (count - len(series))] for series, now in device.series)
    own = holders(ledger, device.number)
    pooled = [site for site in ledger.sites if site.device == device.number and is_pools(site)]
    pool = " and ".join(ledger.pools)
    ways: list[tuple[str, Callable[[slice], int], Sequence[Site]]] = [
        ("tensors", lambda part: min(low[part]), [site for site in own if site.kind == "tensors"] or pooled),
        ("pool", lambda part: min(reserved[part]) - max(high[part]), pooled),
        (
            "driver",
            lambda part: min(all - some for all, some in zip(driver[part], reserved[part], strict=True)),
            [site for site in own if site.kind != "tensors" and not (pool and is_pools(site))],
        ),
    ]
    trends = [(trend, way, sites) for way, level, sites in ways if (trend := steady_rise(level, count, device.width))]
    for trend, way, sites in sorted(trends, key=lambda each: -each[0].rate):
        if growing := by_line((site for site in sites if _explains(site, ledger)), lambda site: site.peak):
            room = device.total - driver[count - 1] if device.free is None else device.free
            room += reserved[count - 1] - high[count - 1] if way == "tensors" else 0
            if (left := max(room, 0) / trend.rate) <= _HORIZON:
                yield located(ledger, device.number, _warning(ledger, device, way, trend, growing, left))


def _explains(site: Site, ledger: Ledger) -> bool:
    return is_piling(site, site.peak, ledger.active) and (is_pools(site) or spans_steps(site, site.peak, ledger, None))


def _warning(
    ledger: Ledger, device: Device, way: str, trend: Trend, growing: Sequence[Accumulation], left: float
) -> Finding:
    first, pool = growing[0], " and ".join(ledger.pools)
    what = {"tensors": "Live tensors grow", "pool": f"The unused part of {pool}'s pool grows"}.get(
        way, "GPU memory grows"
    )
    sizes = ", which keeps asking for new sizes" if first.has_new_sizes else ""
    rate = f"{size_text(trend.rate)} a second" if trend.rate >= 1 << 20 else f"{size_text(trend.rate * 60)} a minute"
    full = "would have been full in another" if ledger.ended else "is full in about"
    summary = (
        f"{what} by {rate}, most of it from {place(first.line)}{sizes}. "
        f"At this rate GPU {device.number} {full} {duration_text(left)}."
    )
    now = ledger.active.time
    rise = fact(
        ledger, f"it rose steadily by {size_text(trend.grown)} over the last {duration_text(trend.seconds)}", now
    )
    return Finding(
        "memory-growth",
        "likely",
        summary,
        site=first.line,
        evidence=(rise, *(fact(ledger, str(holder), now, holder.line) for holder in growing[:3])),
        advice=remedies.for_hoarding(ledger.pools) if way == "pool" else remedies.for_accumulation(first),
        stacks=titled("it is allocated at", first.largest.stack, fewest=2),
    )
