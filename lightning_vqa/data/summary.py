"""The few lines about the data that are printed before training."""

from itertools import islice

import numpy as np

from lightning_vqa.data.corpus import Corpus
from lightning_vqa.data.splits import Splits


def describe(title: str, corpus: Corpus, splits: Splits, photos: np.ndarray, readable: np.ndarray) -> str:
    def size(rows: np.ndarray) -> str:
        images = f" on {len(np.unique(photos[rows])):,} images" if corpus.image_names else ""
        return f"{len(rows):,} questions{images}"

    lines = [f"{title}: {size(np.arange(len(corpus)))}", *splits.notes]
    training = splits.rows.get("train", np.empty(0, int))
    for name, rows in splits.rows.items():
        facts = [size(rows)]
        if name != "train" and corpus.image_names and len(shared := np.intersect1d(photos[rows], photos[training])):
            facts.append(f"{len(shared):,} of these images are also in train")
        if not corpus.labelled[rows].any():
            facts.append("no answers")
        if unreadable := (~readable[rows]).sum():
            facts.append(f"{unreadable:,} with a bad image {'are left out' if name == 'train' else 'count as wrong'}")
        lines.append(f"{name}: {'; '.join(facts)}")
    if counts := corpus.answer_counts(training):
        total = sum(counts.values())
        common = (f"{answer[:30]!r} {count / total:.0%}" for answer, count in islice(counts.items(), 5))
        lines.append(f"most common answers: {', '.join(common)}")
    return "\n  ".join(lines)
