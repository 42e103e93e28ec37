"""The MLP's wide hidden layer, whose activations cost more to move than to compute."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from lightning_vqa.networks.batch import spread
from lightning_vqa.networks.layers import ALL_UNITS

_CACHE_ELEMENTS, _UNITS_AT_ONCE, _FEW_ANSWERS = 1 << 19, 1024, 256


def unit_blocks(units: int, answers: Tensor) -> list[slice]:
    """The hidden units in blocks. A CPU scores many answers a block at a time, which keeps them in its cache."""
    if len(answers) <= _FEW_ANSWERS or answers.device.type != "cpu" or torch.is_grad_enabled():
        return [ALL_UNITS]
    return [slice(start, start + _UNITS_AT_ONCE) for start in range(0, units, _UNITS_AT_ONCE)]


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
