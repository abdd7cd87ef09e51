"""Finds the errors that have nothing to do with how the job ended."""

import re
from collections.abc import Sequence

from firstfault import catalogue
from firstfault.catalogue import Trait, has, has_any
from firstfault.sources.logs.facts import LogEvent

_FEW_LINES = 8
_MANY_LINES = 20
_COMPARED = 50
_KERNEL = r"NVRM: |Out of memory: Kill|oom-kill(?:er|:)|oom_reaper|segfault at|AER: |PCIe Bus Error"
_SACCT_ROW = r"(\d{1,12})[\d_.a-z+]*[\s|].*\b(?:FAILED|OUT_OF_ME|TIMEOUT|CANCELLED|PREEMPTED|NODE_FAIL|DEADLINE)"


def outlived(failures: Sequence[LogEvent], symptoms: Sequence[LogEvent], alarms: Sequence[LogEvent]) -> list[LogEvent]:
    """Errors that were only logged, after which the process printed ordinary lines and then died of something else.

    Start-up prints no progress, so this is the only sign that a job got past an error there.
    """
    if not failures and all(event.handled for event in symptoms):
        return [event for event in (*alarms, *symptoms) if event.lines_after >= _MANY_LINES and not event.sticky]
    if not symptoms and all(map(_was_caught, failures)) and failures[-1].lines_after >= _MANY_LINES:
        return [event for event in failures if event.file == failures[-1].file]
    ends = [*failures[-_COMPARED:], *symptoms[-_COMPARED:]]
    logged = (event for event in failures if event.lines_after >= _FEW_LINES and _was_only_logged(event))
    return [event for event in logged if any(_is_another_end(event, end) for end in ends)]


def _was_caught(event: LogEvent) -> bool:
    """Whether it is an ordinary exception whose traceback starts well below the top level."""
    if event.role != "exception" or not event.trace.stack or event.trace.uncaught:
        return False
    return not re.search(r"main|run$|train", event.trace.stack[-1].function or "")


def _was_only_logged(event: LogEvent) -> bool:
    final = event.sticky or event.role == "proof" or event.family == "processes" or has(event.cause, Trait.HARDWARE)
    return not final and not event.trace.uncaught


def _is_another_end(event: LogEvent, end: LogEvent) -> bool:
    """Whether `end` comes later, and is nothing that the logged error would bring about."""
    if end.file != event.file or end.last_line <= event.last_line or end.vague or end.handled:
        return False
    if end.cause == event.cause or end.cause in catalogue.get(event.cause or "").leads_to:
        return False
    optional = has(event.cause, Trait.OPTIONAL_LIBRARY)
    if end.role in ("exit", "peer", "relay"):
        killed_or_late = has(end.suspects[0], Trait.OOM_KILL | Trait.LATE_RANK)
        return optional and killed_or_late and not event.trace and event.lines_after >= _MANY_LINES
    if end.role == "exception":
        return optional and end.trace.uncaught and not names_the_gpu(end)
    own = end.family in ("data", "memory") or (end.sticky and event.family != "installation" and not event.trace)
    return own and event.family in ("installation", "cluster") and (optional or event.lines_after >= _MANY_LINES)


def names_the_gpu(event: LogEvent) -> bool:
    """Whether a message complains of the GPU, or of the software for it."""
    text = " ".join((event.evidence.text, *(frame.source or "" for frame in event.trace.stack[:2])))
    return bool(re.search(r"(?i)(?<![a-z])(?:gpu|cuda|cudnn|nccl|bf16|fp16|half\b|accelerator)", text))


def bystanders(failures: Sequence[LogEvent], symptoms: Sequence[LogEvent], finished: set[int]) -> list[LogEvent]:
    """What the kernel's log and Slurm's accounts tell of other jobs. `finished` logs say that all went well."""
    events = [*failures, *symptoms]
    return [*_other_rows(events), *_other_processes(events, finished)]


def _other_rows(events: Sequence[LogEvent]) -> list[LogEvent]:
    """`sacct` lists many jobs. Ours is the one that another log names, or else the newest."""
    matches = ((re.match(_SACCT_ROW, event.evidence.text), event) for event in events if not event.trace)
    rows = [(int(found[1]), event) for found, event in matches if found]
    jobs, tables = {job for job, _ in rows}, {event.file for _, event in rows}
    if len(jobs) < 2:
        return []
    others = " ".join(f"{event.evidence.source} {event.evidence.text}" for event in events if event.file not in tables)
    named = {int(job) for job in re.findall(r"(?:JOB |STEP |StepId=|[-_])(\d{1,12})(?: ON|\.\w|_)", others)}
    ours = max(jobs & named or jobs)
    return [event for job, event in rows if job != ours]


def _other_processes(events: Sequence[LogEvent], finished: set[int]) -> list[LogEvent]:
    kernel_logs = {event.file for event in events if re.search(_KERNEL, event.evidence.text)}
    kernel = [event for event in events if event.file in kernel_logs]
    own = [event for event in events if event.file not in kernel_logs]
    if not own:
        return kernel if finished - kernel_logs else []
    pids = {event.pid for event in kernel if event.pid}
    raised = [event for event in own if event.trace.uncaught and event.cause]
    if not raised or any(event.role == "peer" or event.pid in pids for event in own):
        return []
    # A process that the kernel kills prints nothing, and its launcher reports the loss. A broken GPU fails a call.
    killed = any(has_any((event.cause, *event.suspects[:1]), Trait.OOM_KILL) for event in own)
    on_gpu = any(event.sticky or event.role == "relay" for event in own) or any(map(_may_be_the_gpus, raised))
    return [event for event in kernel if not (killed if has(event.cause, Trait.OOM_KILL) else on_gpu)]


def _may_be_the_gpus(raised: LogEvent) -> bool:
    return names_the_gpu(raised) if raised.role == "exception" else raised.family != "memory"
