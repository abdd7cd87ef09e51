"""What CUDA core dumps show, with the recorded launches that fit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from firstfault import catalogue
from firstfault.catalogue import Trait, has
from firstfault.catalogue.gpu_exceptions import Meaning, meaning_of
from firstfault.core.claim import Basis, Claim, Context, Failure, gap
from firstfault.core.report import Evidence, Finding, Frame, Launch, ThreadStack, Version
from firstfault.core.sites import user_frame
from firstfault.core.times import timestamp
from firstfault.core.wording import counted
from firstfault.recording.facts import Kind, Recording, Work
from firstfault.sources.cores.facts import CoreDump, GpuException
from firstfault.sources.cores.tables import ASSERTION
from firstfault.sources.launches import advice
from firstfault.sources.launches.kernel_names import short_name
from firstfault.sources.launches.launches import make_launch
from firstfault.sources.launches.narrowing import Narrower

_MOST_DUMPS = 8
_MOST_LAUNCHES = 50
_UNKNOWN = Meaning("", "illegal-memory-access", False, 719)


def claims_of(dumps: Sequence[CoreDump], recordings: Sequence[Recording]) -> Iterator[Claim]:
    """The earliest exception comes first, but for one in a collective."""
    faulted = sorted((each for each in dumps if each.exceptions), key=lambda d: (_is_collective(d), d.time or 0))
    for order, dump in enumerate(faulted[:_MOST_DUMPS]):
        yield Failure(Basis.CORE_DUMP, _finding(dump, _recording_of(dump, recordings)), fatal=True, order=order)
    for order, (text, source) in enumerate(_gaps(dumps)):
        yield gap(Basis.CORE_DUMP, text, source, order=order)
    named = {"GPU": dumps[0].gpu_name, "driver": dumps[0].driver}
    yield Context(Basis.CORE_DUMP, versions=tuple(Version(name, value) for name, value in named.items() if value))


def _is_collective(dump: CoreDump) -> bool:
    """A collective's kernel also fails when a peer dies."""
    return (dump.exceptions[0].kernel or "").removeprefix("void ").startswith("nccl")


def _gaps(dumps: Sequence[CoreDump]) -> Iterator[tuple[str, str]]:
    for dump in dumps[:_MOST_DUMPS]:
        if dump.damage:
            read = "was read only in part" if dump.exceptions else "gave no exception"
            yield f"A CUDA core dump {read}: {dump.damage}.", dump.source
        elif not dump.exceptions:
            running = ", ".join(_short(name) for name in dump.running[:5]) or "no kernel"
            text = f"A CUDA core dump holds no exception, as when one is asked for. It shows {running} running."
            yield text, dump.source


def _short(kernel: str | None) -> str:
    return short_name(Work(Kind.KERNEL, kernel or ""))


def _recording_of(dump: CoreDump, recordings: Sequence[Recording]) -> Recording | None:
    """By the ids in the file's name or, if it was renamed, by its host threads and its time."""
    if dump.pid is not None:
        here = [each for each in recordings if each.pid == dump.pid]
        found = [each for each in here if (each.host or "").split(".")[0] == (dump.host or "").split(".")[0]]
    else:
        found = [
            each
            for each in recordings
            if any(record.thread in dump.host_threads for record in each.records[-1000:])
            and abs(each.records[-1].time / 1e9 - (dump.time or 0)) < 3600
        ]
    return found[-1] if found else None


def _site(exception: GpuException) -> Frame | None:
    lined = [frame for frame in exception.stack if frame.line]
    return user_frame(lined) or next(reversed(lined), None)


def _finding(dump: CoreDump, recording: Recording | None) -> Finding:
    exception = dump.exceptions[0]
    known = meaning_of(exception.number)
    meaning, site, time = known or _UNKNOWN, _site(exception), timestamp(dump.time or 0)
    cause = catalogue.get(meaning.cause)
    kernel = f"Kernel {_short(exception.kernel)}" if exception.kernel else "A kernel"
    recorded = _recorded_launches(exception, meaning, recording) if recording else ()
    alone = Launch(_short(exception.kernel), site, exception.stack, grid=exception.grid, block=exception.block)
    rank, host = (recording.rank, recording.host) if recording else (None, dump.host)
    is_proven = meaning.proves and not dump.damage and not _is_collective(dump)
    adds_frames = len(exception.stack) > (1 if site and not recorded else 0)
    at = f" {'at' if exception.is_exact else 'at or before'} {site.file.rpartition('/')[2]}:{site.line}" if site else ""
    return Finding(
        cause.id,
        "confirmed" if is_proven and len(recorded) <= 1 else "likely" if known else "possible",
        f"{kernel} {meaning.did or f'raised GPU exception {exception.number}'}{at}{_thread(exception)}.",
        rank=rank,
        host=host,
        pid=recording.pid if recording else dump.pid,
        gpu=next(iter(recording.gpus.values())) if recording and len(recording.gpus) == 1 else None,
        time=time,
        action=cause.action,
        evidence=tuple(
            Evidence(dump.source, None, _fact(each), rank, host, time, site=_site(each)) for each in dump.exceptions
        ),
        launches=recorded or ((alone,) if exception.kernel else ()),
        advice=advice.ACCESS_ADVICE[: 1 if exception.thread_index else None]
        if has(cause.id, Trait.BAD_ACCESS)
        else cause.advice,
        site=None if recorded else site,
        notes=tuple(_notes(exception, site, len(recorded))),
        stacks=(ThreadStack("on the GPU", tuple(map(_brief, exception.stack)), "native"),) if adds_frames else (),
    )


def _brief(frame: Frame) -> Frame:
    function, plus, offset = frame.function.partition(" + 0x")
    return replace(frame, function=_short(function) + plus + offset)


def _thread(exception: GpuException) -> str:
    """An assertion is one thread's. Any other exception is raised for a whole warp."""
    if not exception.thread_index:
        return ""
    block = f" of block {exception.block_index}" if exception.block_index else ""
    warp = "" if exception.number == ASSERTION else "the warp of "
    return f", in {warp}thread {exception.thread_index}{block}"


def _fact(exception: GpuException) -> str:
    threads = f" on {counted(exception.threads, 'thread')}" if exception.threads else ""
    return f"GPU exception {exception.number}{threads} in {_short(exception.kernel)}{_thread(exception)}"


def _notes(exception: GpuException, site: Frame | None, launches: int) -> Iterator[str]:
    if not exception.thread_index:
        yield "The dump names no block or thread: the faulting threads had already exited, or their part is missing."
    if exception.kernel and not site:
        yield "The kernel has no line information. Compile it with -lineinfo to get the line."
    if launches > 1:
        yield "Several launches of that kernel were unfinished. `--marks all` narrows that to one on each stream."


def _recorded_launches(exception: GpuException, meaning: Meaning, recording: Recording) -> tuple[Launch, ...]:
    narrower = Narrower(recording, meaning.error)
    fitting = [
        suspect
        for suspect in narrower.running()
        if suspect.work.name == exception.kernel and (not exception.grid or suspect.work.grid in ((), exception.grid))
    ]
    return tuple(
        make_launch(recording, suspect, narrower.memory.arguments(suspect, meaning.error), None)
        for suspect in fitting[:_MOST_LAUNCHES]
    )
