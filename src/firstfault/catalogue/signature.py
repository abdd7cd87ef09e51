"""A message that some program prints, and what it means."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, NamedTuple, TypedDict

from firstfault.catalogue.expressions import search
from firstfault.core.report import Action

if TYPE_CHECKING:
    from typing_extensions import Unpack

Role = Literal[
    "proof",  # states a cause outright
    "sign",  # points to one cause
    "alarm",  # a warning that is the failure when the job gets no further
    "hint",  # harmless alone, but explains a later symptom
    "exception",  # a Python exception that matches nothing more specific
    "relay",  # a GPU library's status, which passes on an earlier fault
    "peer",  # one process noticing that another is late or gone
    "exit",  # a launcher or a wrapper reporting that something ended
    "complaint",  # an error that no signature knows, with which a log ends
    "harmless",
    "success",  # the job says that it finished
    "start",  # a launcher starts the job
    "restart",  # a launcher starts the job again
]

RAISED_IN_LIBRARY = (
    r"\A[^\n]*?(?:-packages|(?=.(?:vllm|sglang|megatron|deepspeed|verl|nemo)[/\\]))[/\\](?P<library>\w+)"
)
"""For `near`: the innermost frame is a library's."""

# A quoted path, or else a bare one that is no source file's.
_PATH = r"""(?x)["'<](?P<quoted>[^"'<>\s]{0,200}/[^"'<>\n]{0,200}|[\w.-]{1,100}\.[a-z]\w{0,10})["'>](?!,\ line)
    | (?<![\w:/.\[(])(?P<bare>/[\w.+@=-]+(?:/[\w.+@=-]+)+)(?<!\.py)(?<!\.cc)(?<!\.cpp)(?<!\.)(?![\w/]|[\w.]*:\d)"""


class Signature(NamedTuple):
    """A line matches when it holds `text` and meets the three expressions. Case never matters."""

    text: str
    source: str
    """The project, and the place in it, that prints the message."""
    role: Role
    says: str = ""
    """The finding's summary. `{name}` is a group of `pattern` or `near`, and `{name:words}` has a default.

    `{path}` is the path in the line, and `{runtime}` is CUDA or HIP.
    """
    pattern: str = ""
    """The line must match this too."""
    unless: str = ""
    """The line must not match this."""
    near: str = ""
    """The line, its traceback or the few lines before it must match this."""
    cause: str | None = None
    suspects: tuple[str, ...] = ()
    """What may lie behind the message, most often first."""
    sticky: bool = False
    vague: bool = False
    """Any other signature that matches the line says more."""
    refine: Callable[[str], Signature | None] | None = None
    """Looks the line's code or condition up in a table. None from it leaves the signature as it is."""
    remedy: str = ""
    """What to do about this very message. Filled in like `says`."""
    is_enough: bool = False
    """Its remedy is all there is to do: its cause's usual advice is for other errors."""
    action: Action | None = None
    """Where it is not the cause's usual one."""
    last: bool = False
    """It counts only as a log's last line, where the job was still waiting. A wording makes last lines a failure."""

    def match(self, text: str, surroundings: Callable[[], str], body: str | None = None) -> Match | None:
        """Tries the three expressions. `body` is the line without its logger's header."""
        found = (search(self.pattern, body) if body else None) or search(self.pattern, text)
        if found is None or (self.unless and search(self.unless, text)):
            return None
        near = search(self.near, text) or search(self.near, surroundings())
        if near is None:
            return None
        groups = {name: value for one in (near, found) for name, value in one.groupdict().items() if value is not None}
        refined = self.refine(body or text) if self.refine else None
        if self.role == "harmless" and self.vague and refined is None:  # It only hands the line to its table.
            return None
        return Match(refined or self, groups, body or text)


class Match(NamedTuple):
    """A signature with the groups of its expressions."""

    signature: Signature
    groups: dict[str, str]
    text: str = ""

    @property
    def summary(self) -> str:
        return self._filled(self.signature.says)

    @property
    def remedy(self) -> str:
        return self._filled(self.signature.remedy)

    def _filled(self, template: str) -> str:
        return re.sub(r"\{(\w+)(?::([^}]*))?\}", lambda field: self._value(field[1]) or field[2] or "", template)

    def _value(self, name: str) -> str | None:
        if name == "path" and name not in self.groups and (path := re.search(_PATH, self.text)):
            return path["quoted"] or path["bare"]
        if name == "runtime":
            return "HIP" if re.search(r"\bHIP\b|\bhip[A-Z]", self.text) else "CUDA"
        return self.groups.get(name)


class _Fields(TypedDict, total=False):
    """As in `Signature`."""

    says: str
    unless: str
    near: str
    sticky: bool
    vague: bool
    remedy: str
    is_enough: bool
    action: Action
    last: bool


def wording(cause: str | None, pattern: str, *, suspects: str = "", **fields: Unpack[_Fields]) -> Signature:
    """A way to read an error that is known to matter. It needs no text to be found by."""
    return Signature("", "", "exception", pattern=pattern, cause=cause, suspects=tuple(suspects.split()), **fields)


def guess(cause: str, pattern: str, *, suspects: str = "", **fields: Unpack[_Fields]) -> Signature:
    """A wording that fits other causes too, so that its own is only possible."""
    return wording(cause, pattern, suspects=suspects, **fields)._replace(role="hint", vague=True)


def remedy_if(pattern: str, remedy: str, *, near: str = "") -> Signature:
    """A cause's remedy for the messages that match `pattern`, or with `near` in their tracebacks."""
    return wording(None, pattern, near=near, remedy=remedy)


class Messages(tuple[Signature, ...]):
    """Signatures that mean the same."""

    def also(self, source: str, *texts: str, pattern: str = "", unless: str = "", near: str = "") -> Messages:
        """With another program's words for it, which have their own conditions."""
        other = self[0]._replace(source=source, pattern=pattern, unless=unless, near=near)
        return Messages((*self, *(other._replace(text=text) for text in texts)))


class _Maker(NamedTuple):
    role: Role

    def __call__(
        self, source: str, *texts: str, pattern: str = "", suspects: str = "", **fields: Unpack[_Fields]
    ) -> Messages:
        """One signature for each text. `suspects` holds cause ids, separated by spaces."""
        behind = tuple(suspects.split())
        return Messages(
            Signature(text, source, self.role, pattern=pattern, suspects=behind, **fields) for text in texts
        )


proof = _Maker("proof")
sign = _Maker("sign")
alarm = _Maker("alarm")
hint = _Maker("hint")
relay = _Maker("relay")
peer = _Maker("peer")
ending = _Maker("exit")
harmless = _Maker("harmless")
success = _Maker("success")
start = _Maker("start")
restart = _Maker("restart")
