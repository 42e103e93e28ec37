"""Wide layers, whose activations cost more to move and to mask than to compute."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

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


class HiddenScore(torch.autograd.Function):
    """readout . relu(context + answers[index]), as [questions, choices].

    A CPU goes a few questions at a time and recomputes them for the backward pass, so that the
    [questions, choices, hidden] activations never leave its cache.
    """

    @staticmethod
    def forward(ctx: Any, context: Tensor, answers: Tensor, index: Tensor, readout: Tensor) -> Tensor:
        ctx.save_for_backward(context, answers, index, readout)
        pieces = _activations(context, answers, index)
        return torch.cat([hidden.mul_(readout[part, None]).sum(-1) for part, hidden in pieces]).float()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, Tensor]:
        context, answers, index, readout = ctx.saved_tensors
        gradient = gradient.to(context.dtype)[..., None]
        to_context, to_readout, to_answers = (
            context.new_empty(context.shape),
            context.new_empty(context.shape),
            torch.zeros_like(answers),
        )
        for part, hidden in _activations(context, answers, index):
            torch.sum(hidden * gradient[part], 1, out=to_readout[part])
            passed = hidden.sign_().mul_(readout[part, None]).mul_(gradient[part])
            torch.sum(passed, 1, out=to_context[part])
            to_answers.index_add_(0, index[part].flatten(), passed.flatten(0, 1))
        return to_context, to_answers, None, to_readout


def _activations(context: Tensor, answers: Tensor, index: Tensor) -> Iterator[tuple[slice, Tensor]]:
    step = max(1, (_CACHE_ELEMENTS << 8 * context.is_cuda) // (index.shape[1] * context.shape[1]))
    for start in range(0, len(index), step):
        part = slice(start, start + step)
        yield part, spread(answers, index[part]).add_(context[part, None]).relu_()
