"""Accuracy as a torchmetrics metric."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric

from lightning_vqa.metrics.answers import score_tied


class Accuracy(Metric):
    """Mean score, overall and for each of `types`. `rule` is exact, vqa (official, ten answers) or aokvqa."""

    higher_is_better = True
    full_state_update = False
    totals: Tensor
    counts: Tensor

    def __init__(self, rule: str = "exact", types: Sequence[str] = (), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rule = rule
        self.slots = {name: slot for slot, name in enumerate(types)}
        for state in ("totals", "counts"):  # The last slot is for questions of no listed type.
            self.add_state(state, torch.zeros(len(types) + 1, dtype=torch.float64), dist_reduce_fx="sum")

    def update(
        self,
        predictions: Sequence[str | Sequence[str]],
        answers: Sequence[Sequence[str]],
        types: Sequence[str | None] | None = None,
    ) -> None:
        """A prediction is one answer, or all of the answers that tied for first."""
        tied = ([prediction] if isinstance(prediction, str) else prediction for prediction in predictions)
        scores = [score_tied(self.rule, *pair) for pair in zip(tied, answers, strict=True)]
        slots = [self.slots.get(name or "", len(self.slots)) for name in types or [None] * len(scores)]
        index = torch.tensor(slots, dtype=torch.long, device=self.device)
        self.totals.index_add_(0, index, self.totals.new_tensor(scores))
        self.counts += index.bincount(minlength=len(self.counts))

    def compute(self) -> dict[str, Tensor]:
        by_type = {f"accuracy/{name}": slot for name, slot in self.slots.items() if self.counts[slot]}
        return {"accuracy": self.totals.sum() / self.counts.sum()} | {
            key: self.totals[slot] / self.counts[slot] for key, slot in by_type.items()
        }
