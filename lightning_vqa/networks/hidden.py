"""Wide layers, whose activations cost more to move and to mask than to compute."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_vqa.networks.base import spread

_CACHE_ELEMENTS = 1 << 19


class Dropout(nn.Module):
    """Dropout from one random byte a unit, which on a CPU is many times faster. Rates go in steps of 1/256."""

    def __init__(self, rate: float, scale: float = 1.0) -> None:
        super().__init__()
        self.dropped, self.scale = min(round(rate * 256), 255), scale

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.dropped):
            return values if self.scale == 1 else values * self.scale
        words = torch.empty(-(-values.numel() // 8), dtype=torch.int64, device=values.device).random_(-(2**63), None)
        kept = words.view(torch.uint8)[: values.numel()].view(values.shape).ge_(self.dropped)
        return values * kept.to(values.dtype).mul_(self.scale * 256 / (256 - self.dropped))


def hidden_scores(context: Tensor, answers: Tensor, index: Tensor, readout: Tensor) -> Tensor:
    """readout . relu(context + answers[index]), as [questions, choices]."""
    if torch.is_grad_enabled():
        return _HiddenScores.apply(context, answers, index, readout)
    # A few questions at a time, so that the [questions, choices, hidden] activations never leave a CPU's cache.
    step = max(1, (_CACHE_ELEMENTS << 8 * context.is_cuda) // (index.shape[1] * context.shape[1]))
    parts = zip(context.split(step), index.split(step), readout.split(step), strict=True)
    return torch.cat([_activations(c, answers, i).mul_(r[:, None]).sum(-1) for c, i, r in parts]).float()


def _activations(context: Tensor, answers: Tensor, index: Tensor) -> Tensor:
    return spread(answers, index).add_(context[:, None]).relu_()


class _HiddenScores(torch.autograd.Function):
    """All three gradients are weighted sums of rows, which `embedding_bag` makes in one pass each."""

    @staticmethod
    def forward(ctx: Any, context: Tensor, answers: Tensor, index: Tensor, readout: Tensor) -> Tensor:
        hidden = _activations(context, answers, index)
        ctx.save_for_backward(hidden, index, readout)
        ctx.answer_count = len(answers)
        return (hidden * readout[:, None]).sum(-1).float()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, Tensor]:
        hidden, index, readout = ctx.saved_tensors
        passed, weights = hidden.sign().mul_(readout[:, None]), gradient.to(hidden.dtype).flatten()
        questions = torch.arange(len(index), device=index.device)[:, None].expand_as(index)

        def summed(rows: Tensor, groups: Tensor, count: int) -> Tensor:
            groups, order = groups.flatten().sort(stable=True)
            starts = torch.searchsorted(groups, torch.arange(count, device=groups.device))
            return F.embedding_bag(order, rows.flatten(0, 1), starts, mode="sum", per_sample_weights=weights[order])

        to_context, to_readout = (summed(rows, questions, len(index)) for rows in (passed, hidden))
        return to_context, summed(passed, index, ctx.answer_count), None, to_readout
