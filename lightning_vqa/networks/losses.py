"""The losses. All are in fp32."""

from torch import Tensor
from torch.nn import functional as F

from lightning_vqa.networks.batch import Batch, Targets


def binary_loss(logits: Tensor, batch: Batch) -> Tensor:
    right = F.one_hot(batch.choices.label, logits.shape[1]).float()
    return F.binary_cross_entropy_with_logits(logits[batch.choices.offered], right[batch.choices.offered])


def soft_target_loss(logits: Tensor, targets: Targets) -> Tensor:
    """The mean cross-entropy over one row for each human answer, from one row for each question."""
    return weighted_cross_entropy(logits, targets.question, targets.ids[:, 0], targets.weight)


def weighted_cross_entropy(logits: Tensor, rows: Tensor, classes: Tensor, weights: Tensor) -> Tensor:
    return -(logits.float().log_softmax(-1)[rows, classes] * weights).sum()
