#!/usr/bin/env python3
"""Prints the results of compare.py as Markdown, and draws the chart of its sweep."""

import argparse
import json
import statistics
import sys
from pathlib import Path
from typing import Any

from workloads import PASSES

Line = dict[str, Any]

PEERS = {
    "torch_eager": ("PyTorch eager", "#999999", "s"),
    "torch_compile": ("torch.compile", "#e69f00", "^"),
    "liger_kernel": ("Liger", "#009e73", "D"),
    "liger_logits": ("Liger, on logits", "#56b4e9", "P"),
    "quack": ("quack", "#cc79a7", "v"),
}


def peer_times(line: Line) -> dict[str, float]:
    results = line.get("peers", {})
    return {peer: result["time_us"] for peer, result in results.items() if "time_us" in result}


def peers_in(lines: list[Line]) -> list[str]:
    return [peer for peer in PEERS if any(peer in peer_times(line) for line in lines)]


def share(line: Line, time_us: float) -> float:
    return float(100 * line["floor_us"] / time_us)


def speedup(line: Line) -> float | None:
    times = peer_times(line).values()
    return min(times) / line["time_us"] if times and "time_us" in line else None


def cell(result: dict[str, Any]) -> str:
    if "time_us" in result:
        return f"{result['time_us']:.1f}"
    return "failed" if "error" in result else ""


def table(lines: list[Line]) -> str:
    peers = peers_in(lines)
    titles = [PEERS[peer][0] for peer in peers]
    rows = [["Workload", "Pass", "Floor", "lossrt", "Of floor", *titles, "Best peer / lossrt"]]
    rows.append(["---", "---"] + ["---:"] * (len(rows[0]) - 2))
    for line in lines:
        of_floor = f"{share(line, line['time_us']):.1f}%" if "time_us" in line else ""
        others = [cell(line.get("peers", {}).get(peer, {})) for peer in peers]
        ratio = speedup(line)
        figures = [f"{line['floor_us']:.1f}", cell(line), of_floor, *others]
        rows.append([line["name"], line["pass"], *figures, f"{ratio:.2f}" if ratio else ""])
    text = "\n".join(f"| {' | '.join(row)} |" for row in rows) + "\n\nTimes are in microseconds."
    ratios = [ratio for ratio in map(speedup, lines) if ratio]
    if ratios:
        text += (
            f" Over {len(ratios)} lines, lossrt has {statistics.geometric_mean(ratios):.2f} times"
            f" the speed of each line's best peer (geometric mean), and at least {min(ratios):.2f}."
        )
    return text


def sweep_table(lines: list[Line]) -> str:
    rows = ["| Sweep | Pass | Points | Median | Lowest | At classes |", "| --- " * 6 + "|"]
    for dtype, which in sorted({(line["dtype"], line["pass"]) for line in lines}):
        points = [
            (share(line, line["time_us"]) if "time_us" in line else 0, line["classes"])
            for line in lines
            if (line["dtype"], line["pass"]) == (dtype, which)
        ]
        middle, (lowest, classes) = statistics.median(p for p, _ in points), min(points)
        rows.append(
            f"| {dtype} | {which} | {len(points)} | {middle:.1f}% | {lowest:.1f}% | {classes} |"
        )
    return "\n".join(rows)


def draw(lines: list[Line], device: str, path: Path) -> None:
    # Imported here, since the tables need only the standard library.
    import matplotlib
    from matplotlib.figure import Figure

    lines = sorted((line for line in lines if line["dtype"] == "bf16"), key=lambda x: x["classes"])
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    panels = figure.subplots(1, len(PASSES), sharey=True)
    for axes, which, title in zip(panels, PASSES, ("Loss", "Loss and gradient"), strict=True):
        shown = [line for line in lines if line["pass"] == which]
        ours = [(x["classes"], share(x, x["time_us"])) for x in shown if "time_us" in x]
        axes.plot(*zip(*ours, strict=True), ".-", color="#0072b2", label="lossrt", zorder=3)
        for peer in peers_in(shown):
            label, color, marker = PEERS[peer]
            timed = [x for x in shown if peer in peer_times(x)]
            shares = [share(x, peer_times(x)[peer]) for x in timed]
            classes = [x["classes"] for x in timed]
            axes.plot(classes, shares, color=color, marker=marker, markersize=4, label=label)
        axes.axhline(100, color="black", linewidth=0.6, linestyle="--")
        axes.set(xscale="log", xlabel="Classes", title=title)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set(ylabel="Speed, % of the memory floor's", ylim=(0, None))
    figure.suptitle(f"Cross entropy of bf16 logits, {device}")
    handles, labels = panels[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    # The same results then give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "lossrt", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--chart", type=Path, help="the SVG file to write")
    options = parser.parse_args()
    results = json.loads(options.results.read_text())
    if options.chart and not any(line["dtype"] == "bf16" for line in results["sweep"]):
        parser.error("--chart needs results with a sweep in bf16")

    print("; ".join(f"{name}: {value}" for name, value in results["machine"].items()))
    if results["workloads"]:
        print(f"\n{table(results['workloads'])}")
    if results["sweep"]:
        print(f"\n{sweep_table(results['sweep'])}")
    if options.chart:
        draw(results["sweep"], results["machine"]["device"], options.chart)


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError, KeyError) as error:
        sys.exit(f"report.py: the results are unreadable: {error!r}")
