"""From what each launch did to a report. It says only what the results support."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from firstfault import catalogue
from firstfault.catalogue.cuda_errors import driver_error
from firstfault.core.claim import Basis, gap
from firstfault.core.replays import Replayed
from firstfault.core.report import Confidence, Evidence, Finding, Launch, Report
from firstfault.core.wording import counted, listed
from firstfault.replay.running import Run
from firstfault.sources.launches.narrowing import ASSERT
from firstfault.sources.replay.manifest import Manifest, SavedLaunch

_CHANGED_INPUTS = "Memory was saved after the fault, and the kernel may have changed its own inputs by then."
_NO_FAULT = "The job's fault did not come back. That clears neither code nor card: it may be a race, or the hardware."
_INCOMPLETE = "The job's fault did not come back. That shows nothing, since some of the launch's memory is missing."
_UNFINISHED_INPUTS = (
    "An earlier candidate may write to this launch's inputs. If the job's fault was in that one, they were never "
    "finished, and this launch faults only for that reason."
)
_OTHERS_INCOMPLETE = "Another candidate ran clean with some of its memory missing, which does not clear it."
_WILD_IN_ANOTHER_PROCESS = (717, 700)
"""A wild address may fall in the job's window on shared or local memory. A replay has its windows elsewhere."""
_SOURCE = "replay"


def conclude(manifest: Manifest, passes: Sequence[Mapping[int, Run]], original: Finding | None) -> Report:
    """`passes` has one item for each GPU, by launch. `original` is the job's own finding, where its run is at hand."""
    trials = [
        (saved, runs.get(index, Run()), _judge(manifest, saved, runs.get(index), original))
        for runs in passes
        for index, saved in enumerate(manifest.launches)
    ]
    replays = tuple(replayed for _, _, replayed in trials)
    same = [trial for trial in trials if trial[2].result == "same-fault" and trial[0].role == "candidate"]
    # What an earlier launch read may be long gone, so its fault alone shows nothing.
    faulted = same or [trial for trial in trials if trial[2].result == "other-fault" and trial[0].role == "candidate"]
    overruns = [_evidence(each.launch.kernel, run) for each, run, _ in trials if each.role == "origin" and run.access]
    if not faulted:
        summary = _INCOMPLETE if manifest.launches[0].left_out else _NO_FAULT
        warning = gap(Basis.RECORDING, summary, _SOURCE).finding
        warning = replace(warning, evidence=(), notes=tuple(_on_no_fault(manifest, replays)))
        return Report("unknown", warnings=(warning,), replays=replays)
    saved, run, first = faulted[0]
    culprits = list(dict.fromkeys(each for each, _, _ in faulted))
    others = [trial for trial in trials if trial[0] is not saved and trial[0].role == "candidate"]
    doubts = list(dict.fromkeys(doubt for each, its, _ in others if (doubt := _doubt(each, its, saved))))
    is_settled = bool(same) and not manifest.unsaved and not doubts and all(it.result == "clean" for *_, it in others)
    if original and same and [_is_same(each, saved.launch) for each in original.launches] == [True]:
        base, doubts = original, []
    else:
        base = _new_finding(manifest, run, "confirmed" if is_settled and not saved.left_out else "likely")
    on_each_gpu = [replayed for each, _, replayed in trials if each is saved]
    finding = replace(
        base,
        summary=f"{_verdict(manifest, first, len(culprits), is_same=bool(same))} {base.summary}".rstrip(),
        launches=tuple(_in_full(each.launch, original) for each in culprits),
        evidence=(*_evidence(first.kernel, run), *(overruns[0] if overruns else ())),
        notes=(
            *doubts,
            *_on_cards(manifest, on_each_gpu, is_whole=not saved.left_out and not doubts),
            *_limits(saved),
            *base.notes,
        ),
    )
    return Report("failed", (finding,), replays=replays)


def _judge(manifest: Manifest, saved: SavedLaunch, run: Run | None, original: Finding | None) -> Replayed:
    site = _in_full(saved.launch, original).site
    replayed = Replayed(saved.launch.kernel, saved.launch.number, site, saved.role, "not-run", saved.obstacle or "")
    if run is None:
        return replayed
    replayed = replace(replayed, gpu=run.gpu, uuid=run.uuid, seconds=run.seconds, access=run.access)
    if run.refused:
        return replace(replayed, detail=run.refused)
    if run.error is None:
        return replace(replayed, result="timed-out")
    if not run.error and not run.access:
        return replace(replayed, result="clean", digest=run.digest)
    detail = run.access.what if run.access else ", ".join([run.name, *(each.condition for each in run.assertions[:1])])
    return replace(
        replayed, result="same-fault" if _is_same_fault(manifest, run, original) else "other-fault", detail=detail
    )


