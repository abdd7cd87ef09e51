"""`firstfault.enable`: record this process, under a watcher that it starts for itself."""

from __future__ import annotations

import atexit
import contextlib
import json
import logging
import os
import signal
import subprocess
import sys
import threading
from dataclasses import dataclass, replace

from firstfault.agent.channel import connect
from firstfault.core.log import logged
from firstfault.core.options import CHECK, CHECKING, MARKS, ON_REPORT, SAVE, parse_names
from firstfault.host.processes import Process, driver_path
from firstfault.integrations import loading, ray_workers, recorder, watcher_client
from firstfault.integrations.messages import Farewell, Reply, Request
from firstfault.watcher.environment import DriverMissing, RecorderMissing

_logger = logging.getLogger(__name__)

_START_SECONDS = _REPORT_SECONDS = 60
_START = (
    "import os, sys; os.fork() and os._exit(0); sys.path[:] = filter(None, sys.path);"
    "import json; request = json.loads(sys.stdin.buffer.read()); sys.path[:] = request['path'];"
    "from firstfault.integrations.watcher import main; main(request)"
)
"""It forks, so that a job that waits for all its children, or kills them, never meets the watcher."""


class TooLate(RecorderMissing):
    """The driver is loaded already."""


@dataclass(frozen=True)
class Arguments:
    """Those of `enable`. None leaves one to its environment variable."""

    directory: str | None = None
    marks: str | None = None
    check: str | None = None
    save: str | None = None
    on_report: str | None = None
    quiet: bool = False
    """The watcher prints its report only if the process ends without having shown it."""
    group: ray_workers.Group | None = None


@dataclass
class Session:
    """This process is recorded."""

    recorder: recorder.Recorder
    control: str | None = None
    """The socket of the watcher that this process started; None under another's."""
    pid: int = 0
    shown: bool = False
    """Whether the job has shown the report itself."""


_session: list[Session] = []
_starting = threading.Lock()


def enable(
    dir: str | os.PathLike[str] | None = None,
    *,
    marks: str | None = None,
    check: str | None = None,
    save: str | None = None,
    on_report: str | None = None,
) -> bool:
    """Record this process and those that it starts, as `firstfault run` would. Call it before importing the framework.

    The arguments are `run`'s options. Returns whether the process is recorded; if not, one line on stderr says why.
    """
    if marks not in (None, *MARKS):
        raise ValueError(f"marks must be 'auto', 'all' or 'off', not {marks!r}")
    parse_names("check", check)
    parse_names("save", save)
    given = Arguments(os.fspath(dir) if dir else None, marks, check, save, on_report)
    try:
        session = _start_ray_worker(given) if ray_workers.is_worker() else start(given)
        return session is not None
    except RecorderMissing as error:
        cure = "Call firstfault.enable() before importing the framework, or start the job with `firstfault run`."
        with logged(_logger, "printing the refusal"):
            print(explain_refusal(error, cure), file=sys.stderr or sys.__stderr__, flush=True)
        return False


def _start_ray_worker(given: Arguments) -> Session | None:
    directory, group = ray_workers.shared_folder(given.directory)
    try:
        session = start(replace(given, directory=directory, group=group))
    except DriverMissing:  # Most clusters have nodes without a GPU.
        return None
    if session:
        ray_workers.name_tasks()
        ray_workers.attach_report(session.recorder)
    return session


def explain_refusal(error: RecorderMissing, cure_if_late: str) -> str:
    """The line that tells the user."""
    return f"firstfault: GPU work is not recorded: {error}." + (
        f" {cure_if_late}" if isinstance(error, TooLate) else ""
    )


def start(given: Arguments) -> Session | None:
    """Begin to record, unless that has begun. None under `FIRSTFAULT_DISABLE`.

    Raises `RecorderMissing`, and `ValueError` for a check that comes too late.
    """
    if os.environ.get("FIRSTFAULT_DISABLE", "") not in ("", "0"):
        return None
    if sys.platform != "linux":
        raise DriverMissing("the recorder needs Linux")
    with _starting:
        if not _session:
            try:
                _session.append(_join(given.quiet) or _begin(given))
            except RecorderMissing:
                raise
            except Exception as error:
                _logger.exception("setting up failed")
                raise RecorderMissing(f"the recorder could not be set up ({type(error).__name__}: {error})") from None
    checking = os.environ.get(CHECKING, "").split(",")
    if missing := [each for each in parse_names("check", given.check) if each not in checking]:
        reason = "recording began without it. Give it to `firstfault run`, or to the first `enable`"
        raise ValueError(f"the check {missing[0]!r} can't be made: {reason}")
    return _session[0]


