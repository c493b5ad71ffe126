"""The workload lists that `lossrt bench` reads, as far as the peers can run them."""

import csv
from dataclasses import dataclass
from pathlib import Path

DIVERGENCES = ("forward_kl", "reverse_kl", "jensen_shannon")
_OFF = {"", "0"}
_OPTIONS_OFF = {
    "layout": {"", "contiguous"},
    "index_type": {"", "i64"},
    "class_weights": _OFF,
    "entropy": _OFF,
    "argmax": _OFF,
    "z_loss": _OFF,
    "logit_scale": {"", "1"},
    **dict.fromkeys(("weights", "pos_weights", "targets_gradient"), _OFF),
    **{name: {""} for name in ("beta", "delta", "alpha", "gamma")},
}


@dataclass(frozen=True)
class Workload:
    name: str
    loss: str
    rows: int
    classes: int
    inner: int
    dtype: str
    targets: str
    ignored: float
    smoothing: float
    softcap: float
    temperature: float
    has_other_options: bool

    @property
    def is_divergence(self) -> bool:
        return self.loss in DIVERGENCES


def read_workloads(path: Path) -> list[Workload]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        lines = csv.DictReader(line for line in file if not line.startswith("#"))
        try:
            return [_workload(line) for line in lines]
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path}: line {lines.line_num}: missing or bad {error}") from error


def _workload(line: dict[str, str]) -> Workload:
    loss = line["loss"].replace("-", "_")
    return Workload(
        name=line["name"],
        loss=loss,
        rows=int(line["rows"]),
        classes=int(line["classes"]),
        inner=int(line.get("inner") or 1),
        dtype=line["dtype"],
        targets=line.get("targets") or ("index" if loss == "cross_entropy" else "dense"),
        ignored=float(line.get("ignored") or 0),
        smoothing=float(line.get("smoothing") or 0),
        softcap=float(line.get("softcap") or 0),
        temperature=float(line.get("temperature") or 1),
        has_other_options=any(line.get(key, "") not in off for key, off in _OPTIONS_OFF.items()),
    )
