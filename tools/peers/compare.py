#!/usr/bin/env python3
"""Times lossrt and its peers in one run, and writes every figure to one JSON file."""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from implementations import PEERS
from measure import describe_machine, measure, settle_worker
from workloads import PASSES, Workload, read_workloads

Line = dict[str, Any]
Job = tuple[Workload, Line]

PEER_CLASSES = "2,10,33,128,256,1000,4096,32000,50257,128256,256000,1048576"
WARM_UP_SECONDS = 90
MEASUREMENT_SECONDS = 60


class Workers:
    """Processes that run the peers, so that a crash or a hang costs one figure and not the run."""

    def __init__(self, count: int, device: str) -> None:
        self.device = device
        self.pool = multiprocessing.get_context("spawn").Pool(count, settle_worker)

    def warm(self, jobs: list[Job], peers: list[str]) -> None:
        tasks = [
            (peer, workload, line["pass"] == "train", self.device, False)
            for peer in peers
            for workload, line in jobs
            if peer != "torch_eager"
        ]
        # The longest compilations start first, so that the workers finish together.
        tasks.sort(key=lambda task: (task[0] != "torch_compile", not task[2]))
        try:
            results = self.pool.starmap_async(measure, tasks, chunksize=1).get(WARM_UP_SECONDS)
        except multiprocessing.TimeoutError:
            results = [{"poisoned": True}]
        if any("poisoned" in result for result in results):
            self.restart()

    def time(self, peer: str, workload: Workload, which: str) -> dict[str, Any]:
        task = (peer, workload, which == "train", self.device, True)
        try:
            result = self.pool.apply_async(measure, task).get(MEASUREMENT_SECONDS)
        except multiprocessing.TimeoutError:
            result = {"error": "it crashed or hung", "poisoned": True}
        if result.pop("poisoned", False):
            self.restart()
        return result

    def restart(self) -> None:
        self.pool.terminate()
        self.pool = multiprocessing.get_context("spawn").Pool(1, settle_worker)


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
        jobs.append((workload, line | {"classes": workload.classes, "dtype": workload.dtype}))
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lossrt", default="build/lossrt", help="the lossrt command")
    parser.add_argument(
        "--workloads", type=Path, nargs="+", default=[], help="lists that every peer runs"
    )
    parser.add_argument("--only", help="only these of their names, separated by commas")
    parser.add_argument("--sweep", type=Path, help="a list of which peers run a few bf16 lines")
    parser.add_argument("--peer-classes", default=PEER_CLASSES, help="those lines' class counts")
    parser.add_argument("--thin", action="store_true", help="lossrt too runs only those lines")
    parser.add_argument("--peers", nargs="+", choices=list(PEERS), default=list(PEERS))
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--jobs", type=int, default=min(16, os.cpu_count() or 1))
    parser.add_argument("--output", type=Path, required=True, help="rewritten after each line")
    options = parser.parse_args()
    if not options.workloads and not options.sweep:
        parser.error("give --workloads, --sweep or both")
    return options


def main() -> None:
    options = parse_options()
    start = time.monotonic()
    # The workers are the parallelism. They import PyTorch while lossrt has the GPU to itself.
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    workers = Workers(options.jobs, options.device)
    results: dict[str, Any] = {"machine": {}, "workloads": [], "sweep": []}

    def flush() -> None:
        partial = options.output.with_name(options.output.name + ".partial")
        partial.write_text(json.dumps(results, indent=1) + "\n")
        partial.replace(options.output)

    def report(text: str) -> None:
        print(f"{time.monotonic() - start:3.0f}s {text}", flush=True)

    jobs: list[Job] = []
    for path, names in names_to_run(options).items():
        jobs += bench_lossrt(options, path, ["--only", ",".join(names)] if options.only else [])
    results["workloads"] = [line for _, line in jobs]
    if options.sweep:
        classes = {int(count) for count in options.peer_classes.split(",")}
        sweep = read_workloads(options.sweep)
        shared = [w.name for w in sweep if w.dtype == "bf16" and w.classes in classes]
        only = ["--only", ",".join(shared)] if options.thin else []
        swept = bench_lossrt(options, options.sweep, ["--quick", *only])
        results["sweep"] = [line for _, line in swept]
        jobs += [(workload, line) for workload, line in swept if workload.name in shared]
    results["machine"] = workers.pool.apply(describe_machine, (options.device,))
    flush()
    report(f"{results['machine']}; compiling for {len(jobs) // len(PASSES)} workloads")

    workers.warm(jobs, options.peers)
    report(f"name pass floor lossrt {' '.join(options.peers)} (microseconds)")
    for workload, line in jobs:
        line["peers"] = {peer: workers.time(peer, workload, line["pass"]) for peer in options.peers}
        flush()
        report(summary(line))
    workers.pool.terminate()


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError) as error:
        sys.exit(f"compare.py: {error}")
