"""What a message tells besides its meaning: ranks, GPUs, values, collectives and native stacks."""

import re
from collections.abc import Sequence
from itertools import dropwhile, takewhile

from firstfault import catalogue
from firstfault.core.report import Frame, Launch, Value
from firstfault.core.sites import user_frame
from firstfault.sources.logs.facts import Collective
from firstfault.sources.logs.reading.lines import Line

# Where a message itself names its rank, process, node or GPU. The group that matches holds the name.
RANK = (
    r"\bRank (\d{1,7})\]|^\[[\d :.,-]+(?: [A-Z]P\d+)*? TP(\d{1,4})\b|\[(?i:rank)[ :=]{0,2}(\d{1,7})\]"
    r"|^(?:\w+Error: )?(?i:rank)[ :=]{0,2}(\d{1,7})\b|\[RK(\d{1,7})\]"
    r"|process rank (\d{1,7}) with|\b[Pp]rocess (\d{1,3}) terminated with"
    r"|: task (\d{1,7}): |\bon rank:? (\d{1,7})\b|\[(\d{1,7})\] is setting up NCCL|invoked on rank (\d{1,7})"
    r"|Process name: \[\[\d+,\d+\],(\d{1,7})\]|^.{0,50}[\]|] rank=(\d{1,7})\b"
)
PID = r"\(pid: (\d{1,8})\)|\bpid=(\d{1,8}),|by PID (\d{1,8})|Killed process (\d{1,8})"
HOST = r"srun: error: ([\w.-]+): task|\bon node ([\w.-]+) exited|Node failure on ([\w.-]+)"
GPU = r"\b(GPU-[0-9a-f-]{36})|Xid \(PCI:([\w:.]+)\)|\bGPU (\d{1,2})(?: has a total|; )"
ATTEMPT = r"attempt[-_]?(\d{1,6})\b"
"""In the name of one of torchrun's log folders."""

_AFTER_A_MESSAGE = (
    r"Traceback \(most|^During handling|^The above exception|^Exception raised from|^frame #|Warning: |^\S*[$#] "
    r"|^\s*File \"|^(?:srun|slurmstepd|wandb):"
)
_LONGEST_MESSAGE = 3000


def named(forms: str, text: str) -> str | None:
    found = re.search(forms, text)
    return found[found.lastindex or 0] if found else None


def numbered(forms: str, text: str) -> int | None:
    return int(digits) if (digits := named(forms, text)) else None


def rank_of_path(path: str) -> int | None:
    """The rank in a log's name, as in `rank_3.log`, `workerlog.3` or torchrun's `attempt_0/3/stderr.log`."""
    forms = r"(?i)(?<![a-z])(?:rank|workerlog)[-_.]?(\d{1,7})(?!\d)|attempt_\d+[/\\](\d{1,7})[/\\]"
    found = list(re.finditer(forms, "/".join(path.replace("\\", "/").split("/")[-3:])))
    return int(found[-1][1] or found[-1][2]) if found else None


def values_in(cause: str | None, groups: dict[str, str], text: str) -> tuple[Value, ...]:
    """The bad index or label, where the message gives it."""
    if not (name := cause and catalogue.get(cause).element):
        return ()
    paddle = re.search(r"expected >= 0 and < (?P<high>\d+),.*? but got (?P<value>-?\d+)", text)
    given = paddle.groupdict() if paddle else groups
    value, high = (int(given[key][:20]) if key in given else None for key in ("value", "high"))
    return () if value is None else (Value(name, value, low=None if high is None else 0, high=high),)


def collective_in(text: str) -> Collective | None:
    """The numbers in a message of PyTorch's NCCL watchdog."""
    work = re.search(r"SeqNum=(\d{1,18}), OpType=(\w+)(?:, NumelIn=(\d{1,18}))?", text)
    if work and ("timeout:" in text or "timed out in" in text):
        return Collective(number=int(work[1]), operation=work[2], size=int(work[3]) if work[3] else None)
    counts = re.search(
        r"(?i)last enqueued (?:NCCL )?work: (-?\d{1,18}), last completed (?:NCCL )?work: (-?\d{1,18})", text
    )
    if counts is None:
        return None
    group = named(r"PG GUID (\w+)|\[PG (?:ID )?(\d+)", text)
    return Collective(group or "", enqueued=int(counts[1]), completed=int(counts[2]))


def message_of(line: Line, following: Sequence[Line]) -> str:
    """An error's line, and those after it that go on with its message."""
    texts = [line.body.strip()]
    for other in following:
        if other.is_new_record_after(line) or re.search(_AFTER_A_MESSAGE, other.body):
            break
        if other.origin == line.origin and other.body:
            texts.append(other.body.strip())
    return "\n".join(texts)[:_LONGEST_MESSAGE]


def sanitizer_launch(following: Sequence[Line]) -> tuple[Launch, ...]:
    """The kernel and the launching stack that Compute Sanitizer prints under an error."""
    kernel, frames = None, []
    for line in following:
        text = line.text.lstrip("= ")
        if not text:
            break
        if at := re.match(r"at (?:0x\w+ in (?:\S+:\d+:)?(.+)|(.+?)\+0x\w+)", text):
            kernel = kernel or at[1] or at[2]
        elif host := re.match(r"Host Frame: ?(.+?) in (\S+):(\d{1,9})\b", text):
            frames.append(Frame(host[2], int(host[3]), host[1]))
    # It prints Python files without their folders, so Triton's own are known by name only.
    own = [frame for frame in frames if frame.file not in ("driver.py", "jit.py", "autotuner.py", "_ops.py")]
    return (Launch(kernel, user_frame(own), tuple(frames)),) if kernel else ()


def faulthandler_stack(following: Sequence[Line]) -> tuple[Frame, ...]:
    """The crashed thread's stack under "Fatal Python error", innermost first."""
    openings = ("Current thread", "Stack (most recent call first)")
    lines = list(dropwhile(lambda line: not line.body.startswith(openings), following))[1:]
    frames = (re.match(r'\s*File "(.+)", line (\d{1,9}) in (.+)', line.body) for line in lines)
    return tuple(Frame(found[1], int(found[2]), found[3]) for found in takewhile(bool, frames) if found)
