#!/usr/bin/env python3
"""Times lossrt's linear cross entropy under several caps, and its peers, into one JSON file."""

import argparse
import json
import multiprocessing
import os
import time
from multiprocessing.pool import AsyncResult
from pathlib import Path
from typing import Any

from linear_measure import PEERS, Result, Shape, attempt, measure_lossrt, measure_peer
from linear_report import table
from measure import DTYPES, describe_machine

SHAPES = ["8192x4096x128256", "8192x2304x256000", "16384x896x151936", "65536x4096x128256"]
CAPS_MIB = [4096, 2048, 1024, 512, 256]
WARM_UP_SECONDS = 90
MEASUREMENT_SECONDS = 30


def shape(text: str) -> Shape:
    extents, _, dtype = text.partition(":")
    rows, features, classes = (int(extent) for extent in extents.split("x"))
    if dtype and dtype not in DTYPES:
        raise ValueError(dtype)
    return Shape(rows, features, classes, dtype or "bf16")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--shapes", nargs="+", type=shape, help="ROWSxFEATURESxCLASSES[:DTYPE]")
    add("--caps", nargs="*", type=int, default=CAPS_MIB, help="of the workspace, in MiB")
    add("--runners-up", type=int, default=0, help="candidates to time beside each cap's choice")
    add("--peers", nargs="*", choices=list(PEERS), default=list(PEERS))
    add("--device", choices=["cuda", "cpu"], default="cuda")
    add("--output", type=Path, required=True, help="rewritten after each measurement")
    parser.set_defaults(shapes=[shape(text) for text in SHAPES])
    return parser.parse_args()


def outcome(task: "AsyncResult[Result]", seconds: float) -> Result:
    try:
        return task.get(max(seconds, 0))
    except Exception as error:  # noqa: BLE001, since a lost GPU context fails in any way
        return {"error": f"it crashed or hung: {error!r}"[:400]}


def main() -> None:
    options = parse_options()
    device = options.device
    # Each peer has a process, which keeps what it compiles, and whose crash costs only its figures.
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    workers = {peer: multiprocessing.get_context("spawn").Pool(1) for peer in options.peers}
    lines: list[dict[str, Any]] = []
    results = {"machine": describe_machine(device, "cut-cross-entropy"), "shapes": lines}

    def flush() -> None:
        partial = options.output.with_name(options.output.name + ".partial")
        partial.write_text(json.dumps(results, indent=1) + "\n")
        partial.replace(options.output)

    def start(peer: str, one: Shape, timed: bool) -> "AsyncResult[Result]":
        return workers[peer].apply_async(attempt, (measure_peer, peer, one, device, timed))

    for one in options.shapes:
        ours = attempt(measure_lossrt, one, options.caps, options.runners_up, device)
        lines.append(one._asdict() | ours | {"peers": {}})
        flush()

    deadline = time.monotonic() + WARM_UP_SECONDS
    compiled = [peer for peer in workers if peer != "torch_eager"]
    for task in [start(peer, one, False) for one in options.shapes for peer in compiled]:
        outcome(task, deadline - time.monotonic())
    for peer, worker in workers.items():
        for one, line in zip(options.shapes, lines, strict=True):
            task = start(peer, one, True)
            line["peers"][peer] = outcome(task, MEASUREMENT_SECONDS)
            flush()
            if not task.ready():
                break
        worker.terminate()
    print(table(lines))


if __name__ == "__main__":
    main()
