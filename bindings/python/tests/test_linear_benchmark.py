"""The benchmark of linear cross entropy, on the CPU. It is here since it needs this package."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

PEERS = Path(__file__).parents[3] / "tools/peers"


def script(folder, name, *words):
    line = [sys.executable, "-B", PEERS / name, *words]
    done = subprocess.run(line, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_each_cap_and_peer_is_checked_timed_and_charted(tmp_path):
    script(
        tmp_path,
        "linear_compare.py",
        *("--device", "cpu", "--shapes", "300x16x1031:f32", "--caps", "1", "0"),
        *("--peers", "torch_eager", "--output", "results.json"),
    )
    (line,) = json.loads((tmp_path / "results.json").read_text())["shapes"]
    whole, chunked = line["lossrt"]
    assert (whole["caps_mib"], chunked["caps_mib"]) == ([None], [1])
    assert chunked["memory_mib"] <= 1 < whole["memory_mib"]
    assert list(line["peers"]["torch_eager"]) == ["time_ms"]

    text = script(tmp_path, "linear_report.py", "results.json", "--chart", "chart.svg")
    assert "| lossrt `whole`, cap none |" in text
    assert "lossrt" in set(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())
