"""Why an allocation failed. Each explanation accounts for some bytes, and the one that accounts for the most leads."""

from collections.abc import Collection
from dataclasses import replace

from firstfault.core.report import Finding, Frame
from firstfault.core.sites import at, place, user_frame
from firstfault.core.values import value_type
from firstfault.core.wording import duration_text, size_text
from firstfault.recording.facts import Recording
from firstfault.sources.memory import remedies
from firstfault.sources.memory.accumulation import Accumulation, by_line, holders, is_piling, is_pools, spans_steps
from firstfault.sources.memory.facts import Failure, Ledger
from firstfault.sources.memory.wording import fact, library_name, located, titled

_NEARLY_NOTHING = 256 << 20
_ROUNDING = 64 << 20
_CONTEXT = 2 << 30
"""What a context, its kernels and its threads' stacks may take, none of which the driver reports."""
_CALLERS = {"cudnn": "cuDNN", "cublas": "cuBLAS", "curand": "cuRAND"}


@value_type
class _Explanation:
    weight: int
    sentence: str
    advice: tuple[str, ...]
    cause: str = "gpu-out-of-memory"
    site: Frame | None = None
    proven: bool = True
    ranked: tuple[Accumulation, ...] = ()


def is_for_want_of_memory(failure: Failure) -> bool:
    """A library that could not create a handle does not say why, but a full GPU does."""
    return failure.refuser != "library" or (failure.free is not None and failure.free < _NEARLY_NOTHING)


