"""What the recordings prove."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from firstfault.catalogue import Trait, has
from firstfault.core.assertion import DeviceAssertion
from firstfault.core.claim import (
    Addition,
    Basis,
    Claim,
    Context,
    Detail,
    Failure,
    gap,
)
from firstfault.core.report import Finding, Version
from firstfault.recording.facts import PENDING, DriverError, Kind, Recording
from firstfault.sources.launches.fault import describe_error, diagnose_fault
from firstfault.sources.launches.gaps import gaps_of
from firstfault.sources.launches.launches import make_launch
from firstfault.sources.launches.narrowing import ASSERT
from firstfault.sources.launches.note_remarks import remarks_on
from firstfault.sources.launches.progress import Progress, Suspect
from firstfault.sources.logs.claims import failure_in

_FAULTS_DIAGNOSED = 8


def claims_of(
    recordings: Sequence[Recording], assertions: Sequence[DeviceAssertion], logs: Iterable[Claim]
) -> Iterator[Claim]:
    """`assertions` are those that the job printed, and `logs` the claims of its output."""
    if faults := _faults(recordings, assertions):
        yield from _failures(faults, assertions, failure_in(logs))
    else:
        yield Detail(Basis.RECORDING, lambda finding: _refused_launch(finding, recordings), order=1)
    yield Detail(Basis.RECORDING, remarks_on)
    gaps = {text: recording for recording in recordings[::-1] for text in _gaps(recording)}
    for order, (text, recording) in enumerate(gaps.items()):
        yield gap(Basis.RECORDING, text, recording.source, order=order, unsettles=bool(recording.damage))
    named = {"Python": recordings[0].header.python_version, "CUDA driver API": recordings[0].header.driver}
    yield Context(Basis.RECORDING, versions=tuple(Version(name, value) for name, value in named.items() if value))


def _gaps(recording: Recording) -> Iterator[str]:
    if recording.damage:
        yield f"The recording is damaged ({'; '.join(recording.damage)}). What could be read was used."
    yield from gaps_of(recording.header)


def _faults(
    recordings: Sequence[Recording], assertions: Sequence[DeviceAssertion]
) -> list[tuple[Recording, DriverError]]:
    """Earliest first."""
    found = [(recording, recording.fault) for recording in recordings if recording.fault]
    if assertions and len(recordings) == 1 and not found and recordings[0].notes.final:
        # The driver printed an assertion as the process ended, and no call was left to return the error.
        (recording,) = recordings
        if Progress(recording).suspects():
            return [(recording, DriverError(ASSERT, "", recording.records[-1].time))]
    return sorted(found, key=lambda pair: pair[1].time)


def _failures(
    faults: Sequence[tuple[Recording, DriverError]], assertions: Sequence[DeviceAssertion], logged: Failure | None
) -> Iterator[Failure]:
    findings = [diagnose_fault(recording, fault, assertions) for recording, fault in faults[:_FAULTS_DIAGNOSED]]
    if not faults[0][0].fault:
        findings = [replace(finding, confidence="likely") for finding in findings]
    printed = tuple(assertion.evidence for assertion in assertions)
    lines = [*logged.finding.evidence[:1], *logged.effects] if logged else []
    lines = [line for line in lines if not any((line.source, line.line) == (e.source, e.line) for e in printed)]
    blamed = next(filter(None, (*(line.site for line in lines), logged.finding.site if logged else None)), None)
    noticed = () if lines else tuple(describe_error(recording, fault) for recording, fault in faults if fault.call)
    for order, finding in enumerate(sorted(findings, key=lambda each: each.is_in_collective)):
        sites = {(launch.site.file, launch.site.line) for launch in finding.launches if launch.site}
        if sites and blamed and (blamed.file, blamed.line) not in sites:
            note = f"The traceback is a symptom: its line {blamed.line} is only where the job first noticed the fault."
            finding = replace(finding, notes=(*finding.notes, note))
        yield Failure(Basis.RECORDING, finding, effects=noticed, accounts_for=printed, fatal=True, order=order)


def _refused_launch(finding: Finding, recordings: Sequence[Recording]) -> Addition | None:
    """A launch that the driver refused fails at once, but many programs look at the error only later."""
    refused = [
        (recording, record)
        for recording in recordings
        for record in recording.records[-1:]
        if record.kind == Kind.KERNEL and record.result not in (0, PENDING)
    ]
    if not has(finding.cause, Trait.REFUSED_LAUNCH) or not refused:
        return None
    recording, record = min(refused, key=lambda pair: pair[1].time)
    return Addition(launches=(make_launch(recording, Suspect(record, recording.decoder.work(record)), (), None),))
