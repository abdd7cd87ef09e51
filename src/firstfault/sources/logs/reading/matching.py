"""Picks the signature that says the most about a line."""

import re
from collections.abc import Callable, Iterable
from functools import cache

from firstfault.catalogue import Signature, all_signatures
from firstfault.catalogue.signature import Match
from firstfault.core.grouping import grouped

_STRENGTH = ("proof", "sign", "alarm", "hint", "relay", "peer", "exit", "restart", "start", "success", "harmless")

# Source code, shell commands and settings that merely mention an error.
_QUOTING = re.compile(
    r"""\s*(?:
        (?:raise|except|elif|assert|def|class|import|return|export|echo|grep)\ (?![a-z]+\ [a-z]+\ [a-z]+\ )
      | if\ .*:$ | from\ [\w.]+\ import\ | (?:print|warnings\.warn|logg(?:er|ing)\.\w+)\( | >>>\ | \$\ | \++\ \w
      | \#\ ?(?:SBATCH|define|include) | -*>\ *\d+\ | [\w.]+\ =\ f?["']
      | [A-Z][A-Z\d_]+=\S*$ | Namespace\( | .*::\S+\ (?:PASSED|SKIPPED|XFAIL) | (?:PASSED|SKIPPED|XFAIL)\ .*::
    )""",
    re.VERBOSE,
)
# A model's prompt or answer, which may be about errors.
_SPOKEN = re.compile(
    r"""\b(?:prompts?|completion|question|answer|explanation|instruction|content"""
    r"""|(?:sample|model|generated|decoded)[ _]\w+)"""
    r"""["']?\s?[:=]\s?\[?["']""",
    re.IGNORECASE,
)
_REST_OF_STRING = re.compile(r"""^(["'])(?:\\.|(?!\1).)*\1?""")
# At this level libraries log the calls that they try and expect to fail.
_DEBUGGING = re.compile(r"^(?:[\d\s:.,/T-]|\[[\d\s:.,/T-]+\])*\[?(?:DEBUG|TRACE)\b|\bUCX +(?:DEBUG|TRACE)\b")
_COMPLAINTS = ("alarm", "relay", "peer")


@cache
def signatures_by_text() -> dict[str, list[Signature]]:
    """The catalogue's signatures by their lower-case text."""
    return grouped((each for each in all_signatures() if not each.last), lambda each: each.text.lower())


def best_match(text: str, body: str, candidates: Iterable[str], surroundings: Callable[[], str]) -> Match | None:
    """The best of the signatures with these texts. `body` is the line without its logger's header."""
    lowered, table = text.lower(), signatures_by_text()
    present = [signature for key in candidates if key in lowered for signature in table.get(key, ())]
    if present and _QUOTING.match(body):
        present = [signature for signature in present if signature.text == "$ python"]
    if not present:
        return None
    if spoken := _SPOKEN.search(text):
        said = text[: spoken.start()].lower() + _REST_OF_STRING.sub("", text[spoken.end() - 1 :], 1).lower()
        present = [signature for signature in present if signature.text.lower() in said]
    if _DEBUGGING.search(text):
        present = [signature for signature in present if signature.sticky or signature.role not in _COMPLAINTS]
    matches = [match for signature in present if (match := signature.match(text, surroundings, body.strip()))]
    return min(matches, key=_precedence, default=None)


def last_line_match(text: str, surroundings: Callable[[], str]) -> Match | None:
    """The signature that counts because a log ends with this line."""
    waits = (signature for signature in all_signatures() if signature.last and signature.text.lower() in text.lower())
    return next(filter(None, (signature.match(text, surroundings) for signature in waits)), None)


def _precedence(match: Match) -> tuple[object, ...]:
    signature = match.signature
    names_cause = signature.role in ("proof", "sign", "alarm", "hint")
    return (
        signature.role != "harmless",
        signature.role == "hint" and signature.vague,
        not names_cause,
        signature.vague,
        _STRENGTH.index(signature.role),
        signature.text != "Assertion",
        not signature.near,
        -len(match.groups),
        -len(signature.text),
        not signature.pattern,
    )