class Shortage:
    """One failed allocation."""

    def __init__(self, ledger: Ledger, failure: Failure, recording: Recording | None, job: Collection[int]) -> None:
        """`job` holds the ids of the job's processes on this host."""
        # A recorder that was loaded late has missed the pool's first blocks.
        failure = replace(failure, driver=max(failure.driver, failure.reserved))
        self._ledger, self._failure, self._recording, self._job = ledger, failure, recording, job
        self._device = next((each for each in ledger.devices if each.number == failure.device), None)
        self._total = failure.total or (self._device.total if self._device else 0)
        self._sites = holders(ledger, failure.device)
        self._pool = " and ".join(ledger.pools)
        self._idle = max(failure.reserved - failure.used, 0)
        called = next((name for start, name in _CALLERS.items() if failure.call.startswith(start)), None)
        self._who = "PyTorch" if failure.refuser == "pool" else called or library_name(failure.library)
        self._by_pool = failure.refuser == "pool" or (self._who in ledger.pools and bool(failure.size))
        self._capped = failure.refuser == "pool" and (failure.free or 0) > failure.size + _ROUNDING

    def finding(self, *, stated: bool) -> Finding:
        """`stated`: whether the job's own error says that memory ran out."""
        ledger, failure = self._ledger, self._failure
        found = (self._one_request(), self._others(), self._idle_pool(), self._piling())
        first, *rest = sorted(filter(None, found), key=lambda each: -each.weight) or [self._working_set()]
        ranked = first.ranked or by_line(self._sites, lambda site: site.at_failure)
        large = [
            each for each in ranked[: 2 if first.ranked else 1] if each.bytes * 10 >= max(failure.driver, failure.size)
        ]
        facts = [fact(ledger, str(each), failure.at.time, each.line) for each in large]
        notes = [f"Also: {each.sentence}" for each in rest if each.weight * 2 >= first.weight]
        if self._capped:
            notes.append(
                "The GPU had room, so the limit was the process's own, such as set_per_process_memory_fraction()."
            )
        result = Finding(
            first.cause,
            "confirmed" if stated and first.proven else "likely",
            f"{first.sentence} {self._refusal()}" if first.ranked else f"{self._refusal()} {first.sentence}",
            site=first.site or user_frame(failure.stack),
            evidence=(*facts, fact(ledger, self._state(), failure.at.time, user_frame(failure.stack))),
            advice=first.advice,
            notes=tuple(notes),
            stacks=titled("it was allocated at", ranked[0].largest.stack, fewest=2) if first.ranked else (),
        )
        return located(ledger, failure.device, result)

    def _refusal(self) -> str:
        failure = self._failure
        who, where = self._who or "The job", at(user_frame(failure.stack))
        if failure.refuser == "library":
            return f"{failure.call} failed{where}, with {size_text(failure.free or 0)} of the GPU free."
        wanted = size_text(failure.size) if failure.size else "memory"
        inside = f" in {failure.call}" if failure.call and (self._who in _CALLERS.values() or not failure.size) else ""
        return f"{who} could not get {wanted}{inside}{where}."

    def _state(self) -> str:
        failure = self._failure
        parts = [f"at the failure the process held {size_text(failure.driver)}"]
        if failure.reserved:
            parts.append(f"{self._pool}'s pool {size_text(failure.reserved)} with {size_text(failure.used)} in use")
        if failure.free is not None:
            parts.append(f"and {size_text(failure.free)} of {size_text(self._total)} was free")
        return ", ".join(parts)

    def _one_request(self) -> _Explanation | None:
        size = self._failure.size
        if self._total and size > self._total:
            sentence = f"That one request is too large: the whole GPU has {size_text(self._total)}."
            return _Explanation(size, sentence, remedies.FOR_ONE_REQUEST)
        room = self._failure.driver + (0 if self._capped else self._failure.free or 0)
        fits_alone = not self._capped and size + self._failure.driver + self._context() <= self._total
        if size and size * 2 >= room and not (fits_alone and self._others()):
            sentence = f"That one request is too large, beside the {size_text(self._failure.driver)} already held."
            return _Explanation(size, sentence, remedies.FOR_ONE_REQUEST)
        return None

    def _context(self) -> int:
        return min(_CONTEXT, self._total // 4)

    def _others(self) -> _Explanation | None:
        failure = self._failure
        neighbours = self._device.neighbours if self._device else ()
        listed = sum(each.bytes for each in neighbours)
        outside = listed if failure.free is None else self._total - failure.free - failure.driver
        # Stream-ordered pools and managed memory take room that no allocation shows.
        unseen = any(site.kind in ("stream-ordered", "managed") for site in self._ledger.sites)
        held = max(min(listed, outside), 0 if unseen else outside - self._context())
        if self._capped or held * 8 < max(self._total, 1) or failure.size > (failure.free or 0) + outside:
            return None
        if listed * 2 < held:
            sentence = (
                f"{size_text(outside)} of the GPU's {size_text(self._total)} is held outside this process's "
                "allocations, most probably by another process."
            )
            return _Explanation(held, sentence, remedies.FOR_OTHERS, proven=False)
        largest = neighbours[0]
        is_ours = largest.pid in self._job and bool(largest.name)
        name = ", ".join(filter(None, (f"pid {largest.pid}", largest.name, "of this job" if is_ours else "")))
        more = f", and {len(neighbours) - 1} more {size_text(listed - largest.bytes)}" if len(neighbours) > 1 else ""
        sentence = f"Another process ({name}) holds {size_text(largest.bytes)} of the GPU's {size_text(self._total)}"
        return _Explanation(held, f"{sentence}{more}.", remedies.FOR_SIBLINGS if is_ours else remedies.FOR_OTHERS)

    def _idle_pool(self) -> _Explanation | None:
        failure, pools = self._failure, self._ledger.pools
        if self._idle < max(failure.size, failure.driver // 10, 1):
            return None
        pooled = [site for site in self._ledger.sites if site.device == failure.device and is_pools(site)]
        varied = next((each for each in by_line(pooled, lambda site: site.peak) if each.has_new_sizes), None)
        grew = f" It grew as {place(varied.line)} asked for {varied.sizes}." if varied else ""
        held = f"{size_text(self._idle)} unused, of {size_text(failure.reserved)}"
        if not self._by_pool:
            who = self._who if self._who and self._who not in pools else "the driver"
            sentence = f"{self._pool}'s pool holds {held}, and {who} allocates outside it.{grew}"
            return _Explanation(self._idle, sentence, remedies.for_starving(pools, who))
        sentence = f"The pool is fragmented: it holds {held}, but in no piece that is large enough.{grew}"
        expandable = any(site.kind == "virtual" for site in pooled)
        return _Explanation(self._idle, sentence, remedies.for_hoarding(pools, expandable=expandable))

    def _piling(self) -> _Explanation | None:
        ledger, failure = self._ledger, self._failure
        growing = [site for site in self._sites if is_piling(site, site.at_failure, failure.at)]
        ranked = by_line(growing, lambda site: site.at_failure)
        if not ranked or not spans_steps(ranked[0].largest, ranked[0].largest.at_failure, ledger, self._recording):
            return None
        first, grown = ranked[0], sum(each.bytes for each in ranked)
        in_pool = first.largest.kind == "tensors" or (is_pools(first.largest) and bool(failure.reserved))
        grown = min(grown, failure.used if in_pool else failure.driver)
        if grown * 4 < failure.driver or grown < 2 * failure.size:
            return None
        what = "Live tensors piled up to" if in_pool else "GPU memory grew to"
        sizes = f", with {first.sizes}" if first.has_new_sizes else ""
        sentence = (
            f"{what} {size_text(grown)} in {duration_text(failure.at.time - first.since)}, "
            f"{'most' if first.bytes * 2 >= grown else 'the largest part'} from {place(first.line)}{sizes}."
        )
        advice = remedies.for_accumulation(first)
        return _Explanation(grown, sentence, advice, "memory-growth", first.line, proven=False, ranked=tuple(ranked))

    def _working_set(self) -> _Explanation:
        failure = self._failure
        held = f"Live tensors already take {size_text(failure.used)}"
        if failure.used * 2 < failure.driver or not failure.used:
            held = f"The process already holds {size_text(failure.driver)}"
        room = "" if self._capped or not self._total else f" of the GPU's {size_text(self._total)}"
        if self._capped or failure.driver * 2 >= self._total:
            return _Explanation(0, f"{held}{room}.", remedies.FOR_WORKING_SET)
        sentence = (
            f"Its own allocations take only {size_text(failure.driver)}{room}, and what holds the rest is unseen."
        )
        return _Explanation(0, sentence, remedies.FOR_OTHERS, proven=False)
