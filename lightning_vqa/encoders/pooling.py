"""How a sentence encoder's tokens become one vector, as its sentence-transformers files lay down."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_vqa.encoders.pretrained import hub_file
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.errors import UserError
from lightning_vqa.files import read_json


def _weighted_mean(tokens: Tensor, weights: Tensor) -> Tensor:
    return (tokens * weights).sum(1) / weights.sum(1)


# Each takes [texts, tokens, width] and a mask of [texts, tokens, 1], padded on the right.
_MODES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cls": lambda tokens, mask: tokens[:, 0],
    "max": lambda tokens, mask: tokens.masked_fill(mask == 0, -torch.inf).amax(1),
    "mean": _weighted_mean,
    "mean_sqrt_len_tokens": lambda tokens, mask: (tokens * mask).sum(1) / mask.sum(1).sqrt(),
    "weightedmean": lambda tokens, mask: _weighted_mean(tokens, mask * mask.cumsum(1)),
    "lasttoken": lambda tokens, mask: tokens.take_along_dim(mask.sum(1, keepdim=True) - 1, 1)[:, 0],
}
# Most repos name their modes by these flags, which are in the same order.
_FLAGS = ("cls_token", "max_tokens", "mean_tokens", "mean_sqrt_len_tokens", "weightedmean_tokens", "lasttoken")
_ACTIVATIONS = {kind.__name__: kind for kind in (nn.Identity, nn.Tanh, nn.ReLU, nn.GELU, nn.SiLU, nn.Sigmoid)}


@dataclass(frozen=True)
class Pooling:
    """The pooling modes, whose results are joined, and the (kind, folder) of each layer that follows them."""

    modes: tuple[str, ...] = ("mean",)
    layers: tuple[tuple[str, str], ...] = ()

    @classmethod
    def published(cls, spec: EncoderSpec) -> "Pooling | None":
        """The encoder's own pooling, or None if its repo lays down none."""
        if not (listing := hub_file(spec, "modules.json")):
            return None
        modules = [(module["type"].rpartition(".")[2], module["path"]) for module in read_json(listing)]
        kinds = [kind for kind, _ in modules]
        if kinds[:2] != ["Transformer", "Pooling"] or not {"Dense", "Normalize"}.issuperset(kinds[2:]):
            raise _unsupported(spec, f"the modules {', '.join(kinds)}")
        config = read_json(_needed(spec, modules[1][1], "config.json"))
        flagged = [mode for mode, flag in zip(_MODES, _FLAGS, strict=True) if config.get(f"pooling_mode_{flag}")]
        named = config.get("pooling_mode") or flagged or "mean"
        modes = (named,) if isinstance(named, str) else tuple(named)
        if not _MODES.keys() >= set(modes):
            raise _unsupported(spec, f"the pooling {named}")
        # Text vectors are scaled to unit length wherever they are used, so a last Normalize would change nothing.
        return cls(modes, tuple(modules[2 : -1 if kinds[-1] == "Normalize" else None]))

    def load(self, spec: EncoderSpec, device: torch.device) -> Callable[[Tensor, Tensor], Tensor]:
        """The function from tokens and their attention mask to [texts, width]."""
        layers = [_dense(spec, folder).to(device) if kind == "Dense" else F.normalize for kind, folder in self.layers]

        def pool(tokens: Tensor, mask: Tensor) -> Tensor:
            vectors = torch.cat([_MODES[mode](tokens, mask[..., None]) for mode in self.modes], 1)
            for layer in layers:
                vectors = layer(vectors)
            return vectors

        return pool


def _dense(spec: EncoderSpec, folder: str) -> nn.Module:
    config = read_json(_needed(spec, folder, "config.json"))
    activation = config.get("activation_function", "Tanh").rpartition(".")[2]
    if activation not in _ACTIVATIONS or config.get("use_residual"):
        raise _unsupported(spec, f"an unusual dense layer in {folder}")
    if path := hub_file(spec, f"{folder}/model.safetensors"):
        weights = load_file(path)
    else:
        weights = torch.load(_needed(spec, folder, "pytorch_model.bin"), map_location="cpu", weights_only=True)
    linear = nn.utils.skip_init(nn.Linear, config["in_features"], config["out_features"], config.get("bias", True))
    linear.load_state_dict({name.removeprefix("linear."): weight for name, weight in weights.items()})
    return nn.Sequential(linear, _ACTIVATIONS[activation]())


def _needed(spec: EncoderSpec, folder: str, name: str) -> Path:
    if not (path := hub_file(spec, f"{folder}/{name}")):
        raise UserError(f"{spec.name} lacks its file {folder}/{name}. Choose another `data.text_encoder`.")
    return path


def _unsupported(spec: EncoderSpec, what: str) -> UserError:
    return UserError(f"{spec.name} uses {what}, which lightning_vqa cannot run. Choose another `data.text_encoder`.")
