"""Gathers what only the job's machine, and only now, can tell about a process's last snapshot."""

from collections.abc import Iterator
from typing import TypedDict

from firstfault.core.report import Frame
from firstfault.core.sites import user_frame
from firstfault.core.typed import from_json, to_json
from firstfault.host.demangle import demangle
from firstfault.recording.channel import Call
from firstfault.recording.facts import Recording
from firstfault.recording.process import Watched
from firstfault.recording.reader import parse_snapshot
from firstfault.recording.snapshot import Snapshot
from firstfault.recording.watcher_notes import parameters_note, readings_note
from firstfault.sources.launches.inputs import examine_inputs
from firstfault.sources.launches.narrowing import Narrower
from firstfault.sources.launches.pointers import ILLEGAL_ADDRESS, addresses_in, words_of
from firstfault.sources.launches.progress import Suspect
from firstfault.sources.launches.source_lines import host_ranges, native_symbols, source_lines
from firstfault.sources.launches.triton_parameters import LiveTensors, Signature, name_parameters
from firstfault.sources.observer import HeldProcess

_EXAMINED = 256
"""How many of the most probable suspects have their inputs read and their lines saved."""
_EARLIER_STACKS = 4000


class _Answer(TypedDict):
    modules: dict[str, str]
    compiled: list[object]
    signatures: dict[str, list[Signature]]
    tensors: LiveTensors


def read_inputs(held: HeldProcess) -> None:
    """Note the state of the suspects' inputs, and the host memory that their arguments point to."""
    watched, snapshot, recording, memory = held.watched, held.snapshot, held.recording(), held.memory
    suspects = _suspects(recording)
    addresses = (word for suspect in suspects for word in words_of(suspect.work.data))  # A heap may lie below 4 GiB.
    if recording.fault and recording.fault.code == ILLEGAL_ADDRESS:
        _add(snapshot, host_memory=host_ranges(watched.process, addresses))
    readings, parameters = examine_inputs(suspects, memory)
    _add(snapshot, readings=readings_note(readings), parameters=parameters_note(parameters))


def save_surroundings(watched: Watched, snapshot: Snapshot) -> None:
    """Note the symbols, source lines and demangled names that a report on this snapshot can need."""
    recording = parse_snapshot(snapshot, watched.name)
    if "symbols" not in snapshot.notes:
        _add(snapshot, symbols=native_symbols(_frames(recording)))
        recording = parse_snapshot(snapshot, watched.name)
    sources = source_lines(_frames(recording), watched.directory, watched.started)
    names = {name: demangle(name) for name in recording.decoder.mangled if name.startswith("_Z")}
    _add(snapshot, sources=sources, names=names)


def ask_agent(watched: Watched, snapshot: Snapshot, agent: Call) -> None:
    """Note the names of the suspects' modules, their compiled functions' lines and their Triton parameters."""
    recording = parse_snapshot(snapshot, watched.name)
    suspects = _suspects(recording)
    works = [suspect.work for suspect in suspects]
    compiled = (work for work in works if work.name.startswith("triton_"))
    functions = {(frame.file, frame.function) for work in compiled for frame in work.stack + work.forward_stack}
    unnamed = [
        each for each in suspects if each.work.name.isidentifier() and each.key not in recording.notes.parameters
    ]
    wanted = {
        "modules": sorted({work.module for work in works if work.module}),
        "functions": sorted(functions)[:400],
        "kernels": sorted({each.work.name for each in unnamed}),
        "addresses": list(dict.fromkeys(at for each in unnamed for at in addresses_in(each.work.data)))[:400],
    }
    agent.send(to_json(wanted))
    message, _ = agent.receive()
    if message:
        answer = from_json(_Answer, message)
        parameters = dict(recording.notes.parameters)
        for each in unnamed:
            if signatures := answer["signatures"].get(each.work.name):
                parameters[each.key] = name_parameters(recording, each, signatures, answer["tensors"])
        with watched.lock:
            _add(
                snapshot, modules=answer["modules"], compiled=answer["compiled"], parameters=parameters_note(parameters)
            )


def _add(snapshot: Snapshot, **notes: object) -> None:
    """Other threads may be reading the notes, so they are replaced and never changed."""
    snapshot.notes = {**snapshot.notes, **notes}


def _suspects(recording: Recording) -> list[Suspect]:
    return Narrower(recording, recording.fault.code if recording.fault else 0).running()[:_EXAMINED]


def _frames(recording: Recording) -> Iterator[Frame]:
    suspects, decoder = _suspects(recording), recording.decoder
    for suspect in suspects:
        yield from suspect.work.stack + suspect.work.forward_stack
    refused = (last for last in recording.records[-1:] if last.result)
    for record in {*(suspect.record for suspect in suspects), *refused}:
        yield from decoder.work(record).stack
    for function in recording.notes.compiled:
        yield from recording.notes.frames(place for line in function.lines for place in line.stack)
    if recording.fault:
        yield from recording.fault.stack
        # Any of these can turn out to be in the origin.
        offsets = {each.stack for each in recording.records} | {each.stack for each in recording.journal.entries}
        stacks = {decoder.stack(offset) for offset in sorted(offsets)[-_EARLIER_STACKS:]}
        if suspects and suspects[0].node is not None:
            stacks |= {node.work.stack for node in decoder.graph(suspects[0].record)}
        for stack in stacks:
            yield from filter(None, (user_frame(stack),)) if recording.header.python else stack
