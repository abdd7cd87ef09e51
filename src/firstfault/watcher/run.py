"""Runs a job under the recorder. Whatever goes wrong here, the job runs, and its ending is what comes back."""

import contextlib
import logging
import time
from collections.abc import Sequence

from firstfault.core.options import Options
from firstfault.host.inherited import original_environment
from firstfault.watcher.job.ending import Ending
from firstfault.watcher.job.supervisor import Job
from firstfault.watcher.setup import Setup

_logger = logging.getLogger(__name__)


def run(command: Sequence[str], *, directory: str | None, options: Options) -> Ending:
    """Run `command` to its end, reporting on stderr. Call it once, on the main thread."""
    setup = Setup(command, time.time(), directory, options, original_environment())
    folder, state = setup.folder, setup.missing or "recorded"
    job = Job(command, setup.environment, output_dir=folder.own)
    _logger.debug("started the job as process %s, with its evidence in %s; %s", job.pid, folder.own, state)
    if not job.pid:
        folder.discard()
        return job.wait()
    watch = None
    try:
        from firstfault.watcher.watch import Watch  # only now, so that the job does not wait for the import

        watch = Watch(job, setup)
        watch.start()
    except Exception as error:
        _logger.exception("starting to watch failed")
        job.say(f"firstfault: the job runs unwatched ({type(error).__name__}: {error})")
        if setup.listener:
            setup.listener.close()
    ending = job.wait()
    _logger.debug("the job ended: %s", ending)
    with contextlib.suppress(KeyboardInterrupt):
        try:
            if watch:
                watch.finish(ending)
        except Exception as error:
            _logger.exception("reporting failed")
            job.say(f"firstfault: no report could be made ({type(error).__name__}: {error})")
    return ending
