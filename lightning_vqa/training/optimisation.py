"""The optimiser and its schedule."""

import math
from collections.abc import Iterable

import torch
from lightning.pytorch import Trainer
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR

from lightning_vqa.errors import UserError

_WARM_UP_SHARE = 0.1


def make_optimizer(
    name: str, parameters: Iterable[torch.Tensor], learning_rate: float, weight_decay: float, trainer: Trainer
) -> Optimizer:
    """AdamW or SGD, fused wherever that is safe."""
    # Lightning cannot clip the gradients of an optimiser that unscales them itself, and fused SGD's momentum is left
    # unset if fp16 skips the first step.
    fused = not (trainer.gradient_clip_val or (name, trainer.precision) == ("sgd", "16-mixed"))
    if name == "sgd":
        return torch.optim.SGD(parameters, learning_rate, momentum=0.9, weight_decay=weight_decay, fused=fused)
    return torch.optim.AdamW(parameters, learning_rate, weight_decay=weight_decay, fused=fused)


def one_cycle(optimizer: Optimizer, steps: float) -> LambdaLR:
    """A linear warm-up, then a cosine down to zero at the last step."""
    if not 0 <= steps < math.inf:
        raise UserError("One cycle needs an end. Set `trainer.max_epochs`, or `model.schedule=constant`.")

    def share_of_peak(step: int) -> float:
        progress = min((step + 0.5) / max(steps, 1), 1)
        return min(progress / _WARM_UP_SHARE, (1 + math.cos(math.pi * progress)) / 2)

    return LambdaLR(optimizer, share_of_peak)
