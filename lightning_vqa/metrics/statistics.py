"""Uncertainty and per-answer figures. Questions about one photo are not independent, so photos are the unit."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import special

from lightning_vqa.text import fold

RESAMPLES = 1000


def interval(scores: np.ndarray, photos: np.ndarray) -> tuple[float, float]:
    """The 95% interval of the mean score, by resampling photos."""
    totals, counts = _by_photo(scores, photos)
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(totals), size=len(totals)) for _ in range(RESAMPLES))
    low, high = np.quantile([totals[draw].sum() / counts[draw].sum() for draw in draws], [0.025, 0.975])
    if low == high and len(set(scores.tolist())) == 1 and low in (0, 1):
        # Resampling sees no doubt in a perfect or a zero score. The exact binomial bound does.
        bound = 0.025 ** (1 / len(totals))
        return (bound, 1.0) if low else (0.0, 1 - bound)
    return float(low), float(high)


def p_above_zero(gains: np.ndarray, photos: np.ndarray) -> float:
    """The one-sided p-value of the mean gain, from a t-test with errors clustered by photo."""
    totals, counts = _by_photo(gains, photos)
    mean = totals.sum() / counts.sum()
    if len(totals) < 2 or mean < 1e-9:
        return 1.0
    error = np.sqrt(((totals - mean * counts) ** 2).sum() * len(totals) / (len(totals) - 1)) / counts.sum()
    return float(special.stdtr(len(totals) - 1, -mean / max(error, 1e-12)))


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


def _by_photo(values: np.ndarray, photos: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    index = np.unique(photos, return_inverse=True)[1]
    return np.bincount(index, values), np.bincount(index)
