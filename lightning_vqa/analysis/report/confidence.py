"""What a model's confidence is worth."""

import numpy as np

from lightning_vqa.analysis.report.charts import Axis, Plot, Point
from lightning_vqa.metrics.statistics import interval

_BINS, _CURVE_POINTS = 10, 100


def calibration(confidences: np.ndarray, scores: np.ndarray, groups: np.ndarray) -> Plot:
    """The accuracy within each tenth of the range of confidence, and the expected calibration error."""
    bins, points, error = np.minimum((confidences * _BINS).astype(int), _BINS - 1), [], 0.0
    for rows in (bins == number for number in np.unique(bins)):
        points.append(
            point := Point(confidences[rows].mean(), scores[rows].mean(), *interval(scores[rows], groups[rows]))
        )
        error += rows.mean() * abs(point.x - point.y)
    note = (
        f"Mean confidence is {confidences.mean():.1%}, and accuracy {scores.mean():.1%}. Over ten bands of confidence, "
        f"the two are {100 * error:.1f} points apart on average. Below the dashed line, the model is too sure."
    )
    return Plot("Calibration", Axis("Confidence"), Axis("Accuracy"), {"": points}, note, has_diagonal=True)


def accuracy_against_share(confidences: np.ndarray, scores: np.ndarray) -> Plot:
    """The accuracy that is left as the least confident answers are withheld."""
    levels, level = np.unique(-confidences, return_inverse=True)  # No threshold can part answers of equal confidence.
    answered = np.bincount(level).cumsum()
    shares, accuracies = answered / len(scores), np.bincount(level, scores).cumsum() / answered
    cuts = np.unique(np.searchsorted(shares, np.arange(1, _CURVE_POINTS + 1) / _CURVE_POINTS))
    half = np.searchsorted(shares, 0.5)
    note = (
        f"Answering only at a confidence of {-levels[half]:.1%} or more covers {shares[half]:.0%} of the questions, "
        f"with {accuracies[half]:.1%} right. A threshold that is read off this chart should be checked on other data."
    )
    line = [Point(shares[cut], accuracies[cut]) for cut in cuts]
    x = Axis("Share answered, most confident first")
    return Plot("Accuracy against the share answered", x, Axis("Accuracy"), {"": line}, note)
