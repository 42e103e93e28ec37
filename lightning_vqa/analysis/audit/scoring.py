"""Accuracies on all of the audited questions and on the shortcut-free ones, with intervals by group."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from lightning_vqa.analysis.audit.replies import Replies
from lightning_vqa.analysis.audit.verdict import holm
from lightning_vqa.metrics.statistics import interval, paired_difference

Figures = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Scoring:
    """What is known of each audited question."""

    groups: np.ndarray
    types: np.ndarray
    free: np.ndarray  # Whether it is shortcut-free.

    def figures(self, scores: np.ndarray) -> Figures:
        """The figures of one probe or model."""
        by_type = {name: scores[self.types == name].mean().item() for name in np.unique(self.types).tolist()}
        on_free = {f"shortcut_free_{name}": value for name, value in self._accuracy(scores, self.free).items()}
        return self._accuracy(scores, np.ones(len(scores), bool)) | on_free | {"by_type": by_type}

    def of_model(self, replies: Replies) -> Figures:
        """The same, with the counts of replies that were missing or could not be read."""
        return self.figures(replies.scores) | {"missing": replies.missing, "unread": replies.unread}

    def leaderboard(self, models: Mapping[str, Replies]) -> dict[str, list[Figures]]:
        """The models, best first, and a paired test for every two of them."""
        rows: list[Figures] = [{"name": name} | self.of_model(replies) for name, replies in models.items()]
        rows.sort(key=lambda row: -row["accuracy"])
        for prefix in ("", "shortcut_free_"):
            accuracies = [row[f"{prefix}accuracy"] for row in rows]
            for row, own in zip(rows, accuracies, strict=True):
                row[f"{prefix}rank"] = None if own is None else 1 + sum(other > own for other in accuracies)
        ranked = {row["name"]: models[row["name"]].scores for row in rows}
        pairs = self._pairs(ranked, "all", np.ones(len(self.free), bool))
        return {"models": rows, "pairs": pairs + self._pairs(ranked, "shortcut_free", self.free)}

    def _accuracy(self, scores: np.ndarray, wanted: np.ndarray) -> Figures:
        if not wanted.any():
            return {"accuracy": None, "low": None, "high": None, "questions": 0}
        low, high = interval(scores[wanted], self.groups[wanted])
        return {"accuracy": scores[wanted].mean().item(), "low": low, "high": high, "questions": int(wanted.sum())}

    def _pairs(self, scores: Mapping[str, np.ndarray], questions: str, wanted: np.ndarray) -> list[Figures]:
        tests = {
            (first, second): paired_difference(scores[first][wanted], scores[second][wanted], self.groups[wanted])
            for first, second in combinations(scores if wanted.any() else (), 2)
        }
        significant = holm({pair: test.p_value for pair, test in tests.items()})
        return [
            {"first": pair[0], "second": pair[1], "questions": questions}
            | test._asdict()
            | {"significant": pair in significant}
            for pair, test in tests.items()
        ]