def _join(quiet: bool) -> Session | None:
    """Under `firstfault run`, or in the child of a process that called `enable`."""
    folders = watcher_client.find_watcher()
    is_watched = folders and loading.is_recorder_in_the_way()
    if not is_watched and driver_path(Process.find(os.getpid())):
        raise TooLate("the CUDA driver is already loaded")
    if not folders or not is_watched:
        return None
    if not (found := recorder.current()):
        raise DriverMissing("no NVIDIA driver was found")
    if quiet and folders["own"]:  # A job that shows its own report also keeps its stderr from `run`.
        found.keep_driver_log(os.fsencode(folders["own"]))
    return Session(found)


def _begin(given: Arguments) -> Session:
    marks = given.marks or os.environ.get("FIRSTFAULT_MARKS")
    request = Request(
        pid=os.getpid(),
        path=_import_path(),
        command=sys.orig_argv,
        directory=given.directory or os.environ.get("FIRSTFAULT_DIR") or None,
        marks=marks if marks in MARKS else "auto",
        save=parse_names("save", os.environ.get(SAVE) if given.save is None else given.save),
        check=parse_names("check", os.environ.get(CHECK) if given.check is None else given.check),
        on_report=given.on_report or os.environ.get(ON_REPORT),
        quiet=given.quiet,
        group=given.group,
        environment=dict(os.environ),
        library_path=loading.library_path(),
    )
    reply = _start_watcher(request)
    before = {name: os.environ.get(name) for name in reply["environment"]}
    os.environ.update(reply["environment"])
    try:
        session = Session(loading.load(), reply["control"], os.getpid())
    except BaseException:
        for name, value in before.items():
            os.environ.pop(name) if value is None else os.environ.update({name: value})
        raise
    recorder.use(session.recorder)
    loading.start_agent()
    atexit.register(_take_leave, session)
    return session


def _import_path() -> list[str]:
    """This process's, with the job's own folders last: the watcher must not run a `queue.py` that lies there."""
    own = os.getcwd(), os.path.dirname(os.path.realpath(sys.argv[0] if sys.argv else ""))
    return sorted((os.path.abspath(entry) for entry in sys.path if isinstance(entry, str)), key=own.__contains__)


def _start_watcher(request: Request) -> Reply:
    """In a session of its own, out of reach of Ctrl-C and of a notebook's interrupt."""
    done = subprocess.run(
        [sys.executable, "-c", _START],
        input=json.dumps(request).encode(),
        stdout=subprocess.PIPE,
        start_new_session=True,
        timeout=_START_SECONDS,
    )
    if not done.stdout.endswith(b"}\n"):
        raise RecorderMissing("its watcher did not start")
    reply: Reply = json.loads(done.stdout.splitlines()[-1])
    if "problem" in reply:
        raise (DriverMissing if reply["no_driver"] else RecorderMissing)(reply["problem"])
    return reply


def _take_leave(session: Session) -> None:
    """After a failure, wait for the report: the end of this process may be the end of its container."""
    with contextlib.suppress(KeyboardInterrupt), logged(_logger, "taking leave"):
        error = _uncaught()
        if session.pid != os.getpid() or not session.control:
            return
        if error or session.shown or session.recorder.faulted():
            message = Farewell(traceback=watcher_client.traceback_text(error), shown=session.shown)
            if isinstance(error, KeyboardInterrupt):
                message["signal"] = signal.SIGINT
            elif error:
                message["code"] = 1
            for stream in filter(None, (sys.stdout, sys.stderr)):
                with contextlib.suppress(OSError, ValueError):
                    stream.flush()
            with connect(_REPORT_SECONDS, session.control) as channel:
                channel.send(json.dumps(message).encode())
                channel.recv(1)


def _uncaught() -> BaseException | None:
    """The exception that is ending the process. Shells and test runners put those that they survive there too."""
    error, trace = getattr(sys, "last_value", None), getattr(sys, "last_traceback", None)
    if hasattr(sys, "ps1") or trace is None or trace.tb_frame.f_back:
        return None
    return error if trace.tb_frame.f_globals.get("__name__") in ("__main__", "runpy") else None
