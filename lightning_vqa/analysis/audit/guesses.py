"""What a probe makes of some questions, as one record for each."""

from collections.abc import Sequence

import numpy as np

from lightning_vqa.data.corpus import Corpus

GUESS = np.dtype(
    [
        ("answer", object),
        ("confidence", float),  # The probability of that answer.
        ("right", float),  # The probability of the right answer.
        ("score", float),  # A tie scores what a random pick among the tied would, on average.
    ]
)


def guesses(*columns: Sequence | np.ndarray) -> np.ndarray:
    """From a column for each field of `GUESS`."""
    made = np.empty(len(columns[0]), GUESS)
    for name, column in zip(GUESS.names or (), columns, strict=True):
        made[name] = column
    return made


def offered(counts: np.ndarray) -> np.ndarray:
    """[questions, most choices]: the places that hold a choice."""
    return np.arange(counts.max()) < counts[:, None]


def by_weights(weights: np.ndarray, corpus: Corpus, rows: np.ndarray) -> np.ndarray:
    """From a weight for each choice of each of the rows, end to end, to which its probability is proportional."""
    table, places = corpus.table, offered(corpus.table.choice_counts[rows])
    probabilities = np.zeros(places.shape)
    probabilities[places] = weights
    probabilities /= probabilities.sum(1, keepdims=True)
    highest = probabilities.max(1)
    is_best = (probabilities >= highest[:, None] * (1 - 1e-9)).tolist()
    tied = [
        [choice for choice, best in zip(choices, own, strict=False) if best]
        for choices, own in zip(table.column("choices", rows), is_best, strict=True)
    ]
    right = probabilities[np.arange(len(rows)), table.label[rows]]
    return guesses([min(own) for own in tied], highest, right, corpus.score(rows, tied))
