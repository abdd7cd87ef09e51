"""Reads what a job did after an error: did it say that it would go on, and did it?"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain, islice

from firstfault.catalogue import Trait, has
from firstfault.sources.logs.facts import LogEvent
from firstfault.sources.logs.reading.blocks import Window
from firstfault.sources.logs.reading.lines import Line, parse

_REACH = 300
_WIDTH = 2000
_RETRY_REACH = 5
_LONGEST_MESSAGE = 25
_MANY_LINES = 30
_ENDING = r"(?i)shut|destroy|exit|kill|terminat|abort|leaked"
_LINE = 2
"""The weight of one line of progress."""

_STEP = (
    r"\b(?:(?:global_)?steps?|it|iters?|iteration|epoch|batch|episode|update|pass|round|trial)\b['\"]?[\s:=#\[(]{0,4}\d"
    r"|(?:loss|acc|accuracy|ppl|reward|cost)\b['\"]?[\s:=]{1,4}-?\d|\d ?(?:tokens?|samples?|images?|img)/s"
    r"|tokens per second|\" 200\b|\b200 OK|startup complete|(?:running|listening) on (?:local URL: +)?http|model loaded"
    r"|GUI go to: http"
)
# A short report of finished work. Prose has such words too, and a dying job saves what it can.
_DONE = r"^(?!(?:\W*[a-z]+\b){9}).*\b(?:finished|completed|done|succeeded|passed)\b"
# A wrapper says these whatever became of the program.
_WRAPPED_UP = r"\b(?:job|script|process|task|not|cleanup|shutdown)\b|exit|\d\d:\d\d:\d\d.{0,9}$|^\W*done\W*$"
_COMMUNICATOR_WORKED = r"NCCL INFO .* - (?:Init|Destroy) COMPLETE"
_ANSWERED = r'"POST /\S* HTTP/[\d.]+" [24]\d\d\b|Application startup complete|fired up and ready|prompts: 100%'
_BAR = r"\d%\||\d ?(?:it/s|s/it)|\d/\d+ \[[=>.]+\]"
_NOT_PROGRESS = r"error|fail|exception|wandb:|slurmstepd|srun:|File \"|killed|abort|timeout|NCCL|warn|^\s+\S+ = |^frame"
_DEATH = r"Traceback \(most|exitcode|return code|Killed|Watchdog|srun: error|slurmstepd|terminate called|core dumped"
# What a dying process, or the program around it, prints.
_DEBRIS = _NOT_PROGRESS + r"|0x[0-9a-f]{4}|::|\.so\b|\bUCX\b|please|\byou|https?:|shut|exit|signal"
_DEBRIS += r"|\bjob|\bnodes?\b|walltime|efficiency|utilized|epilog"  # a scheduler's closing statistics
_RETRY = (
    r"\bretry(?:ing)?\b(?! (?:count|exceed|limit|fail))|trying again|try again (?:in|after) \d|ignoring this"
    r"|fall(?:ing|s)? ?back (?:to|on)|skip(?:ping|ped)? "
    r"(?:this |the |current |bad )?(?:batch|step|sample|iter|config|trial|tactic)|(?:reducing|halving|decreasing"
    r"|lowering|trying) "
    r"(?:the |a smaller )?(?:micro.?)?batch.?size|attempting to recover|\brecovered\b|, continuing"
    r"|continuing (?:with|anyway)|using batch.size \d|relying on driver|will be retried"
)
_NO_RETRY = (
    r"not retry|no retry|giving up|no more|(?:try|consider|please|or|by|to) (?:reducing|decreasing|lowering|retry)"
    r"|File \"|can (?:suppress|fall)|retry[_.(=]|max.retr|raise |allow|^[\w.]*(?:\wError|Exception): (?!.*retrying)"
)


class Sequel:
    """The lines that follow the errors of one block. Each is judged once, however many errors come before it."""

    def __init__(self, window: Window) -> None:
        self._window = window
        self._parse = lines = cache(lambda raw: parse(raw[:_WIDTH]))
        self._steps = cache(lambda raw: list(_progress_in(lines(raw))))
        self._kinds = cache(lambda raw: [(line, _kind(line)) for line in lines(raw)])

    def says_retry(self, line: Line, index: int, rest: Sequence[Line]) -> bool:
        """Whether this line, or one right after it, says that the job retries, skips or falls back.

        `rest` is what follows it within the same line of the file.
        """
        below = (other for raw in self._window.after(index, 2 * _RETRY_REACH) for other in self._parse(raw))
        later = islice((other for other in chain(rest, below) if other.text), _RETRY_REACH)
        texts = (other.text for other in (line, *later) if _same_process(line, other))
        return any(re.search(_RETRY, text, re.I) and not re.search(_NO_RETRY, text, re.I) for text in texts)

    def went_on(self, line: Line, index: int, rest: Sequence[Line], enough: int) -> bool:
        """Whether the process printed `enough` progress afterwards."""
        seen: dict[str, int] = {}
        for steps in chain([list(_progress_in(rest))], map(self._steps, self._window.after(index, _REACH))):
            if steps:
                seen.update((key, weight) for later, key, weight in steps if _same_process(line, later))
                if "NCCL WARN" not in line.text:  # NCCL's success answers only for its own warnings.
                    seen.pop(_COMMUNICATOR_WORKED, None)
                if sum(seen.values()) >= enough:
                    return True
        return False

    def outlived(self, line: Line, index: int) -> bool:
        """Whether a worker that its launcher labels by pid logged something ordinary later on."""
        if not (line.origin and line.pid):
            return False
        below = (other for raw in self._window.after(index, _REACH) for other in self._parse(raw))
        own = (other for other in below if other.origin == line.origin and other.body[:1].strip())
        for count, other in enumerate(own):
            record = other.is_new_record_after(line) or other.mild
            if count >= _LONGEST_MESSAGE or (record and not re.search(_ENDING, other.text)):
                return True
        return False

    def ordinary_lines(self, line: Line, index: int) -> int:
        """How many different ordinary lines the process printed afterwards, before anything died."""
        seen: set[str] = set()
        for other, kind in chain.from_iterable(map(self._kinds, self._window.after(index, _REACH))):
            if kind == "death" or len(seen) >= _MANY_LINES:
                break
            if kind == "ordinary" and _same_process(line, other):
                seen.add(other.body)
        return len(seen)


def needed_after(event: LogEvent) -> int:
    """How much progress shows that a job survived. One line may only be late output from before the error."""
    logged = has(event.cause, Trait.WORKED_AROUND) or (event.role == "relay" and event.pid is None)
    return _LINE if may_be_caught(event) or (logged and not event.trace) else 2 * _LINE


def may_be_caught(event: LogEvent) -> bool:
    """Whether it is an ordinary exception whose traceback does not reach the program's top level."""
    return event.role == "exception" and bool(event.trace) and not event.trace.uncaught


