"""The few lines about the data that are shown before training."""

from itertools import islice

import numpy as np

from lightning_vqa.data.corpus import Corpus
from lightning_vqa.data.splits import Splits


def describe(corpus: Corpus, splits: Splits) -> str:
    """What was read, each split's size and overlap with train, and the most common answers."""
    table, source = corpus.table, corpus.source

    def photos(rows: np.ndarray) -> np.ndarray:
        return np.unique(corpus.photos[rows[table.has_image[rows]]])

    def size(rows: np.ndarray) -> str:
        return f"{len(rows):,} questions" + (f" on {len(photos(rows)):,} images" if table.image_names else "")

    everything = np.arange(len(table))
    lines = [f"{source.title}: {size(everything)}", *source.notes(corpus.root, corpus.choices)]
    if copies := len(table.image_names) - len(photos(everything)):
        lines.append(f"{copies:,} more images are copies of these, and count as the same photos.")
    lines += splits.notes
    training = splits.rows.get("train", everything[:0])
    for name, rows in splits.rows.items():
        facts = [size(rows)]
        if name != "train" and (shared := len(np.intersect1d(photos(rows), photos(training)))):
            facts.append(f"{shared:,} of these images are also in train")
        if not table.labelled[rows].any():
            facts.append("no answers")
        lines.append(f"{name}: {'; '.join(facts)}")
    if counts := table.answer_counts(training):
        total = sum(counts.values())
        common = (f"{answer[:30]!r} {count / total:.0%}" for answer, count in islice(counts.items(), 5))
        lines.append(f"most common answers: {', '.join(common)}")
    return "\n  ".join(lines)
