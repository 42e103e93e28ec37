"""The MLP's hidden layer, whose [questions, choices, hidden] activations cost more to move than to compute."""

import torch
from torch import Tensor

from lightning_vqa.networks.base import spread

_CACHE_ELEMENTS = 1 << 18


def dropout_mask(weights: Tensor, questions: int, rate: float) -> Tensor:
    """`weights` under one dropout mask for each question. Each unit draws a byte, so rates go in steps of 1/256."""
    units = questions * weights.shape[-1]
    words = torch.empty(-(-units // 8), dtype=torch.int64, device=weights.device).random_(-(2**63), None)
    dropped = min(round(rate * 256), 255)
    kept = words.view(torch.uint8)[:units].view(questions, -1) >= dropped
    return kept.view(torch.uint8).to(weights.dtype) * (weights * (256 / (256 - dropped)))


def score_hidden(context: Tensor, answers: Tensor, index: Tensor, readout: Tensor) -> Tensor:
    """readout . relu(context + answers[index]), as [questions, choices]."""
    questions = len(index)
    if not torch.is_grad_enabled() and not context.is_cuda:
        questions = max(1, _CACHE_ELEMENTS // (index.shape[1] * context.shape[1]))
    pieces = zip(context.split(questions), index.split(questions), readout.split(questions), strict=True)
    return torch.cat([_score(context, answers, index, readout) for context, index, readout in pieces])


def _score(context: Tensor, answers: Tensor, index: Tensor, readout: Tensor) -> Tensor:
    hidden = (spread(answers, index) + context[:, None]).relu_()
    return (hidden * readout[:, None]).sum(-1).float()
