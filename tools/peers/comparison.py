"""What the comparisons share: the processes that run the peers, and the file of results."""

import argparse
import functools
import gc
import importlib.metadata
import json
import multiprocessing
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch

Result = dict[str, Any]
#: Its last argument says whether to time. If not it runs once, which fills the compilers' caches.
Measure = Callable[..., Result]

PACKAGES = ("torch", "triton", "liger-kernel", "quack-kernels", "trl", "cut-cross-entropy")
WARM_UP_SECONDS = 180
MEASUREMENT_SECONDS = 90


class UnsupportedError(Exception):
    """The peer does not offer this workload, or is not installed."""


def attempt(measure: Measure, *arguments: object) -> Result:
    """A failure gives `unsupported` or `error`, and `poisoned` if the GPU's context is lost."""
    try:
        result = measure(*arguments)
    except UnsupportedError as error:
        result = {"unsupported": str(error)}
    except Exception as error:  # noqa: BLE001, since a peer may raise anything
        result = {"error": f"{type(error).__name__}: {error}"[:400]}
    if torch.cuda.is_initialized():
        # Other processes need the memory next.
        gc.collect()
        try:
            torch.cuda.synchronize()
            torch.cuda.empty_cache()
        except RuntimeError:
            result["poisoned"] = True
    return result


def _settle_worker() -> None:
    """Hides PyTorch's modules from the collection after each measurement, which they would slow."""
    importlib.import_module("torch._inductor.compile_fx")
    gc.freeze()


def _describe_machine(device: str) -> dict[str, str]:
    machine = {"device": torch.cuda.get_device_name() if device == "cuda" else "host"}
    for package in PACKAGES:
        try:
            machine[package] = importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            machine[package] = "not installed"
    return machine


def parser_for(description: str | None, peers: Iterable[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--peers", nargs="*", choices=list(peers), default=list(peers))
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--output", type=Path, required=True, help="rewritten as the run goes")
    return parser


class Comparison:
    """Peers run in other processes, so that a crash or a hang costs one figure and not the run."""

    def __init__(self, options: argparse.Namespace, workers: int) -> None:
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # the workers are the parallelism
        self.pool = multiprocessing.get_context("spawn").Pool(workers, _settle_worker)
        self.output: Path = options.output
        self.device: str = options.device

    @functools.cached_property
    def machine(self) -> dict[str, str]:
        return self.pool.apply(_describe_machine, (self.device,))

    def warm(self, measure: Measure, tasks: Iterable[tuple[Any, ...]]) -> None:
        """Each task begins with its peer's name."""
        # The longest compilations start first, so that the workers finish together.
        ordered = sorted(tasks, key=lambda task: task[0] != "torch_compile")
        calls = [(measure, *task, False) for task in ordered if task[0] != "torch_eager"]
        self._run(calls, WARM_UP_SECONDS)

    def time(self, measure: Measure, *task: object) -> Result:
        return self._run([(measure, *task, True)], MEASUREMENT_SECONDS)[0]

    def save(self, **results: object) -> None:
        partial = self.output.with_name(self.output.name + ".partial")
        partial.write_text(json.dumps({"machine": self.machine, **results}, indent=1) + "\n")
        partial.replace(self.output)

    def _run(self, calls: list[tuple[Any, ...]], seconds: float) -> list[Result]:
        try:
            results = self.pool.starmap_async(attempt, calls, chunksize=1).get(seconds)
        except multiprocessing.TimeoutError:
            results = [{"error": "it crashed or hung", "poisoned": True}]
        if any(result.pop("poisoned", False) for result in results):
            self.pool.terminate()
            self.pool = multiprocessing.get_context("spawn").Pool(1, _settle_worker)
        return results
