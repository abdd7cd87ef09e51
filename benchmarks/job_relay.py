"""What supervision alone costs: start-up, throughput through a pipe, and CPU while the job is idle.

python benchmarks/job_relay.py
"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time

SUPERVISOR = """
import os, pathlib, sys
from firstfault.watcher.job.ending import end_like
from firstfault.watcher.job.supervisor import Job
end_like(Job.start(sys.argv[2:], os.environ, output_dir=pathlib.Path(sys.argv[1])).wait())
"""
ASSERTION = "Indexing.cu:1553: block: [12,0,0], thread: [7,0,0] Assertion `srcIndex < srcSelectDimSize` failed."
SIZE = 500_000_000
WRITERS = {
    "one repeated line": f"yes '{ASSERTION}' | head -c {SIZE}",
    "unlike lines": f"base64 < /dev/urandom | head -c {SIZE}",
}


def measure(command):
    """Wall and CPU seconds, with the output read through a pipe."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0) as process:
        while process.stdout.read(1 << 16):
            pass
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, sum(after[:2]) - sum(before[:2])


def compare(baseline, supervised, rounds):
    """The medians of interleaved runs: (wall, CPU) of each."""
    runs = [(*measure(baseline), *measure(supervised)) for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*runs, strict=True)]


def main():
    with tempfile.TemporaryDirectory() as folder:
        supervise = [sys.executable, "-c", SUPERVISOR, folder]
        python, _, supervised, _ = compare([sys.executable, "-c", "import os, pathlib"], [*supervise, "true"], 21)
        print(f"start to end, over an empty Python program: {1000 * (supervised - python):.0f} ms")
        _, short, _, long = compare([*supervise, "true"], [*supervise, "sleep", "3"], 3)
        print(f"CPU over 3 idle seconds: {1000 * (long - short):.0f} ms")
        for name, writer in WRITERS.items():
            bare, _, relayed, _ = compare(["sh", "-c", writer], [*supervise, "sh", "-c", writer], 3)
            print(f"{name}: {SIZE / relayed / 1e6:.0f} MB/s (bare {SIZE / bare / 1e6:.0f})")


if __name__ == "__main__":
    main()
