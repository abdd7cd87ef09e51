"""The choices that `run`, `enable()`, the pytest plugin and Ray share."""

from firstfault.core.values import value_type

MARKS = ("auto", "all", "off")
HANG_AFTER = 300.0
ON_REPORT = "FIRSTFAULT_ON_REPORT"
SAVE, CHECK = "FIRSTFAULT_SAVE", "FIRSTFAULT_CHECK"
CHECKING = "FIRSTFAULT_CHECKING"
"""Tells the agent, once the names are known to be good."""
_NAMES = {"save": ("replay", "state"), "check": ("memory", "nan")}


def parse_names(option: str, text: str | None) -> tuple[str, ...]:
    """What a comma list for `save` or `check` names. The `ValueError` for another name starts with the option's."""
    names = tuple(dict.fromkeys((text or "").replace(",", " ").lower().split()))
    if unknown := [name for name in names if name not in _NAMES[option]]:
        raise ValueError(f"{option} takes {' and '.join(_NAMES[option])}, not {unknown[0]!r}")
    return names


@value_type
class Options:
    """`firstfault run --help` describes each."""

    marks: str = "auto"
    hang_after: float = HANG_AFTER
    """Seconds. 0 is for never."""
    kill_on_hang: bool = False
    core: bool = False
    save: tuple[str, ...] = ()
    group: str | None = None
    """Runs that share it are one attempt: the workers of a Ray job."""
    on_report: str | None = None
    """A shell command."""
    check: tuple[str, ...] = ()
