"""Where an eager job's step goes, bare and recorded: by library, and within the recorder by source file.

    CFLAGS=-g SKBUILD_INSTALL_STRIP=false scripts/gpu.sh --rebuild exec python benchmarks/overhead/profiles.py

The recorder needs its debugging information. Time that the job's own code loses to colder caches is not the recorder's
here: it is the rest of the ratio that `overhead` gives.
"""

import argparse
import json
import subprocess
from collections import Counter
from pathlib import Path

from worker_pool import crew, together

RECORDER = "libfirstfault_proxy"
PLUMBING = {"arena.c", "table.c", "table.h", "session.c", "session.h", "python_frames.h"}
"""Time in these counts for the file that they were inlined into."""
SMALLEST = 0.0005


def source_files(library, offsets):
    addresses = "".join(f"{int(offset):#x}\n" for offset in offsets)
    found = subprocess.run(["addr2line", "-aie", library], input=addresses, capture_output=True, text=True, check=True)
    for lines in f"\n{found.stdout}".split("\n0x")[1:]:
        files = [Path(line.partition(":")[0]) for line in lines.splitlines()[1:]]
        yield next((each for each in files if "recorder" in each.parts and each.name not in PLUMBING), files[-1]).name


def shares(profiles):
    """Of the time that passed."""
    counts = Counter()
    for library, offsets in (each for profile in profiles for each in profile["counts"].items()):
        counts[Path(library).name.partition(".so")[0]] += sum(offsets.values())
        if RECORDER in library:
            for file, count in zip(source_files(library, offsets), offsets.values(), strict=True):
                counts[f"{RECORDER}: {file}"] += count
    ticks = sum(profile["seconds"] / profile["period"] for profile in profiles)
    return {name: count / ticks for name, count in counts.items()}


def show(name, profiles):
    columns = {variant: shares(each) for variant, each in profiles.items()}
    print(f"\n{name + ', % of a step':48}" + "".join(f"{variant:>8}" for variant in columns))
    for row in sorted({row for each in columns.values() for row, share in each.items() if share >= SMALLEST}):
        print(f"{row:48}" + "".join(f"{100 * each.get(row, 0):8.2f}" for each in columns.values()))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", default=["llama_eager", "launch_bound"])
    parser.add_argument("--variants", default="bare,auto")
    parser.add_argument("--processes", type=int, default=2, help="for each variant")
    parser.add_argument("--seconds", type=float, default=5, help="for each process and workload")
    parser.add_argument("--out", type=Path, default=Path("build/profiles"), help="for the samples and logs")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    sampler = (options.out / "sampler.so").resolve()
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", sampler, Path(__file__).with_name("sampler.c")], check=True)
    with crew(options.variants.split(","), options.processes, options.out.resolve()) as workers:
        for name in options.workloads:
            profiles = {}
            for worker in together(workers, "load", 150, name=name, warm_steps=64):
                answer = worker.ask("sample", options.seconds + 20, library=str(sampler), seconds=options.seconds)
                profiles.setdefault(worker.variant, []).append(answer)
            together(workers, "unload")
            (options.out / f"{name}.json").write_text(json.dumps(profiles))
            show(name, profiles)


if __name__ == "__main__":
    main()