def is_progress(line: Line) -> bool:
    """Whether the line shows the job at work."""
    return any(_progress_in([line]))


def _progress_in(lines: Sequence[Line]) -> Iterator[tuple[Line, str, int]]:
    for line in lines:
        weight = _weight(line.text)
        if line.pid and re.search(_COMMUNICATOR_WORKED, line.text):
            yield line, _COMMUNICATOR_WORKED, 2 * _LINE
        elif weight and not re.search(_NOT_PROGRESS, line.text, re.I):
            counter = re.search(r"\d+/\d+", line.text) if weight < _LINE else None
            yield line, counter[0] if counter else line.text, weight


def _kind(line: Line) -> str:
    if re.search(_DEATH, line.text):
        return "death"
    words = re.match(r"(?: {0,2}| +\d)[\w\[(].*[^\W\d]{3}", line.body)
    return "ordinary" if words and not re.search(_DEBRIS, line.text, re.I) else "other"


def _weight(text: str) -> int:
    """A dying job redraws its bar, so bars count half. A server that answers is alive."""
    if re.search(_ANSWERED, text):
        return 2 * _LINE
    if re.search(_BAR, text):
        return _LINE if re.search(r"100%\||\b(\d+)/\1 ", text) else _LINE // 2
    if "Prompt executed in" in text:  # ComfyUI says this after a prompt that failed, too.
        return _LINE // 2
    done = bool(re.search(_DONE, text, re.I)) and not re.search(_WRAPPED_UP, text, re.I)
    return _LINE * (done + bool(re.search(_STEP, text, re.I)))


def _same_process(line: Line, other: Line) -> bool:
    is_unranked = line.rank is not None and other.rank is None
    if is_unranked and (named := re.search(r"(?i)\brank[ :=]{0,2}(\d{1,7})", other.text)):
        return line.rank == int(named[1])
    if line.origin and line.origin == other.origin:
        return True
    pairs = ((line.rank, other.rank), (line.label, other.label), (line.pid, other.pid))
    return all(mine is None or theirs is None or mine == theirs for mine, theirs in pairs)
