"""A linear model of a choice's wording, crossed with its question's.

Its features are hashed, and depend on no other question, so that all folds share them.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any
from zlib import crc32

import numpy as np
from scipy import optimize, sparse

from lightning_vqa.analysis.audit.guesses import by_weights
from lightning_vqa.chunking import even_parts
from lightning_vqa.data.corpus import Corpus
from lightning_vqa.data.ragged import Ragged
from lightning_vqa.text import tokenise

PENALTY = 1.0
_WIDTH = 1 << 21
_MEASURES = 4  # The first columns, which are not hashed.
_MOST_TRAINING_CHOICES = 400_000
_QUESTION_WORDS, _ANSWER_WORDS, _CROSSED_ANSWER_WORDS = 32, 24, 8  # Crossing long texts would take their product.


@dataclass(frozen=True, eq=False)
class Wording:
    """The features of every choice of some rows."""

    features: sparse.csr_array  # [choices, features]
    choices: Ragged  # For each row of the corpus, its lines of `features`.

    @classmethod
    def of(cls, corpus: Corpus, training: np.ndarray, rows: np.ndarray) -> "Wording":
        """For the rows to be guessed at, and as many of the training rows as keep the probe quick."""
        rows = np.union1d(rows, _sample(corpus, training))
        texts = ([corpus.table.column(name, part) for name in ("question", "choices")] for part in even_parts(rows))
        counts = np.zeros(len(corpus.table), np.int64)
        counts[rows] = corpus.table.choice_counts[rows]
        features = sparse.vstack([_features(*part) for part in texts], format="csr")
        features = features[:, _recurring(features)]
        return cls(features, Ragged.from_lengths(np.arange(counts.sum()), counts))

    def guess(self, corpus: Corpus, training: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Fit a softmax over each training question's choices, and guess at the rows."""
        training = _sample(corpus, training[np.diff(self.choices.offsets)[training] > 0])
        lines, counts = self.choices.take(training)
        features = self.features[lines]
        shared = _recurring(features)
        weights = _fit(features[:, shared].astype(float), counts, corpus.table.label[training])
        lines, counts = self.choices.take(rows)
        return by_weights(_softmax(self.features[lines][:, shared] @ weights, counts), corpus, rows)


def _sample(corpus: Corpus, rows: np.ndarray) -> np.ndarray:
    rows = np.random.default_rng(0).permutation(rows)
    return rows[corpus.table.choice_counts[rows].cumsum() <= _MOST_TRAINING_CHOICES]


def _recurring(features: sparse.csr_array) -> np.ndarray:
    """The columns that occur more than once. The others could only be memorised."""
    return np.flatnonzero(np.bincount(features.indices) > 1)


def _softmax(logits: np.ndarray, counts: np.ndarray) -> np.ndarray:
    starts = counts.cumsum() - counts
    odds = np.exp(logits - np.maximum.reduceat(logits, starts).repeat(counts))
    return odds / np.add.reduceat(odds, starts).repeat(counts)


def _fit(features: sparse.csr_array, counts: np.ndarray, labels: np.ndarray) -> np.ndarray:
    right = counts.cumsum() - counts + labels

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        errors = _softmax(features @ weights, counts)
        loss = -np.log(errors[right] + 1e-300).sum() + PENALTY / 2 * weights @ weights
        errors[right] -= 1
        return loss, errors @ features + PENALTY * weights

    start, options = np.zeros(features.shape[1]), {"maxiter": 100, "ftol": 1e-5, "maxcor": 5}
    return optimize.minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x


def _features(questions: list[str], choices: list[list[str]]) -> sparse.csr_array:
    owner = np.arange(len(questions)).repeat([len(own) for own in choices])  # Each choice's question.
    asked = [_ends(tokenise(question), _QUESTION_WORDS) for question in questions]
    texts = [choice for own in choices for choice in own]
    distinct, text = np.unique(np.array(texts, object), return_inverse=True)
    answers = [_ends(tokenise(answer), _ANSWER_WORDS) for answer in distinct]

    answer_letters, question_letters = _bags(answers, _letter_grams)[text], _bags(asked, _letter_grams)[owner]
    crossed = _cross(_bags(asked, _word_grams)[owner], _bags(answers, lambda own: own[:_CROSSED_ANSWER_WORDS])[text])
    fellows = sparse.csr_array((np.ones(len(owner)), (owner, np.arange(len(owner))))) @ answer_letters
    measures = [
        (_bags(answers, list)[text] * _bags(asked, list)[owner]).sum(1),  # Words that repeat the question's.
        (answer_letters * question_letters).sum(1),
        (answer_letters * fellows[owner]).sum(1) - 1,  # Decoys are often made by altering the right answer.
        np.log1p([len(choice) for choice in texts]),
    ]
    unhashed = sparse.csr_array(np.stack(measures, 1))
    unhashed.resize(crossed.shape)
    return (unhashed + _bags(answers, _word_grams)[text] + answer_letters + crossed).astype(np.float32)


def _ends(words: list[str], most: int) -> list[str]:
    return words if len(words) <= most else words[: most // 2] + words[-most // 2 :]


def _word_grams(words: list[str]) -> list[str]:
    return [*words, *map(" ".join, pairwise(["^", *words, "$"]))]


def _letter_grams(words: list[str]) -> list[str]:
    padded = [f"<{word[:20]}>" for word in words]
    return [f"#{word[start : start + 3]}" for word in padded for start in range(len(word) - 2)]


def _bags(texts: Sequence[list[str]], terms: Callable[[list[str]], Iterable[str]]) -> sparse.csr_array:
    """[texts, features]: each text's distinct terms, as a vector of unit length."""
    hashed = Ragged.from_lists(sorted({_column(crc32(term.encode())) for term in terms(own)}) for own in texts)
    lengths = np.diff(hashed.offsets)
    values = (np.maximum(lengths, 1) ** -0.5).repeat(lengths)
    return sparse.csr_array((values, hashed.values, hashed.offsets), (len(texts), _WIDTH))


def _cross(first: sparse.csr_array, second: sparse.csr_array) -> sparse.csr_array:
    """For each line, the product of every feature of the first with every feature of the second."""
    line = np.arange(first.shape[0]).repeat(np.diff(first.indptr))
    partners, counts = Ragged(np.arange(second.nnz), second.indptr).take(line)
    columns = _column(first.indices.astype(np.int64).repeat(counts) * 1_000_003 + second.indices[partners])
    return sparse.csr_array(
        (first.data.repeat(counts) * second.data[partners], (line.repeat(counts), columns)), first.shape
    )


def _column(hashed: Any) -> Any:
    return _MEASURES + hashed % (_WIDTH - _MEASURES)
