"""timm's plain ResNets, run from their files. Importing timm takes longer than all the rest of one answer."""

from collections import OrderedDict
from pathlib import Path
from typing import Any

from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

# Each stage's number of blocks, and the convolutions in a block.
_LAYOUTS = {
    "resnet18": ((2, 2, 2, 2), 2),
    "resnet34": ((3, 4, 6, 3), 2),
    "resnet50": ((3, 4, 6, 3), 3),
    "resnet101": ((3, 4, 23, 3), 3),
    "resnet152": ((3, 8, 36, 3), 3),
}
_Weights = dict[str, Tensor]


def is_plain_resnet(config: dict[str, Any]) -> bool:
    """Whether a timm repo's `config.json` describes one."""
    is_unchanged = config.get("model_args") in (None, {}, {"global_pool": "avg"})
    return config.get("architecture") in _LAYOUTS and "pretrained_cfg" in config and is_unchanged


class FoldedResNet(nn.Sequential):
    """A ResNet up to its pooled features, with each batch norm folded into its convolution."""

    def __init__(self, architecture: str, file: Path) -> None:
        weights, (blocks, depth) = load_file(file), _LAYOUTS[architecture]
        stem = nn.Sequential(_folded(weights, "conv1", "bn1", 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1))
        parts: OrderedDict[str, nn.Module] = OrderedDict(stem=stem)
        for stage, count in enumerate(blocks, 1):
            strides = [1 if stage == 1 else 2] + [1] * (count - 1)
            own = (_Block(weights, f"layer{stage}.{block}", depth, stride) for block, stride in enumerate(strides))
            parts[f"layer{stage}"] = nn.Sequential(*own)
        super().__init__(parts | {"pool": nn.AdaptiveAvgPool2d(1)})


class _Block(nn.Module):
    def __init__(self, weights: _Weights, name: str, depth: int, stride: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for n in range(1, depth + 1):  # The last but one is the block's first 3 x 3, which takes the stride.
            own_stride = stride if n == depth - 1 else 1
            layers += [_folded(weights, f"{name}.conv{n}", f"{name}.bn{n}", own_stride), nn.ReLU(inplace=True)]
        self.residual, self.shortcut = nn.Sequential(*layers[:-1]), nn.Sequential()
        if f"{name}.downsample.0.weight" in weights:
            self.shortcut.append(_folded(weights, f"{name}.downsample.0", f"{name}.downsample.1", stride))

    def forward(self, features: Tensor) -> Tensor:
        return self.residual(features).add_(self.shortcut(features)).relu_()


def _folded(weights: _Weights, convolution: str, norm: str, stride: int) -> nn.Conv2d:
    kernel = weights[f"{convolution}.weight"].float()
    mean, variance, gain, shift = (
        weights[f"{norm}.{p}"].float() for p in ("running_mean", "running_var", "weight", "bias")
    )
    outputs, inputs, side, _ = kernel.shape
    layer = nn.Conv2d(inputs, outputs, side, stride, side // 2, device="meta")
    layer.weight, layer.bias = fuse_conv_bn_weights(kernel, None, mean, variance, 1e-5, gain, shift)
    return layer
