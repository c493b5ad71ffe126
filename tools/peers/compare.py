#!/usr/bin/env python3
"""Times lossrt and its peers in one run, and writes every figure to one JSON file."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from comparison import Comparison, parser_for
from implementations import PEERS
from measure import measure
from workloads import PASSES, Workload, read_workloads

Line = dict[str, Any]
Job = tuple[Workload, Line]

PEER_CLASSES = "2,10,33,128,256,1000,4096,32000,50257,128256,256000,1048576"


def bench_lossrt(options: argparse.Namespace, path: Path, flags: list[str]) -> list[Job]:
    device = "cuda" if options.device == "cuda" else "host"
    command = [options.lossrt, "bench", "--workloads", str(path), "--device", device, "--json"]
    done = subprocess.run(command + flags, stdout=subprocess.PIPE, text=True, check=False)
    if not done.stdout:
        sys.exit(f"lossrt bench gave no results for {path}")
    workloads = {workload.name: workload for workload in read_workloads(path)}
    jobs = []
    for line in json.loads(done.stdout):
        workload = workloads[line["name"]]
        jobs.append((workload, line | {"classes": workload.classes}))
    return jobs


def names_to_run(options: argparse.Namespace) -> dict[Path, list[str]]:
    listed = {path: [w.name for w in read_workloads(path)] for path in options.workloads}
    if not options.only:
        return listed
    only = set(options.only.split(","))
    if absent := only.difference(*listed.values()):
        raise ValueError(f"--only names {sorted(absent)}, which no list holds")
    return {path: sorted(only & set(names)) for path, names in listed.items() if only & set(names)}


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
    comparison = Comparison(options, options.jobs)
    results: dict[str, list[Line]] = {"workloads": [], "sweep": []}

    def report(text: str) -> None:
        print(f"{time.monotonic() - start:3.0f}s {text}", flush=True)

    jobs: list[Job] = []
    for path, names in names_to_run(options).items():
        jobs += bench_lossrt(options, path, ["--only", ",".join(names)] if options.only else [])
    results["workloads"] = [line for _, line in jobs]
    if options.sweep:
        classes = {int(count) for count in options.peer_classes.split(",")}
        sweep = read_workloads(options.sweep)
        shared = [w.name for w in sweep if w.name in {f"bf16_{each}" for each in classes}]
        only = ["--only", ",".join(shared)] if options.thin else []
        swept = bench_lossrt(options, options.sweep, ["--quick", *only])
        results["sweep"] = [line for _, line in swept]
        jobs += [(workload, line) for workload, line in swept if workload.name in shared]
    comparison.save(**results)
    report(f"{comparison.machine}; compiling for {len(jobs) // len(PASSES)} workloads")

    tasks = [(workload, line["pass"] == "train", options.device) for workload, line in jobs]
    train_first = sorted(tasks, key=lambda task: not task[1])
    comparison.warm(measure, ((peer, *task) for task in train_first for peer in options.peers))
    report(f"name pass floor lossrt {' '.join(options.peers)} (microseconds)")
    for task, (_, line) in zip(tasks, jobs, strict=True):
        line["peers"] = {peer: comparison.time(measure, peer, *task) for peer in options.peers}
        comparison.save(**results)
        report(summary(line))
    comparison.pool.terminate()


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError) as error:
        sys.exit(f"compare.py: {error}")
