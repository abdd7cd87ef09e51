"""`firstfault run`."""

from __future__ import annotations

import math
import os
import sys
from enum import Enum
from typing import Annotated

import typer

from firstfault.core.errors import FirstfaultError
from firstfault.core.options import CHECK, HANG_AFTER, ON_REPORT, SAVE, Options, parse_names

# Everything from the command's first word on is the job's, options included.
CONTEXT_SETTINGS = {"allow_interspersed_args": False}


class Marks(str, Enum):
    """How often the GPU marks its progress."""

    auto = "auto"
    all = "all"
    off = "off"


class OnHang(str, Enum):
    """What follows the report of a hang."""

    report = "report"
    kill = "kill"


def command(
    job: Annotated[list[str], typer.Argument(metavar="COMMAND...", help="The job, as you would run it.")],
    directory: Annotated[
        str | None,
        typer.Option(
            "--dir",
            metavar="DIR",
            envvar="FIRSTFAULT_DIR",
            help="Where the report and the evidence go. Default: a new folder in ./firstfault-runs, kept on failure.",
        ),
    ] = None,
    marks: Annotated[
        Marks, typer.Option(help="Progress marks: within a budget, after every launch (exact, slower), or none.")
    ] = Marks.auto,
    hang_after: Annotated[
        float,
        typer.Option(metavar="SECONDS", help="Report a kernel, a collective or a stall after so long. 0: never."),
    ] = HANG_AFTER,
    on_hang: Annotated[OnHang, typer.Option(help="Leave a job that hangs running, or end it.")] = OnHang.report,
    on_report: Annotated[
        str | None,
        typer.Option(metavar="COMMAND", envvar=ON_REPORT, help="Run this for each report, with its JSON on stdin."),
    ] = None,
    check: Annotated[
        list[str] | None,
        typer.Option(metavar="WHAT", envvar=CHECK, help="Stop at bugs that would crash nothing: memory, nan or both."),
    ] = None,
    core: Annotated[
        bool, typer.Option("--core", help="Have the driver write a CUDA core dump. A fault then aborts the job.")
    ] = False,
    save: Annotated[
        list[str] | None,
        typer.Option(metavar="WHAT", envvar=SAVE, help="At a fault, put tensors on disk: replay, state or both."),
    ] = None,
) -> None:
    """Run a job under the recorder, and name its first fault. Ends as the job does."""
    if sys.platform != "linux":
        raise FirstfaultError("run needs Linux; explain works on logs and recordings here")
    if not 0 <= hang_after < math.inf:
        raise FirstfaultError(f"--hang-after is {hang_after:g}, but must be a number of seconds, or 0 for never")
    try:
        saves, checks = parse_names("save", ",".join(save or ())), parse_names("check", ",".join(check or ()))
    except ValueError as error:
        raise FirstfaultError(f"--{error}") from None
    from firstfault.watcher.job.ending import end_like

    if os.environ.get("FIRSTFAULT_DISABLE", "") not in ("", "0"):
        from firstfault.watcher.job.spawn import become

        become(job)
    from firstfault.watcher.run import run

    options = Options(
        marks.value,
        hang_after,
        kill_on_hang=on_hang is OnHang.kill,
        core=core,
        save=saves,
        on_report=on_report,
        check=checks,
    )
    end_like(run(job, directory=directory or None, options=options))
