"""The smallest supervisor: `supervise.py DIR COMMAND...` runs a job and writes how it went to DIR/ending.json.

With SAY_FIFO set, it says each line that arrives there and answers on SAID_FIFO with the logs so far.
STRAGGLER_SECONDS is how long it waits for a signal that has killed the job.
"""

import contextlib
import dataclasses
import json
import os
import sys
import threading
from pathlib import Path

from firstfault.host.inherited import original_environment
from firstfault.watcher.job import waiting
from firstfault.watcher.job.ending import end_like
from firstfault.watcher.job.supervisor import Job


def speak(job):
    with open(os.environ["SAY_FIFO"]) as requests, open(os.environ["SAID_FIFO"], "w", buffering=1) as answers:
        for line in requests:
            job.say(line.strip())
            logs = {path.name: path.read_text() for path in job.output_files()}
            print(json.dumps(logs), file=answers)


waiting.HOLD = float(os.environ.get("STRAGGLER_SECONDS", waiting.HOLD))
folder = Path(sys.argv[1])
with contextlib.suppress(FileExistsError):
    (folder / "logs").mkdir()
job = Job(sys.argv[2:], original_environment(), output_dir=folder / "logs")
if "SAY_FIFO" in os.environ:
    threading.Thread(target=speak, args=(job,), daemon=True).start()
ending = job.wait()
job.say(os.environ.get("LAST_WORDS", ""))
files = [path.name for path in job.output_files()]
result = {**dataclasses.asdict(ending), "files": files, "problem": job.capture_problem()}
(folder / "ending.json").write_text(json.dumps(result))
end_like(ending)
