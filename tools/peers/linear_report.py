#!/usr/bin/env python3
"""Prints the results of linear_compare.py as Markdown, and charts time against memory."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import report

Line = dict[str, Any]

PEERS = report.PEERS | {"cut_cross_entropy": ("Cut Cross-Entropy", "#d55e00", "v")}


def title(line: Line) -> str:
    return f"{line['rows']} x {line['features']} x {line['classes']}, {line['dtype']}"


def name_of_ours(result: Line) -> str:
    caps = ", ".join(str(cap or "none") for cap in result["caps_mib"])
    return f"lossrt `{result['sku'].split('.')[4]}`" + (f", cap {caps}" if caps else "")


def sustained(line: Line, result: Line) -> float:
    """Against the blocks of bare products on either side, or for a peer against all of them."""
    return float(result.get("sustained", result["time_ms"] / line["products_ms"]))


def table(lines: list[Line]) -> str:
    rows = [["Shape", "Implementation", "ms", "Sustained", "Alternating", "MiB"]]
    rows.append(["---"] * 2 + ["---:"] * 4)
    for line in lines:
        products = line.get("products_ms")
        results = [("three bare products", {"time_ms": products}) if products else ("lossrt", line)]
        results += [(name_of_ours(result), result) for result in line.get("lossrt", [])]
        results += [(PEERS[peer][0], result) for peer, result in line["peers"].items()]
        for index, (name, result) in enumerate(results):
            figures = ["failed: " + " ".join(result.get("error", "").split())[:100], "", "", ""]
            if "time_ms" in result:
                figures = [
                    f"{result['time_ms']:.1f}",
                    f"{sustained(line, result):.2f}" if products else "",
                    f"{result['alternating']:.2f}" if "alternating" in result else "",
                    f"{result['memory_mib']:.0f}" if "memory_mib" in result else "",
                ]
            rows.append(["" if index else title(line), name, *figures])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def draw(lines: list[Line], device: str, path: Path) -> None:
    # Imported here, since the table needs only the standard library.
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.8), layout="constrained")
    panels = figure.subplots(1, len(lines), sharex=True, sharey=True, squeeze=False)[0]
    legend = {}
    for axes, line in zip(panels, lines, strict=True):
        series = [(("lossrt", "#0072b2", "o"), [x for x in line["lossrt"] if x["caps_mib"]])]
        series += [(PEERS[peer], [x]) for peer, x in line["peers"].items() if "memory_mib" in x]
        for (label, color, marker), results in series:
            # A logarithmic axis has no place for nothing.
            points = sorted((max(x["memory_mib"], 1), sustained(line, x)) for x in results)
            (legend[label],) = axes.plot(
                *zip(*points, strict=True), color=color, marker=marker, markersize=4
            )
        axes.axhline(1, color="black", linewidth=0.6, linestyle="--")
        axes.set(xscale="log", xlabel="MiB beyond inputs and gradients")
        axes.set_title(title(line), fontsize="medium")
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set(ylabel="Sustained time, in three bare products", ylim=(0, None))
    figure.suptitle(f"Linear cross entropy, forward and backward, {device}")
    figure.legend(
        legend.values(), legend, loc="outside lower center", ncols=len(legend), frameon=False
    )
    # The same results then give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "lossrt", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--chart", type=Path, help="the SVG file to write")
    options = parser.parse_args()
    results = json.loads(options.results.read_text())
    print("; ".join(f"{name}: {value}" for name, value in results["machine"].items()))
    print(f"\n{table(results['shapes'])}")
    if options.chart:
        timed = [line for line in results["shapes"] if "lossrt" in line]
        draw(timed, results["machine"]["device"], options.chart)


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError, KeyError) as error:
        sys.exit(f"linear_report.py: the results are unreadable: {error!r}")
