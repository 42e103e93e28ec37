"""Test accuracy against the number of training questions, with whatever `train` chooses for each amount."""

import argparse
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import pandas as pd

from lightning_vqa import train
from lightning_vqa.analysis.tables import format_table, percent
from lightning_vqa.process import tune_process

SCORES = "accuracy", "accuracy_low", "accuracy_high", "blind_accuracy", "majority_accuracy"


def read(folder, split):
    frame = pd.read_csv(folder / f"{split}.csv", dtype=str, keep_default_na=False)
    return frame.assign(image=[str(folder / name) for name in frame["image"]], split=split)


def scores(folder, count):
    """The first `count` training questions, which keeps each photo's together, and all of test."""
    frame = pd.concat([read(folder, "train")[:count], read(folder, "test")], ignore_index=True)
    with tempfile.TemporaryDirectory() as out, redirect_stdout(sys.stderr):
        metrics = train(frame, options={"wandb": False}, out=out).metrics
    return [percent(metrics[f"test/{name}"]) for name in SCORES]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="It holds train.csv, test.csv and their images.")
    parser.add_argument("counts", type=int, nargs="*", default=[200, 1000])
    options = parser.parse_args()
    rows = [[count, *scores(options.folder.resolve(), count)] for count in options.counts]
    print(format_table(["questions", *SCORES], rows))


if __name__ == "__main__":
    tune_process()
    main()
