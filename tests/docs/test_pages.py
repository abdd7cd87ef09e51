"""The manual is short, current and whole."""

import functools
import re
import runpy
import shlex
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from firstfault.cli import commands
from firstfault.cli.app import build_app, dispatch
from firstfault.cli.help import EXAMPLES

ROOT = Path(__file__).parents[2]
WRITTEN = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [*WRITTEN, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*/*.md"))]
# How firstfault's own processes and its build speak to each other.
INTERNAL = "CHECKING DRIVER_LOGS JOB_ KEEP_IMAGES PROXY SANITIZE SAVE_STATE SWITCH SWITCH_MARK TOLD_ WATCHER WERROR"


@functools.cache
def parsed(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def links(page):
    children = (child for token in parsed(page) for child in token.children or ())
    return [target for child in children if (target := child.attrGet("href") or child.attrGet("src"))]


def anchors(page):
    tokens = parsed(page)
    titles = (tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def leads_somewhere(page, link):
    name, _, anchor = link.partition("#")
    target = (page.parent / name).resolve() if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_link_leads_somewhere():
    local = [(page, link) for page in PAGES for link in links(page) if "://" not in link]
    assert len(local) > 100
    assert [f"{page.name}: {link}" for page, link in local if not leads_somewhere(page, link)] == []


def test_the_readme_lists_every_page():
    listed = {ROOT / link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert {*WRITTEN[1:], *ROOT.glob("docs/reference/*.md")} - listed == set()


def test_the_written_pages_stay_short():
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in WRITTEN) < 14_000


def test_the_reference_is_that_of_the_source(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    script = runpy.run_path(str(ROOT / "scripts/write_reference.py"))
    on_disk = {path.name: path.read_text(encoding="utf-8") for path in script["FOLDER"].iterdir()}
    assert on_disk == script["all_pages"](), "run `make docs`"


def test_the_variables_are_those_that_the_source_reads():
    files = [*ROOT.glob("src/**/*.py"), *ROOT.glob("recorder/**/*.[ch]")]
    read = {name for path in files for name in re.findall(r'"FIRSTFAULT_([A-Z_]+)', path.read_text(encoding="utf-8"))}
    documented = set(re.findall(r"FIRSTFAULT_([A-Z_]+)", (ROOT / "docs/run.md").read_text(encoding="utf-8")))
    assert read - set(INTERNAL.split()) == documented


def test_every_command_that_is_shown_has_valid_options():
    blocks = [
        token.content.replace("\\\n", "")
        for page in PAGES
        for token in parsed(page)
        if token.type == "fence" and token.info == "sh"
    ]
    shown = [line for block in blocks for line in re.findall(r"(?:^|[ !])firstfault ([^|;\n]+)", block, re.MULTILINE)]
    assert len(shown) > 50
    app = build_app([])
    for line in shown:
        name, *arguments = shlex.split(line, comments=True)
        app.commands[name].make_context(name, arguments)


def test_the_help_lists_every_command(capsys):
    assert dispatch(["--help"]) == 0
    listed = re.findall(r"^  ([a-z][a-z-]+)  ", capsys.readouterr().out, re.MULTILINE)
    files = Path(commands.__file__).parent.glob("[a-z]*.py")
    assert sorted(listed) == sorted(path.stem.replace("_", "-") for path in files)


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_commands_help_has_examples_to_copy(name, capsys):
    assert dispatch([name, "--help"]) == 0
    lines = [line.strip() for line in capsys.readouterr().out.partition("Examples:")[2].strip().splitlines()]
    assert lines == list(EXAMPLES[name]) and all(f"firstfault {name}" in line for line in lines)
