"""The losses. All are in fp32."""

import math

from torch import Tensor
from torch.nn import functional as F

from lightning_vqa.networks.batch import Choices, Targets, given


def mask_padding(logits: Tensor, choices: Choices) -> Tensor:
    """The logits in fp32, with no probability left for choices that are only padding."""
    return logits.float().masked_fill(~choices.offered, -math.inf)


def binary_loss(logits: Tensor, choices: Choices) -> Tensor:
    """The logistic loss of calling each choice right or wrong on its own."""
    right = F.one_hot(given(choices.label), logits.shape[1]).float()
    return F.binary_cross_entropy_with_logits(logits.float()[choices.offered], right[choices.offered])


def soft_target_loss(logits: Tensor, targets: Targets) -> Tensor:
    """The mean cross-entropy over one row for each human answer, from one row for each question."""
    return -(logits.float().log_softmax(-1)[targets.question, targets.ids[:, 0]] * targets.weight).sum()
