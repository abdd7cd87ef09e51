"""Runs the planted faults on a GPU, and scores firstfault's reports and what other tools name.

    python benchmarks/fault_suite.py                                   # every fault, in `auto` and `all`
    python benchmarks/fault_suite.py 'graph*' gather --modes auto      # some of them
    python benchmarks/fault_suite.py --modes plain,blocking,sanitizer  # the other tools

Exits with 1 when firstfault missed anything.
"""

import argparse
import dataclasses
import json
import math
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from fnmatch import fnmatch
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from gpu.suite.table import FAULTS, LINE_FAULTS
from gpu.suite.trials import COMPARED, RECORDED, TIME_LIMIT, run_trial


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=["*"], help="names or shell patterns of programs")
    parser.add_argument("--skip", default="", help="names or patterns to leave out, with commas")
    parser.add_argument("--modes", default=",".join(RECORDED), help=f"any of {', '.join(RECORDED + COMPARED)}")
    parser.add_argument("--jobs", type=int, default=4, help="programs side by side")
    parser.add_argument("--limit", type=float, default=TIME_LIMIT, help="seconds for each program")
    parser.add_argument("--within", type=float, default=math.inf, help="start no program after this many seconds")
    parser.add_argument(
        "--max-misses", type=int, default=math.inf, help="start none after firstfault has missed so many"
    )
    parser.add_argument("--out", type=Path, default=Path("build/fault-suite"), help="for recordings and output")
    parser.add_argument("--json", type=Path, help="for the results (default: results.json in --out)")
    options = parser.parse_args()
    options.modes = options.modes.split(",")
    options.json = options.json or options.out / "results.json"
    for mode in set(options.modes) - {*RECORDED, *COMPARED}:
        parser.error(f"no mode is called {mode}")
    for pattern in options.names:
        if not any(fnmatch(fault.name, pattern) for fault in FAULTS):
            parser.error(f"no program matches {pattern}")
    return options


def plan(options):
    """Mode by mode, so that the first fills the compilers' caches for the rest."""

    def matches(fault, patterns):
        return any(fnmatch(fault.name, pattern) for pattern in patterns)

    chosen = [
        fault for fault in FAULTS if matches(fault, options.names) and not matches(fault, options.skip.split(","))
    ]
    return [(fault, mode) for mode in options.modes for fault in chosen if mode in RECORDED or fault in LINE_FAULTS]


def describe(trial):
    verdict = trial.verdict
    word = "skip" if trial.skipped else "WRONG" if verdict.wrong_confirmed else "miss" if verdict.misses else "ok"
    answer = f"{verdict.confidence}/{verdict.launches}" if verdict.confidence else ""
    return f"{word:5} {trial.name:19} {trial.mode:4} {trial.seconds:3.0f}s {answer} {'; '.join(verdict.misses)[:300]}"


def total(trials, mode):
    """Each figure is [how many, out of how many]."""
    ran = [trial for trial in trials if trial.mode == mode and not trial.skipped]
    verdicts = [trial.verdict for trial in ran]
    scored = [trial.verdict for trial in ran if trial.name in {fault.name for fault in LINE_FAULTS}]
    answers = {"first listed, line set": [verdict.first for verdict in scored]}
    if mode in RECORDED:
        answers["first listed"] = [verdict.first for verdict in verdicts]
        answers["among listed"] = [verdict.listed for verdict in verdicts]
        answers["wrong confirmed"] = [verdict.wrong_confirmed for verdict in verdicts]
        answers["values right"] = [verdict.details_right for verdict in verdicts if verdict.details_right is not None]
    return {name: [sum(each), len(each)] for name, each in answers.items()}


def save(trials, options):
    totals = {mode: total(trials, mode) for mode in options.modes}
    results = {"schema": 1, "totals": totals, "trials": [dataclasses.asdict(trial) for trial in trials]}
    options.json.parent.mkdir(parents=True, exist_ok=True)
    options.json.write_text(json.dumps(results, indent=1))
    return totals


def count_misses(trials):
    return sum(bool(trial.verdict.misses) for trial in trials if trial.mode in RECORDED)


def main():
    options = parse_arguments()
    trials, planned = [], plan(options)
    deadline = time.monotonic() + options.within

    def attempt(fault, mode):
        if time.monotonic() < deadline and count_misses(trials) < options.max_misses:
            return run_trial(fault, mode, options.out, options.limit)
        return None

    for alone in (False, True):
        with ThreadPoolExecutor(1 if alone else options.jobs) as pool:
            tasks = [pool.submit(attempt, fault, mode) for fault, mode in planned if fault.alone == alone]
            try:
                for trial in filter(None, (task.result() for task in as_completed(tasks))):
                    trials.append(trial)
                    print(describe(trial).rstrip(), flush=True)
                    save(trials, options)
            finally:
                pool.shutdown(cancel_futures=True)
    if len(trials) < len(planned):
        print(f"stopped early: {len(planned) - len(trials)} of {len(planned)} were not run")
    for mode, figures in save(trials, options).items():
        print(f"{mode}: " + "; ".join(f"{name} {count}/{out_of}" for name, (count, out_of) in figures.items()))
    return int(count_misses(trials) > 0 or len(trials) < len(planned))


if __name__ == "__main__":
    sys.exit(main())
