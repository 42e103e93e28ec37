"""Which probes beat the baseline by more than luck would, and how small a lead could have been seen."""

import math
from collections.abc import Mapping
from typing import TypeVar

import numpy as np
from scipy.special import ndtr, ndtri

from lightning_vqa.metrics.statistics import p_above_zero, paired_difference

FALSE_ALARM_RATE, POWER = 0.05, 0.8
Key = TypeVar("Key")


def holm(p_values: Mapping[Key, float]) -> list[Key]:
    """The keys that are significant, such that any false one among them has at most the false alarm rate."""
    passed: list[Key] = []
    for key in sorted(p_values, key=p_values.__getitem__):
        if p_values[key] > FALSE_ALARM_RATE / (len(p_values) - len(passed)):
            break
        passed.append(key)
    return [key for key in p_values if key in passed]


def p_of_lead(scores: np.ndarray, baseline: np.ndarray, groups: np.ndarray, cross_validated: bool) -> float:
    """The one-sided p-value of a probe's lead over the baseline."""
    return float(ndtr(ndtri(p_above_zero(scores - baseline, groups)) / _widening(cross_validated)))


def detectable_lead(
    scores: np.ndarray, baseline: np.ndarray, groups: np.ndarray, cross_validated: bool, tests: int
) -> float:
    """The true lead at which this probe, as one of several that are tested, would be called a shortcut with `POWER`."""
    _, low, high, _ = paired_difference(scores, baseline, groups)
    error = (high - low) / (2 * ndtri(0.975))
    return float(error * (_widening(cross_validated) * ndtri(1 - FALSE_ALARM_RATE / tests) + ndtri(POWER)))


def _widening(cross_validated: bool) -> float:
    """In folds, two questions that agree by luck each teach the other's probe. Luck counts twice, as does variance."""
    return math.sqrt(2) if cross_validated else 1.0
