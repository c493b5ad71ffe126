#!/usr/bin/env python3
"""Saves distilgpt2's logits for a paragraph, and the token that follows each position."""

import argparse
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "distilbert/distilgpt2"
PARAGRAPH = (
    "The ferry left the harbour an hour late, because the fog would not lift. Most of the"
    " passengers stayed below and drank coffee, but one old man stood at the rail and counted the"
    " buoys as they passed. He had made the crossing every week for forty years, and he knew the"
    " way better than the captain."
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write logits.npy and targets.npy")
    parser.add_argument("--last", type=int, default=0, help="keep only this many positions")
    options = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    tokens = torch.tensor(tokenizer.encode(PARAGRAPH))
    with torch.no_grad():
        logits = AutoModelForCausalLM.from_pretrained(MODEL)(tokens[None]).logits[0]
    logits, targets = logits[:-1][-options.last :], tokens[1:][-options.last :]

    options.folder.mkdir(parents=True, exist_ok=True)
    np.save(options.folder / "logits.npy", logits.numpy())
    np.save(options.folder / "targets.npy", targets.numpy())
    loss = torch.nn.functional.cross_entropy(logits.double(), targets)
    print(f"{len(targets)} rows for {tokenizer.decode(targets)!r}; mean loss {loss:.7f}")


if __name__ == "__main__":
    main()
