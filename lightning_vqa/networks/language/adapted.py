"""A frozen language model with LoRA adapters, which reads prefix trees."""

import math
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.encoders.vision_language import QWEN, load_model
from lightning_vqa.errors import require
from lightning_vqa.networks.language.attention import attend_by_blocks, cut_blocks
from lightning_vqa.networks.language.tree import Photo, PrefixTree

PEFT_FILES = ("adapter_config.json", "adapter_model.safetensors")
_BY_BLOCKS = "lightning_vqa_blocks"


class AdaptedModel:
    """The language half of a vision-language model.

    It is not an `nn.Module`, so that its owner can register `adapters` alone, and no optimiser, checkpoint or copy
    between ranks ever meets the frozen weights.
    """

    def __init__(self, spec: EncoderSpec, rank: int, layers: int | None, dropout: float) -> None:
        from transformers import AttentionInterface
        from transformers.utils.versions import require_version

        peft = require("peft")
        require_version("transformers>=5.27")  # An earlier model would take `cache`, and silently not use it.
        AttentionInterface.register(_BY_BLOCKS, attend_by_blocks)
        model = load_model(spec)
        self.decoder, self.head = model.get_decoder(), model.get_output_embeddings()
        self.context: int = self.decoder.config.max_position_embeddings
        self.device, self.dtype = torch.device("cpu"), model.dtype
        self._published_dtype = model.dtype
        self._published = {weight: weight.data for part in (self.decoder, self.head) for weight in part.parameters()}
        self._has_three_axes = model.config.model_type in QWEN

        adapted = set((self.decoder.layers[-layers:] if layers else self.decoder.layers).modules())
        targets = [name for name, layer in model.named_modules() if layer in adapted and isinstance(layer, nn.Linear)]
        config = peft.LoraConfig(r=rank, lora_alpha=2 * rank, lora_dropout=dropout, target_modules=targets)
        self._peft = peft.get_peft_model(model, config, revision=spec.revision)
        saved = self._peft.peft_config["default"]
        saved.base_model_name_or_path = spec.name
        saved.target_modules = sorted(saved.target_modules)  # A set would be saved in another order each time.
        self.adapters = nn.ModuleList()
        for layer in map(model.get_submodule, targets):
            parts = {"dropout": layer.lora_dropout, "down": layer.lora_A, "up": layer.lora_B}
            adapter = nn.ModuleDict({name: part["default"] for name, part in parts.items()})
            layer.forward = partial(_adapt, layer.base_layer, adapter, layer.scaling["default"])
            self.adapters.append(adapter)

    def follow_adapters(self) -> bool:
        """Hold the frozen weights on the adapters' device, and in the precision in force. True if that moved them.

        Autocast would otherwise cast them again at every step. Without it, a CPU computes in fp32 and a GPU, whose
        memory is short, in the published precision.
        """
        device = next(self.adapters.parameters()).device
        if torch.is_autocast_enabled(device.type):
            dtype = torch.get_autocast_dtype(device.type)
        else:
            dtype = torch.float32 if device.type == "cpu" else self._published_dtype
        if (device, dtype) == (self.device, self.dtype):
            return False
        with torch.inference_mode(False):  # Training may come next.
            for weight, published in self._published.items():
                weight.data = published.to(device, dtype)
            self.decoder.to(device)
        self.device, self.dtype = device, dtype
        return True

    def photo(self, tokens: Tensor) -> Photo:
        """A photo's tokens [tokens, width], laid out as this model expects."""
        return Photo(tokens, columns=math.isqrt(len(tokens)) if self._has_three_axes else len(tokens))

    def read(self, tree: PrefixTree, cache: Any) -> Tensor:
        """The last hidden states [nodes, width] of the nodes that `cache` has not seen, which it then has."""
        start = cache.get_seq_length()
        embeddings = self.decoder.get_input_embeddings()(torch.tensor(tree.tokens[start:], device=self.device))
        for first, photo in tree.photos.items():
            if first >= start:
                embeddings[first - start : first - start + len(photo.tokens)] = photo.tokens
        positions = torch.tensor(tree.positions[start:], device=self.device).T[:, None]  # [3, 1, nodes]
        unrelated = ~tree.ancestry(start).to(self.device)
        mask = torch.zeros_like(unrelated, dtype=self.dtype).masked_fill_(unrelated, -torch.inf)
        on_cpu = self.device.type == "cpu"
        self.decoder.config._attn_implementation = _BY_BLOCKS if on_cpu else "sdpa"
        with torch.autocast(self.device.type, enabled=False):
            output = self.decoder(
                inputs_embeds=embeddings[None],
                attention_mask=mask[None, None],
                position_ids=positions if self._has_three_axes else positions[-1],
                cache=cache,
                use_cache=True,
                **{"blocks": cut_blocks(mask)} if on_cpu else {},
            )
        return output.last_hidden_state.squeeze(0)

    def predict(self, states: Tensor) -> Tensor:
        """The next token's log-probabilities [states, vocabulary]."""
        return self.head(states).log_softmax(-1, dtype=torch.float32)

    def peft_files(self) -> dict[str, bytes]:
        """The adapters as peft saves them, by file name."""
        with tempfile.TemporaryDirectory() as folder:
            self._peft.save_pretrained(folder, save_embedding_layers=False)
            return {name: Path(folder, name).read_bytes() for name in PEFT_FILES}


def _adapt(frozen: nn.Module, adapter: nn.ModuleDict, scaling: float, inputs: Tensor) -> Tensor:
    """What peft's layer computes, without its four passes over the wide tensors to cast, scale and add them."""
    rows = inputs.flatten(0, 1)  # [nodes, width]
    down, up = (adapter.get_parameter(name).to(rows.dtype) for name in ("down.weight", "up.weight"))
    narrow = F.linear(adapter["dropout"](rows), down)  # [nodes, rank]
    return frozen(rows).addmm_(narrow, up.T, alpha=scaling).unflatten(0, inputs.shape[:2])
