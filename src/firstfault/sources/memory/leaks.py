"""Handles whose count keeps growing. A cache levels off, and set-up ends; a leak does neither."""

import os
import re
from collections.abc import Iterator

from firstfault import catalogue
from firstfault.core.grouping import grouped
from firstfault.core.report import Finding
from firstfault.core.sites import place, user_frame
from firstfault.core.wording import duration_text
from firstfault.sources.memory.accumulation import is_still_growing
from firstfault.sources.memory.facts import MEMORY_KINDS, Ledger, Site
from firstfault.sources.memory.wording import fact, library_name, located

FEWEST = 100
_MANY = 1000
_SHORTEST = 1.0
_MOST_WARNINGS = 4
_CACHES_PLANS = re.compile(r"lib(?:torch|xla|jax|tensorflow|onnxruntime|transformer_engine|phi)|xla_cuda|_?pywrap")
_LEAK = catalogue.get("handle-leak")
_FRAMEWORKS = ("PyTorch", "CuPy")


def leak_warnings(ledger: Ledger) -> Iterator[Finding]:
    """One for each line and kind, the largest first."""
    leaking = [site for site in ledger.sites if site.kind not in MEMORY_KINDS and _leaks(site, ledger)]
    # A leaked handle's own streams and events only follow from it.
    direct = [site for site in leaking if library_name(site.library) in (None, *_FRAMEWORKS)]
    largest = sorted(direct or leaking, key=lambda site: -site.peak.count)
    lines = grouped(largest, lambda site: (user_frame(site.stack), site.kind))
    for (line, kind), sites in list(lines.items())[:_MOST_WARNINGS]:
        count, peak = sum(site.peak.count for site in sites), sites[0].peak
        span = duration_text(peak.grew.time - peak.since.time)
        summary = f"{place(line)} keeps creating {kind}s without destroying them: {count:,} so far."
        evidence = fact(ledger, f"the count rose steadily to {count:,} over {span}", peak.grew.time, line)
        found = Finding(_LEAK.id, "likely", summary, site=line, evidence=(evidence,), advice=_LEAK.advice)
        yield located(ledger, sites[0].device, found)


def _leaks(site: Site, ledger: Ledger) -> bool:
    peak = site.peak
    is_plain = peak.count >= _MANY and peak.grew.time - peak.since.time >= _SHORTEST
    # What is destroyed at exit may be no more than a benchmark's list of timing events.
    if peak.count < FEWEST or (site.now.count * 10 < peak.count * 9 and not is_plain) or len(site.doubled) != 3:
        return False
    if "backend" in site.kind and _CACHES_PLANS.match(os.path.basename(site.library)):
        return False  # one execution plan for each shape
    if not is_still_growing(peak, ledger.active):
        return False
    quarter, half, _ = site.doubled
    if peak.grew.work > half.work > quarter.work:
        early, late = float(half.work - quarter.work), float(peak.grew.work - half.work)
    elif is_plain:
        early, late = half.time - quarter.time, peak.grew.time - half.time
    else:
        return False
    power = 1 << peak.count.bit_length() - 1
    # It is made at no less than two thirds of its earlier rate.
    return (peak.count - power / 2) * early * 3 >= power / 4 * late * 2
