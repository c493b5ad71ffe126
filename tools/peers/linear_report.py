#!/usr/bin/env python3
"""Prints the results of linear_compare.py as Markdown, and charts time against memory."""

from pathlib import Path
from typing import Any

from report import OURS, PEERS, Line, Series, draw, main, markdown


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
    return markdown(rows)


def series(line: Line) -> Series:
    results = {OURS: [each for each in line["lossrt"] if each["caps_mib"]]}
    results |= {PEERS[peer]: [each] for peer, each in line["peers"].items() if "memory_mib" in each}
    # A logarithmic axis has no place for nothing.
    return {
        style: [(max(each["memory_mib"], 1), sustained(line, each)) for each in found]
        for style, found in results.items()
    }


def show(results: dict[str, Any], chart: Path | None) -> None:
    print(f"\n{table(results['shapes'])}")
    if chart:
        heading = f"Linear cross entropy, forward and backward, {results['machine']['device']}"
        panels = {title(line): series(line) for line in results["shapes"] if "lossrt" in line}
        labels = "MiB beyond inputs and gradients", "Sustained time, in three bare products"
        draw(chart, heading, panels, 1, *labels)


if __name__ == "__main__":
    main(__doc__, show)
