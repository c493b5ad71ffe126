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
    ours, eager = line["results"]["lossrt"], line["results"]["torch_eager"][""]
    for result in (ours["no cap"], ours["1 MiB"], ours["1 MiB, 16-bit sums"], eager):
        assert result["over_products"] > 0
        assert max(result["errors"]) < 1e-5
    assert "at least" in ours["0 MiB"]["error"]

    text = script(tmp_path, "linear_report.py", "results.json", "--chart", "chart.svg")
    assert "| lossrt | no cap |" in text
    assert "lossrt" in set(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())
