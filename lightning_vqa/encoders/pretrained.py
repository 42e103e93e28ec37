"""Loading frozen networks, for both images and text."""

from typing import Any

import torch
from torch import nn

from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.hardware import half_precision


def load_transformer(spec: EncoderSpec, device: torch.device) -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModel.from_pretrained(
        spec.name, revision=spec.revision, dtype=torch.float32, trust_remote_code=False
    )
    return model.eval().to(device)


def reduce_precision(network: nn.Module, device: torch.device, wanted: bool = True) -> torch.autocast:
    """Cast the heavy layers once, where the device gains by it, and return the context to run them in."""
    dtype = torch.float16 if device.type == "cuda" else half_precision(device)
    enabled = wanted and dtype is not None
    if enabled:
        for layer in network.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                layer.to(dtype)
    return torch.autocast(device.type, dtype, enabled=enabled)
