"""Ways to answer a multiple-choice question without understanding it."""

from collections import Counter

import numpy as np

from lightning_vqa.chunking import even_parts
from lightning_vqa.data.corpus import Corpus
from lightning_vqa.text import fold
from lightning_vqa.training.scoring import Preference


def chance(corpus: Corpus, training: np.ndarray) -> Preference:
    return lambda choices: [0] * len(choices)


def frequency(corpus: Corpus, training: np.ndarray) -> Preference:
    """How often a text was right when it was offered (Chao et al. 2018), smoothed towards chance."""
    offered: Counter[str] = Counter()
    right: Counter[str] = Counter()
    for rows in even_parts(training):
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
