"""The peer benchmark on the CPU, and its report."""

import json
import subprocess
import sys
from xml.etree import ElementTree

WORKLOADS = """name,loss,rows,classes,inner,dtype,targets,ignored,smoothing,softcap,entropy
options,cross_entropy,64,100,1,bf16,index,0.5,0.1,30,
soft,cross_entropy,64,100,1,f32,soft,0,0,0,
image,cross_entropy,2,19,64,f32,index,0.1,0,0,
pointwise,smooth_l1,64,100,1,f32,dense,0,0,0,
policy,cross_entropy,64,100,1,f32,index,0,0,0,1
"""
OTHERS = """name,loss,rows,classes,dtype,temperature
left_out,mse,64,100,f32,
bce,bce_with_logits,64,100,f32,
focal,sigmoid_focal,64,100,bf16,
forward,forward_kl,64,100,bf16,2
reverse,reverse_kl,64,100,f32,
js,jensen_shannon,64,100,bf16,
"""


def script(lossrt, name, *words):
    line = [sys.executable, "-B", lossrt.root / "tools/peers" / name, *words]
    done = subprocess.run(line, cwd=lossrt.folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def compared(lossrt, *words):
    script(
        lossrt,
        "compare.py",
        *("--lossrt", lossrt.build / "lossrt", "--device", "cpu", "--jobs", "1"),
        *("--peers", "torch_eager", "--output", "results.json", "--workloads", *words),
    )
    return json.loads((lossrt.folder / "results.json").read_text())["workloads"]


def test_comparison_merges_lossrt_with_each_peer_that_offers_a_line(lossrt):
    (lossrt.folder / "list.csv").write_text(WORKLOADS)
    (lossrt.folder / "others.csv").write_text(OTHERS)
    names = "options,soft,image,pointwise,policy,bce,focal,forward,reverse,js"
    lines = compared(lossrt, "list.csv", "others.csv", "--only", names)
    assert all({"time_us", "floor_us"} <= line.keys() for line in lines)
    outcomes = [(line["name"], *line["peers"]["torch_eager"]) for line in lines]
    expected = [(n, "unsupported" if n == "policy" else "time_us") for n in names.split(",")]
    assert outcomes[::2] == outcomes[1::2] == expected


def test_a_peer_whose_f16_sum_overflows_is_timed_and_marked(lossrt):
    (lossrt.folder / "list.csv").write_text(
        "name,loss,rows,classes,dtype\nlong,cross_entropy,70000,4,f16\n"
    )
    lines = compared(lossrt, "list.csv")
    assert [[*line["peers"]["torch_eager"]] for line in lines] == 2 * [["wrong", "time_us"]]


def test_report_compares_with_the_best_peer_that_ran(lossrt):
    def line(which, eager, liger):
        shared = {"name": "bf16_10", "classes": 10, "floor_us": 9, "time_us": 10}
        return shared | {"pass": which, "peers": {"torch_eager": eager, "liger_kernel": liger}}

    lines = [
        line("forward", {"time_us": 50}, {"time_us": 20, "wrong": "it is NaN"}),
        line("train", {"time_us": 80}, {"error": "it crashed"}),
    ]
    results = {"machine": {"device": "a GPU"}, "workloads": lines, "sweep": lines}
    (lossrt.folder / "results.json").write_text(json.dumps(results))
    text = script(lossrt, "report.py", "results.json", "--chart", "chart.svg")
    assert "| bf16_10 | forward | 9.0 | 10.0 | 90.0% | 50.0 | 20.0† | 2.00 |" in text
    assert "| bf16_10 | train | 9.0 | 10.0 | 90.0% | 80.0 | failed | 8.00 |" in text
    assert "| bf16 | train | 1 | 90.0% | 90.0% | 10 |" in text
    assert "4.00 times" in text
    labels = set(ElementTree.parse(lossrt.folder / "chart.svg").getroot().itertext())
    assert {"lossrt", "PyTorch eager", "Liger"} <= labels
