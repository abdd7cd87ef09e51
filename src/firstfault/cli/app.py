"""Finds the commands, and turns unusable input into one line and exit code 2."""

from __future__ import annotations

import contextlib
import logging
import sys
from importlib import import_module
from typing import Annotated

import typer
import typer.core
import typer.main

from firstfault import __version__
from firstfault.cli import commands
from firstfault.cli.help import EXAMPLES, GroupedCommands, examples_of
from firstfault.cli.output import write
from firstfault.core import log
from firstfault.core.errors import FirstfaultError
from firstfault.render.plain import printable


def _show_version(wanted: bool) -> None:
    if wanted:
        write(f"firstfault {__version__}\n", sys.stdout)
        raise typer.Exit


def _show_log(wanted: bool) -> None:
    if wanted:
        log.show()


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
    verbose: Annotated[
        bool,
        typer.Option("--verbose", callback=_show_log, expose_value=False, help="Log firstfault's own steps on stderr."),
    ] = False,
) -> None:
    """Find where a GPU job first went wrong, and why, from its first crash or from its log."""


def build_app(arguments: list[str]) -> typer.core.TyperGroup:
    """The application, with only the command that `arguments` name where they name one."""
    app = typer.Typer(cls=GroupedCommands, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_root)
    names = list(EXAMPLES)
    for name in [name for name in arguments[arguments[:1] == ["--verbose"] :][:1] if name in names] or names:
        module = import_module(f"{commands.__name__}.{name.replace('-', '_')}")
        settings = getattr(module, "CONTEXT_SETTINGS", None)
        app.command(name, context_settings=settings, epilog=examples_of(name))(module.command)
    group = typer.main.get_group(app)
    for command in group.commands.values():
        command.params += [option for option in group.params if option.name == "verbose"]
    return group


def _refuse(message: str) -> int:
    with contextlib.suppress(FirstfaultError):
        write("", sys.stdout)  # What is left in its buffer must not fail again at exit.
    with contextlib.suppress(FirstfaultError):
        write(f"firstfault: {printable(message)}\n", sys.stderr)
    return 2


def dispatch(arguments: list[str]) -> int:
    """Carry out a command line, and return its exit code."""
    try:
        return int(build_app(arguments)(arguments or ["--help"], prog_name="firstfault", standalone_mode=False) or 0)
    except FirstfaultError as error:
        return _refuse(str(error))
    except OSError as error:  # a full disk, above all
        logging.getLogger(__name__).debug("the command failed", exc_info=True)
        return _refuse(": ".join(str(part) for part in (error.filename, error.strerror or error) if part))
    except typer.Abort:
        return 130
    except Exception as error:
        # Typer has moved its usage errors between modules; all of them have this method.
        if hasattr(error, "format_message"):
            return _refuse(" ".join(error.format_message().split()))
        raise
