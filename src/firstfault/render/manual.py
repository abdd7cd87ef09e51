"""The catalogue's pages, as `firstfault causes` prints them and as docs/causes/ holds them."""

import re
import textwrap

from firstfault import catalogue
from firstfault.catalogue import Cause
from firstfault.core.grouping import grouped
from firstfault.render import words
from firstfault.render.screen import Screen

_COLUMNS = 120


def cause_page(cause: Cause) -> str:
    """One cause's page, in Markdown."""
    parts = [
        f"# {words.capital(cause.title)}",
        f"Id `{cause.id}`, family {cause.family}, usual action `{cause.action}`.",
        f"## What it means\n\n{cause.meaning}",
        f"## How to confirm\n\n{cause.confirm}",
        f"```\n{cause.settle}\n```",
        f"## How to fix\n\n{cause.fix}",
    ]
    if cause.signatures:
        parts += ["## Messages that point to it", _messages(cause)]
    return "\n\n".join(parts) + "\n"


def all_pages() -> dict[str, str]:
    """The files of docs/causes/, by name."""
    rows = [
        f"| {cause.family} | [`{cause.id}`]({cause.id}.md) | {cause.title} | `{cause.action}` |"
        for cause in catalogue.all_causes()
    ]
    index = [
        "# Causes\n",
        "`firstfault causes ID` prints the same pages. `make docs` writes them from `src/firstfault/catalogue/`.\n",
        "| family | id | cause | usual action |\n|---|---|---|---|",
        *rows,
    ]
    return {"README.md": "\n".join(index) + "\n"} | {f"{one.id}.md": cause_page(one) for one in catalogue.all_causes()}


def cause_list(*, color: bool, width: int) -> str:
    """Every cause's id and title, by family, for a terminal."""
    screen = Screen(color=color, width=width)
    family, longest = None, max(map(len, catalogue.IDS))
    for cause in catalogue.all_causes():
        if cause.family != family:
            screen.heading(family := cause.family)
        screen.line((cause.id.ljust(longest + 2), "place"), (cause.title, ""))
    screen.gap()
    screen.paragraph("`firstfault causes ID` says what a cause means, and how to confirm and fix it.", indent=0)
    return screen.text()


def typeset(page: str, *, width: int) -> str:
    """One of our own Markdown pages, in colour for a terminal."""
    from rich.console import Console
    from rich.markdown import Markdown
    from rich.theme import Theme

    theme = Theme({"markdown.code": "cyan", "markdown.h1": "bold", "markdown.h2": "bold"})
    console = Console(width=width, force_terminal=True, color_system="standard", theme=theme)
    with console.capture() as capture:
        console.print(Markdown(page, code_theme="ansi_dark"))
    return capture.get()


def _messages(cause: Cause) -> str:
    by_source = grouped(cause.signatures, lambda signature: signature.source)
    # NUL keeps each message on one line while its list is wrapped.
    items = (
        f"- {source}: " + ", ".join(dict.fromkeys(_code(one.text.strip()).replace(" ", "\0") for one in own))
        for source, own in by_source.items()
    )
    wrapper = textwrap.TextWrapper(_COLUMNS, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, items)).replace("\0", " ")


def _code(text: str) -> str:
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"`{text}`" if ticks == "`" else f"{ticks} {text} {ticks}"
