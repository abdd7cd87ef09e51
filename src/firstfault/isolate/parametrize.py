"""Writes combinations as a pytest decorator."""

import keyword
import math
import re
from collections.abc import Mapping, Sequence

from firstfault.isolate.settings import UNSET, Plan, Point, Setting

_NUMBER = re.compile(r"0|-?[1-9][0-9]*|-?[0-9]+(\.[0-9]+)?e-?[0-9]+|-?[0-9]+\.[0-9]+")


def parametrize_block(plan: Plan, rows: Mapping[Point, str]) -> str:
    """`rows` has a comment for each combination, which may be empty."""
    lines = ["@pytest.mark.parametrize(", f'    "{", ".join(_identifiers(plan.settings))}",', "    ["]
    for point, comment in rows.items():
        values = ", ".join(map(_literal, plan.settings, point))
        row = values if len(point) == 1 else f"({values})"
        lines.append(f"        {row},  # {comment}" if comment else f"        {row},")
    return "\n".join([*lines, "    ],", ")"])


def _identifiers(settings: Sequence[Setting]) -> list[str]:
    names: list[str] = []
    for setting in settings:
        name = re.sub(r"\W", "_", setting.name)
        while keyword.iskeyword(name) or name == "request" or name in names:
            name += "_"
        names.append(name)
    return names


def _literal(setting: Setting, position: int) -> str:
    """Numbers and booleans stand bare where Python would spell them the same. The environment holds only strings."""
    value = setting.value(position)
    if setting.variable:
        return "None" if value == UNSET else repr(value)
    return (
        value
        if value in ("True", "False", "None") or (_NUMBER.fullmatch(value) and math.isfinite(float(value)))
        else repr(value)
    )