def _is_same_fault(manifest: Manifest, run: Run, original: Finding | None) -> bool:
    """The sanitizer stops a kernel before the access, so the driver's error is not the job's."""
    if run.access:
        return manifest.error != ASSERT
    lines = (each.text for each in original.evidence) if original else ()
    printed = [line.replace("`", "") for line in lines if "Assertion" in line]
    conditions = [each.condition.replace("`", "")[:60] for each in run.assertions]
    if printed and conditions and not any(condition in line for condition in conditions for line in printed):
        return False
    return run.error == manifest.error or (manifest.error, run.error) == _WILD_IN_ANOTHER_PROCESS


def _doubt(other: SavedLaunch, run: Run, culprit: SavedLaunch) -> str | None:
    """Why another candidate's clean replay doesn't clear it. One that had finished writes only what is there."""
    if run.error != 0:
        return None
    changed = other.pieces if run.changed is None else run.changed
    if _order(other.launch) < _order(culprit.launch) and set(changed) & set(culprit.pieces):
        return _UNFINISHED_INPUTS
    return _OTHERS_INCOMPLETE if other.left_out else None


def _order(launch: Launch) -> tuple[int, int]:
    return launch.number or 0, launch.node or 0


def _is_same(one: Launch, other: Launch) -> bool:
    return (one.number, one.kernel, one.grid, one.node) == (other.number, other.kernel, other.grid, other.node)


def _in_full(launch: Launch, original: Finding | None) -> Launch:
    """The run's report also has its source line, module and arguments."""
    return next((each for each in (original.launches if original else ()) if _is_same(each, launch)), launch)


def _new_finding(manifest: Manifest, run: Run, confidence: Confidence) -> Finding:
    error = driver_error(run.error or 0) if not run.access else None
    asserted = run.assertions[0].cause if run.assertions else None
    cause = catalogue.get(asserted or (error and error.cause) or "illegal-memory-access")
    where = manifest.rank, manifest.host, manifest.pid, manifest.gpu
    return Finding(cause.id, confidence, "", *where, action=cause.action, advice=cause.advice)


def _verdict(manifest: Manifest, first: Replayed, culprits: int, *, is_same: bool) -> str:
    if not is_same:
        return f"The job's fault ({manifest.error_name}) did not come back, but a saved launch failed in another way."
    candidates = sum(each.role == "candidate" for each in manifest.launches)
    if culprits > 1:
        return f"The same fault came back in {culprits} of {candidates} candidates, so which was first is not settled."
    among = f" Of {candidates} candidates, no other did." if candidates > 1 else ""
    return f"Run alone, {first.kernel} faults again in the same way.{among}"


def _evidence(kernel: str, run: Run) -> Iterator[Evidence]:
    if not (access := run.access):
        yield from (replace(each.evidence, source=_SOURCE, line=None) for each in run.assertions[:3])
        yield Evidence(_SOURCE, None, f"GPU {run.gpu} returned {run.name}")
        return
    site = access.site
    text = f"{kernel}: {access.what}" + (f" at {site.file}:{site.line}" if site and site.line else "")
    text += f", by thread {access.thread} of block {access.block}" if access.thread else ""
    text += f". Address {access.address} is {access.place}." if access.address else "."
    yield Evidence("compute-sanitizer", None, text, site=site)


def _on_cards(manifest: Manifest, replays: Sequence[Replayed], *, is_whole: bool) -> Iterator[str]:
    """The job's own fault counts for its card, which an exported folder doesn't name."""
    faulted = {each.uuid for each in replays if each.result == "same-fault"}
    cards = len((faulted | {manifest.gpu}) - {None})
    if faulted and (clean := [each.gpu for each in replays if each.result == "clean"]):
        yield f"It ran clean on GPU {listed(clean)}. That fits a race as well as a bad card: repeat it on each."
    elif faulted and cards > 1 and is_whole:
        yield f"It faulted on all {cards} cards, so the fault is in the kernel, or in the inputs that the job gave it."
    elif faulted == {manifest.gpu}:
        yield "This is the job's own card. To rule it out, replay on another with `--gpu N`."


def _limits(saved: SavedLaunch) -> Iterator[str]:
    yield from saved.left_out
    if saved.left_out:
        yield "What was not saved held zeros in the replay, which may have changed what the kernel did."
    if not saved.keeps_inputs:
        yield _CHANGED_INPUTS


def _on_no_fault(manifest: Manifest, replays: Sequence[Replayed]) -> Iterator[str]:
    if any(each.result == "timed-out" for each in replays):
        yield "A launch that never ended was stopped. It may wait for another kernel, or need a longer `--timeout`."
    if manifest.gpu and manifest.gpu not in {each.uuid for each in replays}:
        yield f"The job's own card ({manifest.gpu} on {manifest.host}) was not tried."
    if manifest.unsaved:
        yield f"{counted(manifest.unsaved, 'more candidate')} went unsaved. `run --marks all` leaves only one."
    yield from dict.fromkeys(note for each in manifest.launches if not each.obstacle for note in _limits(each))
    yield "A kernel's `__device__` and `__constant__` variables start afresh in a replay."
