"""Puts a finding's advice in order: the remedy for this very message, the message's own advice, then the cause's."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from firstfault.catalogue import Cause
from firstfault.catalogue.cause import RECORD
from firstfault.core.report import Finding
from firstfault.sources.logs.facts import LogEvent

_TO_RECORD = ("To see what led to this, which a log can't show, record the next run:", RECORD)

_COMPARED = 8
_LONGEST_QUOTE = 320
_SENTENCE_END = re.compile(r"(?<=[^\d\s][.!])(?<!e\.g\.)(?<!i\.e\.)\s+|(?<=\d\.)\s+(?=[A-Z])|\n")
_TELLS_WHAT_TO_DO = re.compile(
    r"(?:^\W*(?:\d\. )?|[,;:] )(?:please |either |try |consider |use |set |pass |install |reinstall |upgrade |update "
    r"|increase |decrease |reduce |lower |disable |enable |add |remove |make sure |ensure |run [`']"
    r"|you (?:can|may|might|should|must|need|have to) |to (?:fix|avoid|resolve|allow|use|enable|disable) )"
    r"|\bplease (?:set|use|install|upgrade|try|pass|specify)|\bpip3? install",
    re.IGNORECASE,
)
# What libraries add to every error of theirs.
_BOILERPLATE = (
    r"(?i)report|(?:open|file|submit)\w* (?:an? )?(?:\w+ )?(?:issue|bug)|CUDA_LAUNCH_BLOCKING|TORCH_USE_\w+_DSA"
    r"|suppress|AMD_SERIALIZE|TORCH_LOGS|TORCHDYNAMO_VERBOSE|HYDRA_FULL_ERROR|JAX_TRACEBACK|NCCL_DEBUG|enable traceback"
    r"|please (?:see|refer|visit|check the|note|contact)|destroy_process_group|warn"
)


def advice_for(cause: Cause, events: Sequence[LogEvent], *, settled: bool) -> tuple[str, ...]:
    """The most telling event comes first. Unless the cause is `settled`, it ends with the command that settles it."""
    events = events[:_COMPARED]
    own = next((event for event in events if event.remedy and cause.id == _first_cause(event)), None)
    lines = [own.remedy] if own else list(_by_context(cause, events))[:1]
    if quoted := next(filter(None, map(_quote, (event for event in events if event.cause == cause.id))), ""):
        lines.append(f'The message itself says: "{quoted}"')
    if own and own.is_enough:
        return tuple(lines)
    command = _TO_RECORD if cause.settle == RECORD else ("To confirm this cause:", cause.settle)
    return (*lines, *cause.advice, *(() if settled else command))


def once_recorded(finding: Finding) -> Finding:
    """Where there is a recording of the job, there is no use in advising one."""
    return replace(finding, advice=tuple(text for text in finding.advice if text not in _TO_RECORD))


def _first_cause(event: LogEvent) -> str | None:
    return event.cause or next(iter(event.suspects), None)


def _by_context(cause: Cause, events: Sequence[LogEvent]) -> Iterator[str]:
    for wording in cause.remedies:
        for event in events:
            if match := wording.match(event.message.replace("\n", " "), lambda event=event: event.context):  # type: ignore[misc]
                yield match.remedy


def _quote(event: LogEvent) -> str:
    sentences = (sentence.strip() for sentence in _SENTENCE_END.split(event.message))
    advice = [one for one in sentences if _TELLS_WHAT_TO_DO.search(one) and not re.search(_BOILERPLATE, one)]
    text = re.sub(r"^[\w.]+(?:Error|Exception): ", "", " ".join(advice[:3]))
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE].rpartition(' ')[0]} ..."
