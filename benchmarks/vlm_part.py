"""Zero-shot and tuned accuracy of SmolVLM-256M on 40 photos of a data set: those with the most questions."""

import argparse
import sys
import tempfile
from contextlib import redirect_stdout

import numpy as np
import pandas as pd

from lightning_vqa import VQAData, train
from lightning_vqa.analysis.tables import format_table, percent
from lightning_vqa.process import tune_process

PHOTOS = {"train": 16, "val": 4, "test": 20}
OPTIONS = {"model.network.model": "HuggingFaceTB/SmolVLM-256M-Instruct", "blind_baseline": False, "wandb": False}
SCORES = "zero_shot_accuracy", "accuracy", "accuracy_low", "accuracy_high"


def questions(data, split):
    table, rows = data.corpus.table, data.splits[split]
    photos = np.argsort(-np.bincount(table.image[rows]), kind="stable")[: PHOTOS[split]]
    contents = dict(data.source.images(data.root).read([table.image_names[photo] for photo in photos]))
    for row in table.arrow.take(rows[np.isin(table.image[rows], photos)]).to_pylist():
        own = {"split": split, "image": contents[row["image"]], "question": row["question"]}
        yield own | {"answer": row["answers"][0]} | ({"choices": row["choices"]} if row["choices"] else {})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="Anything that `fit` takes.")
    data = VQAData(parser.parse_args().data)
    frame = pd.DataFrame(row for split in PHOTOS for row in questions(data, split))
    with tempfile.TemporaryDirectory() as out, redirect_stdout(sys.stderr):
        metrics = train(frame, "vlm", OPTIONS, out=out).metrics
    counts, scores = frame["split"].value_counts(), [percent(metrics[f"test/{name}"]) for name in SCORES]
    row = [counts["train"], counts["test"], metrics["best_epoch"], *scores]
    print(format_table(["train", "test", "best_epoch", *SCORES], [row]))


if __name__ == "__main__":
    tune_process()
    main()
