#!/usr/bin/env python3
"""Times lossrt's linear cross entropy under several caps, and its peers, into one JSON file."""

from comparison import Comparison, attempt, parser_for
from linear_measure import PEERS, Shape, measure_lossrt, measure_peer
from linear_report import table
from measure import DTYPES

SHAPES = ["8192x4096x128256", "8192x2304x256000", "16384x896x151936", "65536x4096x128256"]
CAPS_MIB = [4096, 2048, 1024, 512, 256]


def shape(text: str) -> Shape:
    extents, _, dtype = text.partition(":")
    rows, features, classes = (int(extent) for extent in extents.split("x"))
    if dtype and dtype not in DTYPES:
        raise ValueError(dtype)
    return Shape(rows, features, classes, dtype or "bf16")


def main() -> None:
    parser = parser_for(__doc__, PEERS)
    add, shapes = parser.add_argument, [shape(text) for text in SHAPES]
    add("--shapes", nargs="+", type=shape, default=shapes, help="ROWSxFEATURESxCLASSES[:DTYPE]")
    add("--caps", nargs="*", type=int, default=CAPS_MIB, help="of the workspace, in MiB")
    add("--runners-up", type=int, default=0, help="candidates to time beside each cap's choice")
    options = parser.parse_args()
    peers, shapes, device = options.peers, options.shapes, options.device

    comparison, lines = Comparison(options, max(len(peers), 1)), []
    for one in shapes:
        ours = attempt(measure_lossrt, one, options.caps, options.runners_up, device)
        lines.append(one._asdict() | ours | {"peers": {}})
        comparison.save(shapes=lines)
    comparison.warm(measure_peer, ((peer, one, device) for one in shapes for peer in peers))
    for one, line in zip(shapes, lines, strict=True):
        line["peers"] = {peer: comparison.time(measure_peer, peer, one, device) for peer in peers}
        comparison.save(shapes=lines)
    comparison.pool.terminate()
    print(table(lines))


if __name__ == "__main__":
    main()
