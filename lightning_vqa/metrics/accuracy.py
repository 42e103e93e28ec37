"""Accuracy as a torchmetrics metric."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric


class Accuracy(Metric):
    """The mean of questions' scores, overall and for each of `types` that occurs."""

    higher_is_better = True
    full_state_update = False
    totals: Tensor
    counts: Tensor

    def __init__(self, types: Sequence[str], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.slots = {name: slot for slot, name in enumerate(types)}
        self.add_state("totals", torch.zeros(len(types)), dist_reduce_fx="sum")
        self.add_state("counts", torch.zeros(len(types), dtype=torch.long), dist_reduce_fx="sum")

    def update(self, scores: Sequence[float] | np.ndarray, types: Sequence[str]) -> None:
        """Add some questions, given the score and the type of each."""
        slots = np.array([self.slots[name] for name in types], np.int64)
        self.totals += self.totals.new_tensor(np.bincount(slots, scores, len(self.slots)))
        self.counts += self.counts.new_tensor(np.bincount(slots, minlength=len(self.slots)))

    def compute(self) -> dict[str, Tensor]:
        """`accuracy`, and `accuracy/TYPE` for each type."""
        by_type = {f"accuracy/{name}": slot for name, slot in self.slots.items() if self.counts[slot]}
        return {"accuracy": self.totals.sum() / self.counts.sum()} | {
            key: self.totals[slot] / self.counts[slot] for key, slot in by_type.items()
        }
