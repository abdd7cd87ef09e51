"""Narrows and ranks the work that was running, by the assertion's text, the data and the arguments."""

import re
from collections.abc import Iterator, Sequence

from firstfault.core.assertion import DeviceAssertion
from firstfault.core.values import value_type
from firstfault.recording.facts import Flag, Kind, Record, Recording, Risk, Work
from firstfault.recording.tensors import Reading, Tensor
from firstfault.sources.launches.bounds import bounds_of, operator_of
from firstfault.sources.launches.kernel_names import base_name
from firstfault.sources.launches.pointers import ILLEGAL_ADDRESS, AddressSpace
from firstfault.sources.launches.progress import Progress, Suspect

ASSERT = 710
_STALE_NANOSECONDS = 1_000_000_000
_ARGUMENT_LIMIT = 2000
"""How many suspects have their arguments searched."""


@value_type
class Narrowed:
    """The launches that can have faulted, most probable first."""

    suspects: tuple[Suspect, ...]
    assertions: tuple[DeviceAssertion, ...]
    """Those that the first suspect can have printed."""
    reading: Reading | None
    """The first suspect's bad value, when it is certain that the kernel saw it."""
    unread: str | None
    """Why there is no `reading` where one could be expected, or what limits it."""
    lost_work: bool
    contradicted: bool
    """Whether the inputs of every launch that fits the assertion were found in order."""

    @property
    def is_one_call(self) -> bool:
        """Whether one launch is left, or several of the same call to an operator."""
        return _is_one_call(self.suspects)


class Narrower:
    """Narrows the suspects of one recording."""

    def __init__(self, recording: Recording, code: int) -> None:
        self._recording, self._code = recording, code
        self._progress = Progress(recording)
        self.memory = AddressSpace(recording)

    def running(self) -> list[Suspect]:
        """All that can have caused this kind of error, by their names alone: most probable first."""
        suspects = self._progress.suspects()
        if self._code == ASSERT:
            suspects = [suspect for suspect in suspects if suspect.work.kind in (Kind.KERNEL, Kind.GRAPH)]
        return sorted(suspects, key=self._prior)

    def narrow(self, assertions: Sequence[DeviceAssertion]) -> Narrowed:
        """Rule out what the evidence rules out, and rank the rest."""
        suspects = running = self.running()
        assertions = assertions if self._code == ASSERT else ()
        # Other processes print to the same place, so any of the assertions may be this one's.
        matching = {suspect.key for assertion in assertions for suspect in _able_to_print(assertion, suspects)}
        if assertions and all(_able_to_print(assertion, suspects) for assertion in assertions):
            suspects = [each for each in suspects if each.key in matching or _is_opaque(each.work)] or suspects
        uncleared = [each for each in suspects if self._code != ASSERT or not self._is_cleared(each)]
        contradicted = bool(suspects) and not uncleared
        fitting = {suspect.key for suspect in suspects}
        suspects = uncleared or [each for each in running if each.key in fitting or not self._is_cleared(each)]
        ranked = sorted(enumerate(suspects), key=lambda pair: self._weight(pair[0], pair[1], matching))
        suspects = [suspect for _, suspect in ranked]
        printed = tuple(each for each in assertions if suspects and _able_to_print(each, suspects[:1]))
        reading, unread = self._bad_value(suspects)
        lost_work = self._progress.has_lost_work()
        return Narrowed(tuple(suspects), printed or tuple(assertions), reading, unread, lost_work, contradicted)

    def _prior(self, suspect: Suspect) -> tuple[bool, bool, int, bool]:
        fault, work = self._recording.fault, suspect.work
        elsewhere = bool(
            fault and fault.context and self._recording.streams[suspect.record.stream].context != fault.context
        )
        # PyTorch's indexing kernels assert before they touch memory; hand-written ones seldom do.
        order = (Risk.INDEXING, Risk.CUSTOM) if self._code == ASSERT else (Risk.CUSTOM, Risk.INDEXING)
        risk = Risk.CUSTOM if _is_opaque(work) or (self._code != ASSERT and _is_hand_written(work)) else work.risk
        rank = order.index(Risk(risk)) if risk in order else 2 + (work.kind != Kind.KERNEL)
        # With CUDA_LAUNCH_BLOCKING, a launch returns the error of its own kernel.
        return elsewhere, not (fault and suspect.record.result == fault.code), rank, self._is_stale(suspect)

    def _is_stale(self, suspect: Suspect) -> bool:
        """Launched long before other streams' finished work, so probably done, though nothing proves it."""
        return suspect.record.time + _STALE_NANOSECONDS < self._progress.newest_finished

    def _weight(self, place: int, suspect: Suspect, matching: set[tuple[int, int | None]]) -> tuple[bool, ...]:
        reading = self._reading(suspect)
        wanted = self._code == ILLEGAL_ADDRESS and place < _ARGUMENT_LIMIT
        problems = {argument.problem for argument in self.memory.arguments(suspect, self._code)} if wanted else set()
        # Libraries pass null for options, and host pointers for scalars that they have already read.
        weak = {None, "null", "pageable-host"} if suspect.work.risk == Risk.PLAIN else {None, "null"}
        return not (reading and reading.value), suspect.key not in matching, not problems - weak

    def _reading(self, suspect: Suspect) -> Reading | None:
        return None if suspect.record.flags & Flag.EDITED else self._recording.notes.readings.get(suspect.key)

    def _writes_beside(self, suspect: Suspect) -> Iterator[tuple[Record, Tensor]]:
        """Had the suspect faulted, nothing after it on its own stream ran. Other streams went on for a while."""
        tensors = [bound.tensor for bound in bounds_of(suspect.work).each]
        tensors += (self._reading(suspect) or Reading()).inputs
        for record, work in self._progress.beside(suspect):
            yield from (
                (record, each) for each in tensors if self.memory.may_write(work, each, suspect.record.sequence)
            )

    def _may_be_overwritten(self, suspect: Suspect) -> bool:
        return any(self._writes_beside(suspect))

    def _may_be_refilled(self, suspect: Suspect) -> bool:
        """The next batch in the same buffer may be as bad as this one, and is easily taken for it.

        A producer that came too late, or the memory's next owner, leaves a bad value only where it made the fault.
        """
        own, journal = suspect.record.sequence, self._recording.journal
        later = {tensor for record, tensor in self._writes_beside(suspect) if record.sequence >= own}
        return not all(journal.gave_out_again(tensor.address, own) for tensor in later)

    def _is_cleared(self, suspect: Suspect) -> bool:
        reading = self._reading(suspect)
        if reading is None or reading.value or reading.problem:
            return False
        # A compiled kernel has no operator, and a clean reading only if all of its assertions were worked out.
        is_complete = not suspect.work.operator or bounds_of(suspect.work).complete
        return is_complete and not self._may_be_overwritten(suspect)

    def _bad_value(self, suspects: Sequence[Suspect]) -> tuple[Reading | None, str | None]:
        if not suspects:
            return None, None
        reading = self._reading(suspects[0])
        if reading is None or reading.problem:
            return None, f"GPU memory was not read: {reading.problem}." if reading else None
        is_raced = self._may_be_overwritten(suspects[0])
        if is_raced and (not reading.value or self._may_be_refilled(suspects[0])):
            now = f", which now holds {reading.value.value}" if reading.value else ""
            return None, f"No value is shown: work on another stream may have overwritten the kernel's input{now}."
        if reading.value and not _is_one_call(suspects):
            return None, "No value is shown: memory holds what a kernel saw only if that kernel was the last to run."
        caveat = "The value is what memory held after the fault. Work on another stream can write there too."
        return (reading if reading.value else None), (caveat if is_raced else None)


