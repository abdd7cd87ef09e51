"""From paths and options to a report."""

import os
from collections.abc import Iterable

from firstfault.core.errors import FirstfaultError
from firstfault.core.report import Report
from firstfault.preflight.datasets.claims import claims_of
from firstfault.preflight.datasets.huggingface import config_rules
from firstfault.preflight.datasets.layout import PRESET, PRESET_LAYOUT, parse_layout, preset_rules
from firstfault.preflight.datasets.plan import Plan
from firstfault.preflight.datasets.readers.cells import STYLES
from firstfault.preflight.datasets.readers.formats import Hints, open_sources
from firstfault.preflight.datasets.rules import parse_rules
from firstfault.preflight.datasets.scan import Progress, scan
from firstfault.verdict.resolver import resolve

PathLike = str | os.PathLike[str]

_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}


def check_data(
    paths: PathLike | Iterable[PathLike],
    *,
    limits: Iterable[str] = (),
    ignore: Iterable[str] = (),
    max_lengths: Iterable[str] = (),
    skip: Iterable[str] = (),
    config: PathLike | None = None,
    layout: str | None = None,
    preset: str | None = None,
    skip_bytes: int = 0,
    delimiter: str | None = None,
    cells: str | None = None,
    progress: Progress = lambda *_: None,
) -> Report:
    """Check files, or folders of them. Each option takes what the `check-data` flag of its name takes.

    Raises `FirstfaultError` when the call or a file is unusable.
    """
    rules = [
        *parse_rules("limit", limits),
        *parse_rules("ignore", ignore),
        *parse_rules("max-length", max_lengths),
        *parse_rules("skip", skip),
    ]
    names = [rule.pattern for rule in rules if rule.pattern and not rule.is_glob]
    if preset is not None and layout is not None:
        raise FirstfaultError("give --layout or --preset, not both; --limit changes a preset's table sizes")
    if preset is not None and preset.lower() != PRESET:
        raise FirstfaultError(f"--preset {preset}: no such preset; the presets are: {PRESET}")
    if is_preset := (preset or layout or "").lower() == PRESET:
        layout = PRESET_LAYOUT
    if skip_bytes < 0 or (skip_bytes and layout is None):
        raise FirstfaultError("--skip-bytes takes 0 or more, and goes with --layout or --preset")
    if cells not in (None, *STYLES):
        raise FirstfaultError(f"--cells {cells}: give one of {', '.join(STYLES)}")
    record = None if layout is None else parse_layout(layout)
    hints = Hints(record, skip_bytes, _delimiter(delimiter), cells, names, raw_only=not is_preset)
    files = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    sources = open_sources(files, hints)
    if is_preset:
        rules += preset_rules(raw=all(source.raw for source in sources))
    if config is not None:
        rules += config_rules(os.fspath(config), sources)
    plan = Plan(rules, sources)
    totals = scan(sources, plan, progress)
    plan.verify((tally.column for tally in totals.tallies.values()), final=True)
    return resolve(claims_of(sources, plan, totals))


def _delimiter(text: str | None) -> str | None:
    mark = _DELIMITERS.get(text or "", text)
    if mark is not None and (len(mark) != 1 or mark in '"\r\n\0'):
        raise FirstfaultError(f"--delimiter {text}: give one character, or `tab` or `space`")
    return mark
