#!/usr/bin/env python3
"""Times lossrt and its peers in one run, and writes every figure to one JSON file."""

import argparse
import itertools
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

from comparison import Comparison, parser_for
from implementations import PEERS
from measure import measure
from workloads import Workload, read_workloads

Line = dict[str, Any]

PEER_CLASSES = "2,10,33,128,256,1000,4096,32000,50257,128256,256000,1048576"


class Job(NamedTuple):
    section: str  # of the results
    path: Path
    workloads: list[Workload]
    has_peers: bool = True


def bench_lossrt(options: argparse.Namespace, job: Job) -> list[Line]:
    classes = {workload.name: workload.classes for workload in job.workloads}
    device = "cuda" if options.device == "cuda" else "host"
    command = [options.lossrt, "bench", "--workloads", str(job.path), "--device", device, "--json"]
    command += ["--only", ",".join(classes), *(["--quick"] if job.section == "sweep" else [])]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if not done.stdout:
        sys.exit(f"lossrt bench gave no results for {job.path}")
    return [line | {"classes": classes[line["name"]]} for line in json.loads(done.stdout)]


def jobs_of(options: argparse.Namespace) -> list[Job]:
    """One for each workload that peers run, so that lossrt and they take turns."""
    listed = [(path, each) for path in options.workloads for each in read_workloads(path)]
    only = set(options.only.split(",")) if options.only else set()
    if absent := only - {each.name for _, each in listed}:
        raise ValueError(f"--only names {sorted(absent)}, which no list holds")
    jobs = [Job("workloads", path, [w]) for path, w in listed if not only or w.name in only]
    if options.sweep:
        shared = {f"bf16_{int(count)}" for count in options.peer_classes.split(",")}
        sweep = read_workloads(options.sweep)
        jobs += [Job("sweep", options.sweep, [each]) for each in sweep if each.name in shared]
        if not options.thin and (others := [each for each in sweep if each.name not in shared]):
            jobs.append(Job("sweep", options.sweep, others, has_peers=False))
    return jobs


def summary(line: Line) -> str:
    def figure(result: dict[str, Any]) -> str:
        if "error" in result:
            return f"({result['error'][:100]!r})"
        return f"{result['time_us']:.1f}" if "time_us" in result else "-"

    peers = " ".join(figure(result) for result in line["peers"].values())
    return f"{line['name']} {line['pass']} {line['floor_us']:.1f} {figure(line)} {peers}"


def parse_options() -> argparse.Namespace:
    parser = parser_for(__doc__, PEERS)
    parser.add_argument("--lossrt", default="build/lossrt", help="the lossrt command")
    parser.add_argument(
        "--workloads", type=Path, nargs="+", default=[], help="lists that every peer runs"
    )
    parser.add_argument("--only", help="only these of their names, separated by commas")
    parser.add_argument("--sweep", type=Path, help="a list of which peers run a few bf16 lines")
    parser.add_argument("--peer-classes", default=PEER_CLASSES, help="those lines' class counts")
    parser.add_argument("--thin", action="store_true", help="lossrt too runs only those lines")
    parser.add_argument("--jobs", type=int, default=min(16, os.cpu_count() or 1))
    options = parser.parse_args()
    if not options.workloads and not options.sweep:
        parser.error("give --workloads, --sweep or both")
    return options


def main() -> None:
    options = parse_options()
    start = time.monotonic()
    jobs = jobs_of(options)
    comparison = Comparison(options, options.jobs)
    results: dict[str, list[Line]] = {"workloads": [], "sweep": []}

    def report(text: str) -> None:
        print(f"{time.monotonic() - start:3.0f}s {text}", flush=True)

    shared = [job.workloads[0] for job in jobs if job.has_peers]
    report(f"{comparison.machine}; compiling for {len(shared)} workloads")
    tasks = itertools.product(options.peers, shared, (True, False), [options.device])
    comparison.warm(measure, tasks)

    report(f"name pass floor lossrt {' '.join(options.peers)} (microseconds)")
    for job in jobs:
        for line in bench_lossrt(options, job):
            if job.has_peers:
                task = job.workloads[0], line["pass"] == "train", options.device
                line["peers"] = {p: comparison.time(measure, p, *task) for p in options.peers}
                report(summary(line))
            results[job.section].append(line)
        comparison.save(**results)
    comparison.pool.terminate()


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError) as error:
        sys.exit(f"compare.py: {error}")
