"""Uncertainty and per-answer figures.

Questions about one photo or patient are not independent, so groups are the unit. Every interval and test here is
the exact binomial one, on the number of independent questions that the groups are worth (Korn and Graubard, 1998).
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from lightning_vqa.text import fold

_TAIL = 0.025


class Difference(NamedTuple):
    """A difference of mean scores, with its 95% interval and two-sided p-value."""

    difference: float
    low: float
    high: float
    p_value: float


def interval(scores: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """The 95% interval of the mean of scores between 0 and 1."""
    right, wrong = _effective_counts(scores, groups)
    low = special.betaincinv(right, wrong + 1, _TAIL) if right else 0
    high = special.betaincinv(right + 1, wrong, 1 - _TAIL) if wrong else 1
    return float(low), float(high)


def p_above_zero(gains: np.ndarray, groups: np.ndarray) -> float:
    """The one-sided p-value of the mean of gains between -1 and 1."""
    wins, losses = _effective_counts((gains + 1) / 2, groups)
    return float(special.betainc(wins, losses + 1, 0.5)) if wins > losses + 1e-6 else 1.0


def paired_difference(first: np.ndarray, second: np.ndarray, groups: np.ndarray) -> Difference:
    """By how much the `first` scores beat the `second`, on the same questions."""
    gains = np.subtract(first, second, dtype=np.float64)
    low, high = interval((gains + 1) / 2, groups)
    p_value = 2 * min(p_above_zero(gains, groups), p_above_zero(-gains, groups))
    return Difference(float(gains.mean()), 2 * low - 1, 2 * high - 1, min(p_value, 1.0))


def per_answer(predictions: Sequence[Sequence[str]], truths: Sequence[str]) -> tuple[dict[str, dict], float]:
    """Each right answer's count and recall, most common first, and macro-F1 over the right answers."""
    counts = Counter(map(fold, truths))
    hits: dict[str, float] = dict.fromkeys(counts, 0.0)
    predicted = hits.copy()
    for tied, truth in zip(predictions, truths, strict=True):
        for answer in map(fold, tied):
            if answer in counts:
                predicted[answer] += 1 / len(tied)
                hits[answer] += (answer == fold(truth)) / len(tied)
    macro_f1 = float(np.mean([2 * hits[answer] / (count + predicted[answer]) for answer, count in counts.items()]))
    return {
        answer: {"count": count, "recall": hits[answer] / count} for answer, count in counts.most_common()
    }, macro_f1


def _effective_counts(scores: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """The right and the wrong answers of an independent sample that would be as telling as these scores."""
    index = np.unique(groups, return_inverse=True)[1]
    totals, sizes = np.bincount(index, scores), np.bincount(index)
    mean = float(np.clip(totals.sum() / sizes.sum(), 0, 1))
    # What the sample is worth at worst, when each group is all right or all wrong (Kish's effective size).
    worth = least = float(sizes.sum() ** 2 / (sizes**2).sum())
    if least >= 2:
        shifts = (totals - mean * sizes) / (sizes.sum() - sizes)  # Of the mean, as each group is left out.
        # A few groups may agree by luck, so allow for one more that is as unlike them as can be expected.
        variance = (shifts**2).sum() * (1 - 1 / len(sizes)) + 0.25 / least**2
        student = special.stdtrit(least - 1, _TAIL) / special.ndtri(_TAIL)
        worth = max(least, mean * (1 - mean) / float(variance * student**2))
    return worth * mean, worth * (1 - mean)
