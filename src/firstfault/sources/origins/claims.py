"""Adds the why to each finding that a recording's launch stands behind."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from firstfault.catalogue import Trait, has
from firstfault.core.assertion import DeviceAssertion
from firstfault.core.claim import Addition, Basis, Claim, Detail
from firstfault.core.report import Finding
from firstfault.device.memory import DeviceMemory
from firstfault.recording.facts import Kind, Recording, Risk
from firstfault.sources.health.facts import GpuHealth
from firstfault.sources.launches.narrowing import Narrowed, Narrower
from firstfault.sources.launches.pointers import ILLEGAL_ADDRESS
from firstfault.sources.launches.telling_bytes import with_reading
from firstfault.sources.origins.addresses import shared_memory_refused
from firstfault.sources.origins.inquiry import Inquiry, Why
from firstfault.sources.origins.inspector import Answers, Inspector
from firstfault.sources.origins.investigation import investigate
from firstfault.sources.origins.kernel_kinds import is_hand_written
from firstfault.sources.origins.trail import are_floats
from firstfault.sources.origins.xids import GpuFault, gpu_fault_of, logged_fault

_EXAMINED = 2
"""A job prints its assertion only later, and that may put another launch first."""


def examine(recording: Recording, memory: DeviceMemory, read_source: Callable[[str], str]) -> tuple[Answers, bool]:
    """While the job is held. Also says whether something may have written to memory that was not its own."""
    answers, narrowed = Answers(os.path.basename(recording.source)), _narrowed(recording, ())
    if not narrowed or not recording.fault:
        return answers, True
    inspector, wrote_astray = Inspector(answers, memory, read_source), False
    gpu_fault = logged_fault(recording.pid or 0) if recording.fault.code == ILLEGAL_ADDRESS else GpuFault()
    for suspect in (each for each in narrowed.suspects[:_EXAMINED] if each.work.kind < Kind.GRAPH):
        inquiry = Inquiry(recording, suspect, inspector, gpu_fault, is_exact=True)
        why, value = investigate(inquiry), inquiry.value
        is_missed = value is not None and not why.mechanism and are_floats(value.value)  # as after an unseen overrun
        wrote_astray |= why.wrote_astray or is_missed
        if value:
            break
    return answers, wrote_astray


def claims_of(
    recordings: Sequence[Recording],
    answers: Sequence[Answers],
    assertions: Sequence[DeviceAssertion],
    gpus: Sequence[GpuHealth],
) -> Iterator[Claim]:
    """The work is done only for a finding that the verdict keeps."""

    def about(finding: Finding) -> Addition | None:
        if has(finding.cause, Trait.REFUSED_LAUNCH):
            return next(map(_addition, filter(None, map(shared_memory_refused, recordings))), None)
        recording = next((each for each in recordings if _stands_behind(each, finding)), None)
        narrowed = _narrowed(recording, assertions) if recording else None
        if not recording or not narrowed or narrowed.suspects[0].record.number != finding.launches[0].number:
            return None
        suspect, saved = narrowed.suspects[0], next((each for each in answers if _belongs_to(each, recording)), None)
        inspector, gpu_fault = Inspector(saved or Answers()), gpu_fault_of(recording, gpus)
        inquiry = Inquiry(recording, suspect, inspector, gpu_fault, is_exact=_stands_out(narrowed))
        why, value = investigate(inquiry), inquiry.value
        if why.saw_the_value and value and narrowed.is_one_call and narrowed.unread and not finding.values:
            return replace(_addition(why), values=(with_reading(value),), retracts=(narrowed.unread,))
        return _addition(why)

    yield Detail(Basis.RECORDING, about, order=2)


def _addition(why: Why) -> Addition:
    return Addition(mechanism=why.mechanism, why=why.sentence or None, origin=why.steps, advice=why.advice)


def _narrowed(recording: Recording, assertions: Sequence[DeviceAssertion]) -> Narrowed | None:
    """None unless the first launch that can have faulted is known, with all that came before it."""
    if not recording.fault or recording.damage or not recording.journal.entries:
        return None
    narrowed = Narrower(recording, recording.fault.code).narrow(assertions)
    return narrowed if narrowed.suspects and narrowed.suspects[0].work.kind < Kind.GRAPH else None


def _stands_out(narrowed: Narrowed) -> bool:
    """A race always leaves another stream's work unfinished, but a library's kernels seldom fault."""
    first, *others = (suspect.work for suspect in narrowed.suspects)
    return narrowed.is_one_call or (is_hand_written(first) and all(work.risk == Risk.PLAIN for work in others))


def _stands_behind(recording: Recording, finding: Finding) -> bool:
    is_its = (recording.pid, recording.host) == (finding.pid, finding.host)
    return is_its and bool(finding.launches) and any(each.source == recording.source for each in finding.evidence)


def _belongs_to(answers: Answers, recording: Recording) -> bool:
    return os.path.join(os.path.dirname(answers.source), answers.recording) == recording.source
