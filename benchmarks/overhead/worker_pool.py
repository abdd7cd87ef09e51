"""The long-lived worker processes, seen from outside."""

import contextlib
import json
import os
import select
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

VARIANTS = ("bare", "bare2", "queue", "off", "auto", "all", "state", "other", "blocking")
"""`bare2` is the bare job again: its ratio shows the noise. `other` is another build, such as the last release,
which is on PATH as `firstfault-other`."""
UNRECORDED = {
    "bare": {},
    "bare2": {},
    "queue": {"CUDA_SCALE_LAUNCH_QUEUES": "2x"},
    "blocking": {"CUDA_LAUNCH_BLOCKING": "1"},
}
"""These variants only set variables."""


class WorkerError(Exception):
    pass


def wrapper(variant):
    if variant in UNRECORDED:
        return []
    if variant == "other":
        return ["firstfault-other", "run", "--"]
    return [
        shutil.which("firstfault") or str(Path(sys.executable).with_name("firstfault")),
        "run",
        *(("--save", "state") if variant == "state" else ("--marks", variant)),
        "--",
    ]


class Worker:
    def __init__(self, variant, replica, folder):
        self.variant, self.replica = variant, replica
        self.log = folder / f"{variant}-{replica}.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*wrapper(variant), sys.executable, str(Path(__file__).resolve().with_name("worker.py"))],
                cwd=folder,
                env=os.environ | UNRECORDED.get(variant, {}),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                start_new_session=True,
            )

    def ask(self, do, limit=20, **arguments):
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(json.dumps({"do": do, **arguments}).encode() + b"\n")
        if not select.select([self.process.stdout], [], [], limit)[0]:
            self.kill()
            raise WorkerError(f"no answer to {do} in {limit} s")
        line = self.process.stdout.readline()
        if not line:
            raise WorkerError(f"ended: {self.log.read_text(errors='replace')[-300:]!r}")
        answer = json.loads(line)
        if "error" in answer:
            raise WorkerError(answer["error"])
        return answer

    def try_to(self, do, limit=20, **arguments):
        """The answer, or None after saying why there is none: one worker's failure spares the others' results."""
        try:
            return self.ask(do, limit, **arguments)
        except (WorkerError, ValueError) as error:
            print(f"{self.log.stem} failed at {do}: {error}", flush=True)
            return None

    def close(self):
        self.process.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(10)
        self.kill()

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)


def together(workers, do, limit=20, **arguments):
    """Asks all at once. Returns the answers of those that gave one."""
    with ThreadPoolExecutor(len(workers) or 1) as pool:
        answers = list(pool.map(lambda worker: worker.try_to(do, limit, **arguments), workers))
    return {worker: answer for worker, answer in zip(workers, answers, strict=True) if answer is not None}


def dismiss(workers):
    running = [worker for worker in workers if not worker.process.stdin.closed]
    with ThreadPoolExecutor(len(running) or 1) as pool:
        list(pool.map(Worker.close, running))


@contextlib.contextmanager
def crew(variants, replicas, folder):
    workers = []
    try:
        for variant in variants:
            count = min(replicas, 1) if variant in ("all", "blocking") else replicas  # These are far above the noise.
            workers.extend(Worker(variant, replica, folder) for replica in range(count))
        yield workers
    finally:
        dismiss(workers)
