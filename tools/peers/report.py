#!/usr/bin/env python3
"""Prints the results of compare.py as Markdown, and draws the chart of its sweep."""

import argparse
import json
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

Line = dict[str, Any]
#: The points of each label, colour and marker.
Series = dict[tuple[str, str, str], list[tuple[float, float]]]

OURS = ("lossrt", "#0072b2", "o")
PEERS = {
    "torch_eager": ("PyTorch eager", "#999999", "s"),
    "torch_compile": ("torch.compile", "#e69f00", "^"),
    "liger_kernel": ("Liger", "#009e73", "D"),
    "liger_cute": ("Liger, CuTe", "#f0e442", "d"),
    "liger_logits": ("Liger, on logits", "#56b4e9", "P"),
    "quack": ("quack", "#cc79a7", "v"),
    "trl": ("TRL", "#000000", "x"),
    "cut_cross_entropy": ("Cut Cross-Entropy", "#d55e00", "v"),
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
        return f"{result['time_us']:.1f}{'†' if 'wrong' in result else ''}"
    return "failed" if "error" in result else ""


def markdown(rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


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
    text = markdown(rows) + "\n\nTimes are in microseconds."
    if "†" in text:
        text += " † marks a wrong result, whose time counts all the same."
    ratios = [ratio for ratio in map(speedup, lines) if ratio]
    if ratios:
        text += (
            f" Over {len(ratios)} lines, lossrt has {statistics.geometric_mean(ratios):.2f} times"
            f" the speed of each line's best peer (geometric mean), and at least {min(ratios):.2f}."
        )
    return text


def series_of(line: Line) -> str:
    """A sweep's names are a series and a class count, as bf16_1000."""
    return str(line["name"].rpartition("_")[0])


def sweep_table(lines: list[Line]) -> str:
    rows = ["| Sweep | Pass | Points | Median | Lowest | At classes |", "| --- " * 6 + "|"]
    for series, which in sorted({(series_of(line), line["pass"]) for line in lines}):
        points = [
            (share(line, line["time_us"]) if "time_us" in line else 0, line["classes"])
            for line in lines
            if (series_of(line), line["pass"]) == (series, which)
        ]
        middle, (lowest, classes) = statistics.median(p for p, _ in points), min(points)
        rows.append(
            f"| {series} | {which} | {len(points)} | {middle:.1f}% | {lowest:.1f}% | {classes} |"
        )
    return "\n".join(rows)


def draw(
    path: Path,
    title: str,
    panels: dict[str, Series],
    floor: float,
    x_label: str,
    y_label: str,
    bottom: float = 0,
) -> None:
    # Imported here, since the tables need only the standard library.
    import matplotlib
    from matplotlib.figure import Figure

    figure, legend = Figure(figsize=(10, 3.8), layout="constrained"), {}
    row = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (name, series) in zip(row, panels.items(), strict=True):
        for (label, color, marker), points in series.items():
            if points:
                style = {"color": color, "marker": marker, "markersize": 4}
                (legend[label],) = axes.plot(*zip(*sorted(points), strict=True), **style)
        axes.axhline(floor, color="black", linewidth=0.6, linestyle="--")
        axes.set(xscale="log", xlabel=x_label)
        axes.set_title(name, fontsize="medium")
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    row[0].set(ylabel=y_label, ylim=(bottom, None))
    figure.suptitle(title)
    figure.legend(
        legend.values(),
        legend,
        loc="outside lower center",
        ncols=min(len(legend), 6),
        frameon=False,
    )
    # The same results then give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "lossrt", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def sweep_series(lines: list[Line], which: str) -> Series:
    series: Series = {style: [] for style in (*PEERS.values(), OURS)}
    for line in lines:
        if line["pass"] == which:
            for peer, result in (line.get("peers", {}) | {"lossrt": line}).items():
                if "time_us" in result:
                    point = line["classes"], share(line, result["time_us"])
                    series[PEERS.get(peer, OURS)].append(point)
    return series


def show(results: dict[str, Any], chart: Path | None) -> None:
    if results["workloads"]:
        print(f"\n{table(results['workloads'])}")
    if results["sweep"]:
        print(f"\n{sweep_table(results['sweep'])}")
    if chart:
        if not (lines := [line for line in results["sweep"] if series_of(line) == "bf16"]):
            sys.exit("--chart needs results with the sweep's series bf16")
        title = f"Cross entropy of bf16 logits, {results['machine']['device']}"
        names = {"Loss": "forward", "Loss and gradient": "train"}
        panels = {name: sweep_series(lines, which) for name, which in names.items()}
        draw(chart, title, panels, 100, "Classes", "Speed, % of the memory floor's")


def main(description: str | None, show: Callable[[dict[str, Any], Path | None], None]) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("results", type=Path)
    parser.add_argument("--chart", type=Path, help="the SVG file to write")
    options = parser.parse_args()
    try:
        results = json.loads(options.results.read_text())
        print("; ".join(f"{name}: {value}" for name, value in results["machine"].items()))
        show(results, options.chart)
    except (OSError, ValueError, KeyError) as error:
        sys.exit(f"{parser.prog}: the results are unreadable: {error!r}")


if __name__ == "__main__":
    main(__doc__, show)
