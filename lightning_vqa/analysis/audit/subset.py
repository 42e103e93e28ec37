"""Choosing the questions on which the shortcuts give no lead.

To keep only the questions that the probes get wrong would put every similar model far below chance. So questions are
dropped in order of how sure the probes are of the right answer, and only until the probes are level with the
baseline. Their lucky hits stay in.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

_STEPS = 500


class Subset(NamedTuple):
    """For each question, its shortcut score and whether it is shortcut-free."""

    scores: np.ndarray  # The probability that the shortcuts give its right answer, less the baseline's.
    kept: np.ndarray


def choose_subset(shortcuts: Mapping[str, np.ndarray], baseline: np.ndarray) -> Subset:
    """From the guesses of each shortcut and of the baseline, [repeats, questions]."""
    count = baseline.shape[1]
    kept = np.ones(count, bool)
    if not shortcuts:
        return Subset(np.zeros(count), kept)
    favour, gains = (
        np.array([guesses[field].mean(0) - baseline[field].mean(0) for guesses in shortcuts.values()])
        for field in ("right", "score")
    )  # [shortcuts, questions]
    strengths = gains.mean(1) / gains.mean(1).sum()
    while strengths @ (leads := gains @ kept) > 0:
        # The further ahead a probe still is, the more say it has. So all of them come level together.
        help_given = np.where(kept, leads.clip(0) @ favour, -np.inf)
        kept[np.argsort(-help_given, kind="stable")[: math.ceil(count / _STEPS)]] = False
    return Subset(strengths @ favour, kept)
