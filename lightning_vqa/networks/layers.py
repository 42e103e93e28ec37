"""Small layers that several networks share."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_vqa.networks.batch import spread

INPUT_SCALE = 8.0  # Inputs have unit length, which leaves their entries too small for the usual initialisation.
ALL_UNITS = slice(None)
Part = tuple[Tensor, Tensor]  # Distinct vectors, and each question's index into them.


class Dropout(nn.Module):
    """Dropout from one random byte a unit, which on a CPU is many times faster. Rates go in steps of 1/256."""

    def __init__(self, rate: float, scale: float = 1.0) -> None:
        super().__init__()
        self.dropped, self.scale = min(round(rate * 256), 255), scale

    def forward(self, values: Tensor) -> Tensor:
        """Drop units in training, and multiply by `scale`."""
        if not (self.training and self.dropped):
            return values if self.scale == 1 else values * self.scale
        kept = _random_bytes(values).ge_(self.dropped)
        return values * kept.to(values.dtype).mul_(self.scale * 256 / (256 - self.dropped))


def _random_bytes(like: Tensor) -> Tensor:
    if like.device.type != "cpu":
        return torch.randint(256, like.shape, dtype=torch.uint8, device=like.device)
    # A CPU draws 64 bits as quickly as 8.
    words = torch.empty(-(-like.numel() // 8), dtype=torch.int64).random_(-(2**63), None)
    return words.view(torch.uint8)[: like.numel()].view(like.shape)


class FactoredLinear(nn.Module):
    """A linear layer over concatenated inputs, which it never concatenates: W[x; y] = W_x x + W_y y."""

    def __init__(self, widths: list[int], out: int, fan_in: int | None = None, bias: bool = True) -> None:
        super().__init__()
        bound = (fan_in or sum(widths)) ** -0.5
        self.weights = nn.ParameterList(torch.empty(out, width).uniform_(-bound, bound) for width in widths)
        self.bias = nn.Parameter(torch.zeros(out)) if bias else None

    def forward(self, parts: list[Part], units: slice = ALL_UNITS) -> Tensor:
        """[questions, units], or [1, units] with no inputs."""
        bias = None if self.bias is None else self.bias[units]
        if bias is not None and not parts:
            return bias[None]
        first, *others = (
            spread(F.linear(vectors, rows_of(weight, units), None if place else bias), index)
            for place, (weight, (vectors, index)) in enumerate(zip(self.weights, parts, strict=True))
        )
        return sum(others, first)


def rows_of(weight: Tensor, units: slice) -> Tensor:
    """`weight[units]`, with no slicing for all of them: a slice's backward pass would copy the whole gradient."""
    return weight if units == ALL_UNITS else weight[units]
