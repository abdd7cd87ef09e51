"""The job that is timed. Takes one JSON request a line on stdin, and answers each on stdout."""

import contextlib
import gc
import json
import os
import sys
import threading
import traceback
from pathlib import Path

import sampling
import torch
import workloads

CORES = sorted(os.sched_getaffinity(0))


def pin(main, others):
    for thread in map(int, os.listdir("/proc/self/task")):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(thread, main if thread == threading.get_native_id() else others)


class Worker:
    step = None

    def hello(self):
        torch.ones(1, device="cuda").sum().item()
        mapped = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines() if ".so" in line}
        return {
            "recorded": any("firstfault" in path and "/site-packages/torch/" not in path for path in mapped),
            "gpu": torch.cuda.get_device_name(),
            "torch": torch.__version__,
        }

    def load(self, name, warm_steps):
        torch.manual_seed(0)
        self.step = getattr(workloads, name)()
        for _ in range(warm_steps):
            self.step()
        torch.cuda.synchronize()
        gc.collect()
        # Every worker gets the same cores, since a launch-bound step depends on which they are. Neighbouring
        # numbers can be two threads of one core.
        if len(CORES) >= 6:
            pin({CORES[-1]}, {CORES[-3], CORES[-5]})
        return {"gigabytes": torch.cuda.max_memory_reserved() / 1e9}

    def burst(self, untimed, timed):
        """Seconds a step, on the GPU's clock. Nothing waits between the untimed steps and the timed ones."""
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        for _ in range(untimed):
            self.step()
        start.record()
        for _ in range(timed):
            self.step()
        end.record()
        end.synchronize()
        return {"seconds": start.elapsed_time(end) / 1000 / timed}

    def sample(self, library, seconds):
        return sampling.sample(self.step, library, seconds)

    def unload(self):
        pin(CORES, CORES)
        self.step = None
        gc.collect()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        return {}


def main():
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # so that nothing a library prints is taken for an answer
    worker = Worker()
    for line in sys.stdin:
        request = json.loads(line)
        try:
            answer = getattr(worker, request.pop("do"))(**request)
        except Exception as error:
            traceback.print_exc()
            answer = {"error": repr(error)[:300]}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
