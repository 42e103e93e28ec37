"""Ways to answer a multiple-choice question without understanding it."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from lightning_vqa.data.batches import Prediction
from lightning_vqa.data.corpus import Corpus
from lightning_vqa.text import fold
from lightning_vqa.training.scoring import Predictions

Preference = Callable[[list[str]], list[float]]  # A question's choices, to a score for each.


def chance(corpus: Corpus, training: np.ndarray) -> Preference:
    return lambda choices: [0] * len(choices)


def frequency(corpus: Corpus, training: np.ndarray) -> Preference:
    """How often a text was right when it was offered (Chao et al. 2018), smoothed towards chance."""
    offered: Counter[str] = Counter()
    right: Counter[str] = Counter()
    for rows in np.array_split(training, len(training) // 10_000 + 1):
        for choices, label in zip(corpus.column("choices", rows), corpus.label[rows], strict=True):
            offered.update(map(fold, choices))
            right[fold(choices[label])] += 1
    prior = right.total() / offered.total()
    return lambda choices: [(right[choice] + prior) / (offered[choice] + 1) for choice in map(fold, choices)]


def longest(corpus: Corpus, training: np.ndarray) -> Preference:
    return lambda choices: [len(choice) for choice in choices]


def position(corpus: Corpus, training: np.ndarray) -> Preference:
    """Where the right answer most often stands, among questions with as many choices."""
    counts = Counter(zip(corpus.choice_counts[training].tolist(), corpus.label[training].tolist(), strict=True))
    return lambda choices: [counts[len(choices), place] for place in range(len(choices))]


def apply(preference: Preference, corpus: Corpus, rows: np.ndarray) -> Predictions:
    predictions = {}
    for row, choices in zip(rows.tolist(), corpus.column("choices", rows), strict=True):
        best = max(scores := preference(choices))
        predictions[row] = Prediction([c for c, score in zip(choices, scores, strict=True) if score == best], 0)
    return predictions
