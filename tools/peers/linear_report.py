#!/usr/bin/env python3
"""Prints the results of linear_compare.py as Markdown, and charts time against memory."""

from pathlib import Path
from typing import Any

from report import OURS, PEERS, Line, Series, draw, main, markdown

CHARTED_CASES = 5
SLOWEST_CHARTED = 2  # of the peers


def table(lines: list[Line]) -> str:
    rows = [
        ["Case", "Implementation", "Setting", "Over products", "MiB", "Errors of the gradients"]
    ]
    rows.append(["---"] * 3 + ["---:"] * 3)
    for line in lines:
        products = f"{line['products_ms']:.1f} ms" if "products_ms" in line else line["error"]
        rows.append([line["name"], "bare products", "", products, "", ""])
        for name, settings in line.get("results", {}).items():
            for setting, result in settings.items():
                if "over_products" in result:
                    errors = ", ".join(f"{error:.1e}" for error in result["errors"])
                    figures = (
                        f"{result['over_products']:.2f}",
                        f"{result['memory_mib']:.0f}",
                        errors,
                    )
                else:
                    reason = result.get("error") or result["unsupported"]
                    figures = "failed: " + " ".join(reason.split())[:100], "", ""
                rows.append(["", PEERS.get(name, OURS)[0], setting, *figures])
    return markdown(rows)


def series(line: Line) -> Series:
    found: Series = {}
    for name, settings in line["results"].items():
        for setting, result in settings.items():
            if "over_products" in result and (
                name == "lossrt" or result["over_products"] <= SLOWEST_CHARTED
            ):
                style = PEERS.get(name, OURS)
                if "16-bit" in setting:
                    style = f"{style[0]}, 16-bit sums", "#56b4e9", style[2]
                # A logarithmic axis has no place for nothing.
                point = max(result["memory_mib"], 1), result["over_products"]
                found.setdefault(style, []).append(point)
    return found


def show(results: dict[str, Any], chart: Path | None) -> None:
    print(f"\n{table(results['shapes'])}")
    if chart:
        heading = f"Linear cross entropy, {results['machine']['device']}"
        lines = [line for line in results["shapes"] if "results" in line][:CHARTED_CASES]
        panels = {line["name"]: series(line) for line in lines}
        draw(chart, heading, panels, 1, "MiB", "Time over the bare products'", bottom=0.9)


if __name__ == "__main__":
    main(__doc__, show)
