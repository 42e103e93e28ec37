"""SigLIP's layers with their products in 8-bit integers, which a CPU multiplies several times faster than floats.

A few of a transformer's channels are far larger than the rest, and on one scale with them the rest round to zero.
So each token gets a scale of its own, and its channels are first mixed by a rotation, which the weights undo.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_MIXED_CHANNELS = 32
_WEIGHT_LEVELS = 63  # Seven bits: without VNNI, a CPU sums pairs of products in 16 bits, which eight would overflow.
_INPUT_LEVELS, _ZERO = 127, 128


class Int8Linear(nn.Module):
    """Some linear layers that share their input, as one whose outputs are theirs side by side."""

    def __init__(self, *layers: nn.Linear) -> None:
        super().__init__()
        self.rotation = _hadamard(math.gcd(layers[0].in_features, _MIXED_CHANNELS))
        weight = self._rotated(torch.cat([layer.weight.detach() for layer in layers]))
        self.steps = _steps(weight, _WEIGHT_LEVELS).squeeze(1)
        self.weight = torch.ops.onednn.qlinear_prepack((weight / self.steps[:, None]).round().to(torch.int8), None)
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        self.bias = torch.cat([layer.bias.detach() for layer in layers])

    def forward(self, inputs: Tensor) -> Tensor:
        """From [..., in] to [..., out], both in fp32."""
        rotated = self._rotated(inputs)
        steps = _steps(rotated, _INPUT_LEVELS)
        levels = rotated.mul_(1 / steps).add_(_ZERO + 0.5).to(torch.uint8)
        products = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, _ZERO, self.weight, self.steps, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self.bias, products, steps, out=products)

    def _rotated(self, rows: Tensor) -> Tensor:
        blocks = rows.reshape(-1, len(self.rotation))  # For so thin a product, oneDNN is twice as fast as `F.linear`.
        return torch.ops.mkldnn._linear_pointwise(blocks, self.rotation, None, "none", [], "").view(rows.shape)


class Int8Layer(nn.Module):
    """One of SigLIP's layers. With `last_token_only` it gives that token alone, which is all the text tower reads."""

    def __init__(self, layer: Any, last_token_only: bool) -> None:
        super().__init__()
        attention = layer.self_attn
        self.heads, self.kept = attention.num_heads, slice(-1 if last_token_only else 0, None)
        self.attention_norm, self.mlp_norm = layer.layer_norm1, layer.layer_norm2
        self.project = Int8Linear(attention.q_proj, attention.k_proj, attention.v_proj)
        self.merge = Int8Linear(attention.out_proj)
        # SigLIP's tanh form of GELU is four times slower than this one, and differs by less than the rounding does.
        self.mlp = nn.Sequential(Int8Linear(layer.mlp.fc1), nn.GELU(), Int8Linear(layer.mlp.fc2))

    def forward(self, tokens: Tensor, *_: Any, **__: Any) -> Tensor:
        """From and to [batch, tokens, width]. SigLIP masks nothing."""
        projected = self.project(self.attention_norm(tokens)).unflatten(2, (3, self.heads, -1))
        query, key, value = projected.permute(2, 0, 3, 1, 4)  # Each [batch, heads, tokens, head width].
        attended = F.scaled_dot_product_attention(query[:, :, self.kept], key, value)
        tokens = self.merge(attended.transpose(1, 2).flatten(2)).add_(tokens[:, self.kept])
        return self.mlp(self.mlp_norm(tokens)).add_(tokens)


def quantise(tower: Any, last_token_only: bool = False) -> None:
    """Replace the layers of one of SigLIP's towers."""
    layers = tower.encoder.layers
    for depth, layer in enumerate(layers, 1):
        layers[depth - 1] = Int8Layer(layer, last_token_only and depth == len(layers))


def _steps(rows: Tensor, levels: int) -> Tensor:
    """What one integer step stands for in each row, [..., 1]."""
    largest = torch.maximum(rows.amax(-1, keepdim=True), -rows.amin(-1, keepdim=True))
    return largest.clamp(min=1e-12) / levels


def _hadamard(size: int) -> Tensor:
    """The rotation that spreads each of `size` channels evenly over all of them. The size is a power of two."""
    rotation = torch.ones(1, 1)
    while len(rotation) < size:
        rotation = torch.kron(rotation, torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / math.sqrt(2))
    return rotation
