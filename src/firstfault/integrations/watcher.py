"""The watcher that `firstfault.enable` starts. It answers once on stdout, and ends when the job's process does."""

import contextlib
import gc
import json
import logging
import os
import select
import signal
import sys
import time

from firstfault.core.options import Options
from firstfault.host.processes import Process
from firstfault.integrations.attached import AttachedJob
from firstfault.integrations.loading import require_driver
from firstfault.integrations.messages import Farewell, Reply, Request
from firstfault.recording.channel import Call, Listener
from firstfault.watcher import environment as environments
from firstfault.watcher.job.ending import Ending
from firstfault.watcher.setup import Setup

_logger = logging.getLogger(__name__)

_ROUND_MILLISECONDS = 500
_SCHEDULERS_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2}
"""They go to every process of a job, and the job may outlive them."""


def main(request: Request) -> None:
    gc.set_threshold(100_000)  # Imports make many objects and no garbage.
    while (null := os.open(os.devnull, os.O_RDWR)) <= 2:  # With the job's stderr closed, a file of ours would be it.
        os.set_inheritable(null, True)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, _SCHEDULERS_SIGNALS)
    process, original = Process.find(request["pid"]), request["environment"]
    try:
        environments.library_folder(original)
        require_driver({**original, "LD_LIBRARY_PATH": request["library_path"]})
        control = Listener()
    except (environments.RecorderMissing, OSError) as error:
        _reply(Reply(problem=str(error), no_driver=isinstance(error, environments.DriverMissing)))
        return
    group, started = request["group"] or (None, time.time())
    marks, save, check = request["marks"], tuple(request["save"]), tuple(request["check"])
    options = Options(marks, save=save, group=group, on_report=request["on_report"], check=check)
    setup = Setup(request["command"], started, request["directory"], options, original)
    folder = setup.folder
    environment = setup.environment | {environments.DRIVER_LOGS: str(folder.own or "")}
    _reply(Reply(environment=dict(environment.items() - original.items()), control=control.name))

    job = AttachedJob(process.pid, folder, quiet=request["quiet"])
    farewell = Farewell()
    try:
        from firstfault.watcher.watch import Watch  # only now, so that the job does not wait for the import

        watch = Watch(job, setup)
        watch.start()
        if call := _wait(process, control, job):
            farewell = json.loads(call.receive()[0])
        if text := farewell.get("traceback"):
            folder.write(folder.file(f"error-{process.pid}.log"), text.encode(errors="backslashreplace"))
        watch.finish(Ending(farewell.get("code"), farewell.get("signal")))
    except Exception as error:
        _logger.exception("watching failed")
        job.say(f"firstfault: no report could be made ({type(error).__name__}: {error})")
    if not farewell.get("shown"):
        job.speak_up()


def _reply(reply: Reply) -> None:
    """Closing stdout lets the job go on."""
    print("\n" + json.dumps(reply), flush=True)
    with open(os.devnull, "wb") as null:
        os.dup2(null.fileno(), sys.stdout.fileno())


def _wait(process: Process, control: Listener, job: AttachedJob) -> Call | None:
    """Until the process has ended, or calls to say that it is about to. It then waits for the call to be dropped."""
    poller = select.poll()
    poller.register(control.fileno(), select.POLLIN)
    with contextlib.suppress(AttributeError, OSError):  # Without it, the end is seen a round late.
        poller.register(os.pidfd_open(process.pid), select.POLLIN)
    while process.is_alive():
        poller.poll(_ROUND_MILLISECONDS)
        if call := control.accept():
            return call
        job.follow_stderr()
    return None