def _is_one_call(suspects: Sequence[Suspect]) -> bool:
    calls = {(each.record.thread, each.work.stack, each.work.operator, each.work.operands) for each in suspects}
    same_operator = len(calls) == 1 and bool(suspects[0].work.operands)
    # The same kernel twice is more likely the same line in a loop, on a buffer that was refilled.
    return len(suspects) == 1 or (same_operator and len({each.work.name for each in suspects}) == len(suspects))


def _is_opaque(work: Work) -> bool:
    """A graph whose nodes are unknown, or a kernel whose name is, can be anything."""
    return work.kind == Kind.GRAPH or (work.kind == Kind.KERNEL and not work.name)


def _is_hand_written(work: Work) -> bool:
    return work.kind == Kind.KERNEL and work.risk != Risk.PLAIN and "at::" not in work.name


def _able_to_print(assertion: DeviceAssertion, suspects: Sequence[Suspect]) -> list[Suspect]:
    """Those that show a sign of holding this assertion. None may: it can be in a device function of any name."""
    function = base_name(assertion.function)
    named = [suspect for suspect in suspects if function and base_name(suspect.work.name) == function]
    if named:
        return named
    if assertion.file.endswith(".py"):
        generated = is_compiled(assertion)
        return [s for s in suspects if _is_hand_written(s.work) and s.work.name.startswith("triton_") >= generated]
    operators = {name.removeprefix("aten::").strip("_") for name in assertion.operators}
    words = [_squeezed(name) for name in operators]
    return [
        suspect
        for suspect in suspects
        if (suspect.work.risk != Risk.PLAIN and operator_of(suspect.work) in operators)
        or ("at::" in suspect.work.name and any(word in _squeezed(suspect.work.name) for word in words))
    ]


def is_compiled(assertion: DeviceAssertion) -> bool:
    """Whether `torch.compile` wrote the kernel that printed it."""
    return bool(re.search(r"/c[a-z2-7]{51}\.py$", assertion.file))


def _squeezed(name: str) -> str:
    return name.replace("elementwise_kernel_with_index", "").replace("_", "").lower()
