"""Choosing the questions on which shortcuts give no lead.

To keep only the questions that the probes get wrong would put every similar model far below chance. So questions are
ranked by how much the probes favour the right answer, and are dropped from the top only until a probe that had no
part in the ranking is level with the baseline. Its lucky hits stay in.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from lightning_vqa.analysis.audit.names import IMAGE_PROBES

_STEPS = 1000


@dataclass(frozen=True, eq=False)
class Side:
    """The shortcuts of one kind: those that lack the image, or those that lack the question."""

    scores: np.ndarray  # [questions]: the probability that they give the right answer, less the baseline's.
    leads: np.ndarray  # [judges, questions]: each repeat of the strongest of them, less the baseline.
    ranks: np.ndarray  # [judges, questions]: by the scores that the other repeats give.

    @classmethod
    def of(cls, probes: list[np.ndarray], baseline: np.ndarray) -> "Side":
        """From the guesses of each probe and of the baseline, [repeats, questions]."""
        strongest = max(probes, key=lambda probe: probe["score"].mean())
        leads = strongest["score"] - baseline["score"].mean(0)
        others = [_scores([_without(probe, repeat) for probe in probes], baseline) for repeat in range(len(leads))]
        return cls(_scores(probes, baseline), leads, np.array([_ranks(scores) for scores in others]))


def shortcut_free(shortcuts: Mapping[str, np.ndarray], baseline: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each question's shortcut score, and whether it is kept. Guesses are [repeats, questions]."""
    raise NotImplementedError
