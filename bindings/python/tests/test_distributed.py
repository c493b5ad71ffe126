"""Launches on_every_rank.py under torchrun, once for each back end and number of processes."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

RANKS_TESTS = Path(__file__).with_name("on_every_rank.py")


def launch(processes, backend, device, logs):
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={processes}"]
    command += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    # On a shared pipe the ranks' lines would run into each other.
    command += [f"--log-dir={logs}", "--redirects=3"]
    # After a failure the ranks' collectives no longer match, so the first one ends the run.
    command += ["-m", "pytest", "-qx", "--tb=short", "-p", "no:cacheprovider", str(RANKS_TESTS)]
    environment = os.environ | {"TEST_BACKEND": backend, "TEST_DEVICE": device}
    environment |= {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    run = subprocess.run(command, env=environment, text=True, capture_output=True)
    outputs = [
        each.read_text() + each.with_name("stderr.log").read_text()
        for each in sorted(logs.rglob("stdout.log"))
    ]
    report = "\n".join([*outputs, run.stderr])
    assert run.returncode == 0, f"a rank failed:\n{report}"
    summaries = re.findall(r"^\d+ passed(?:, \d+ skipped)?", report, re.MULTILINE)
    assert len(summaries) == processes, f"not every rank reported:\n{report}"
    print(f"\n{backend} on {device}, {processes} processes: {summaries[0]}")


@pytest.mark.parametrize("processes", [2, 4])
def test_gloo_ranks_give_the_unsharded_result(processes, device, tmp_path):
    launch(processes, "gloo", device, tmp_path)


def test_one_nccl_rank_gives_the_unsharded_result(gpu, tmp_path):
    launch(1, "nccl", gpu, tmp_path)
