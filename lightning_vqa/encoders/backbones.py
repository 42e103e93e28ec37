"""Pretrained image networks from timm, torchvision and transformers, behind one interface."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
from PIL import Image
from safetensors.torch import load_model
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_vqa.encoders.pretrained import hub_file, load_transformer, quicken, quiet_loading, reduce_precision
from lightning_vqa.encoders.resnets import FoldedResNet, is_plain_resnet
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.errors import UserError
from lightning_vqa.files import read_json
from lightning_vqa.hardware import half_precision

# What torchvision changes in these networks when it fetches their weights itself.
_AS_PRETRAINED = {
    "googlenet": {"transform_input": True, "aux_logits": False, "init_weights": False},
    "inception_v3": {"transform_input": True, "init_weights": False},
}


@dataclass
class Backbone:
    """A network, and the preprocessing that its weights were trained with."""

    run: Callable[[Tensor], dict[str, Tensor]]
    size: int
    crop_fraction: float
    resample: Image.Resampling
    mean: Sequence[float]
    std: Sequence[float]


def load_backbone(spec: EncoderSpec, device: torch.device) -> Backbone:
    """The network that the spec names, on the device."""
    return {"timm": _timm, "torchvision": _torchvision, "transformers": _transformer}[spec.library](spec, device)


def _timm_network(spec: EncoderSpec) -> tuple[nn.Module, dict[str, Any]]:
    """The network without its classifier, and its preprocessing."""
    config = read_json(file) if (file := hub_file(spec, "config.json")) else {}
    if is_plain_resnet(config) and not spec.conv and (weights := hub_file(spec, "model.safetensors")):
        with suppress(KeyError):  # A weight is missing, which timm will name.
            return FoldedResNet(config["architecture"], weights), config["pretrained_cfg"]
    import timm

    name = f"local-dir:{spec.folder}" if spec.folder else f"hf-hub:{spec.name}@{spec.revision}"
    try:  # With its classifier, because timm lets any weight be missing from a model that is built without one.
        network = timm.create_model(name, pretrained=True).eval()
    except RuntimeError as error:
        reason = " ".join(str(error).split())[:300]
        raise UserError(f"timm cannot load {spec.name} ({reason}). Choose another `data.image_encoder`.") from error
    network.reset_classifier(0)
    if spec.conv:
        network.forward = network.forward_features
    return network, timm.data.resolve_model_data_config(network)


def _timm(spec: EncoderSpec, device: torch.device) -> Backbone:
    network, config = _timm_network(spec)
    return Backbone(
        _convolutional(network, spec, device),
        spec.size or config["input_size"][-1],
        config["crop_pct"],
        Image.Resampling[config["interpolation"].upper()],
        config["mean"],
        config["std"],
    )


def torchvision_network(spec: EncoderSpec) -> tuple[nn.Module, Any]:
    """The whole network as torchvision publishes it, and its preprocessing."""
    from torchvision import models

    # The first ImageNet weights are the papers'. `DEFAULT` differs, and moves between releases.
    name, tag = spec.name.partition("/")[2], spec.revision or "IMAGENET1K_V1"
    try:
        weights = models.get_model_weights(name)[tag]
    except (KeyError, ValueError) as error:
        raise UserError(f"torchvision has no model {name!r} with the weights {tag}.") from error
    if spec.folder:
        network = models.get_model(name, **_AS_PRETRAINED.get(name, {}))
        load_model(network, spec.folder / "model.safetensors")
        return network.eval(), weights.transforms()
    try:
        return models.get_model(name, weights=weights).eval(), weights.transforms()
    except OSError as error:
        raise UserError(f"Could not download {weights.url}. Put it in {torch.hub.get_dir()}/checkpoints.") from error


def _torchvision(spec: EncoderSpec, device: torch.device) -> Backbone:
    network, preset = torchvision_network(spec)
    if spec.conv and not hasattr(network, "features"):
        raise UserError(f"The option conv does not work with {spec.name}. Use the timm model of the same name.")
    classifier = [name for name, layer in network.named_modules() if isinstance(layer, nn.Linear)][-1]
    network.set_submodule(classifier, nn.Identity())
    return Backbone(
        _convolutional(network.get_submodule("features") if spec.conv else network, spec, device),
        spec.size or preset.crop_size[0],
        preset.crop_size[0] / preset.resize_size[0],
        Image.Resampling[preset.interpolation.name],
        preset.mean,
        preset.std,
    )


def _convolutional(
    network: nn.Module, spec: EncoderSpec, device: torch.device
) -> Callable[[Tensor], dict[str, Tensor]]:
    is_resnet = type(network).__name__ == "ResNet" and not spec.conv
    if is_resnet:
        from torch.fx.experimental.optimization import fuse

        network = fuse(network, inplace=True)  # Folds each batch norm into its convolution.
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    # On a CPU, bf16 throughout takes some ResNets below cosine 0.999 of fp32, so there it must be asked for.
    all_half = spec.half or device.type == "cuda"
    precision = reduce_precision(network, device, wanted=all_half)
    if (is_resnet or isinstance(network, FoldedResNet)) and not all_half and half_precision(device):
        _halve_late_stages(network)

    def run(pixels: Tensor) -> dict[str, Tensor]:
        with precision:
            return {"pooled": network(pixels).flatten(1)}

    return run


def _halve_late_stages(resnet: nn.Module) -> None:
    """The last two stages hold most of the work, and nearly all of bf16's error comes from the earlier ones."""
    for stage in ("layer3", "layer4"):
        for layer in resnet.get_submodule(stage).bfloat16().modules():
            if isinstance(layer, nn.Conv2d):
                layer.register_forward_pre_hook(lambda _, inputs: inputs[0].bfloat16())


def _transformer(spec: EncoderSpec, device: torch.device) -> Backbone:
    from transformers import AutoImageProcessor

    model = load_transformer(spec, device)
    tower = getattr(model, "vision_model", model)
    if not hasattr(tower.config, "patch_size"):
        raise UserError(f"{spec.name} is not a vision transformer such as SigLIP, CLIP or DINOv2.")
    if spec.legacy and getattr(tower, "pooler", True) is None:
        raise UserError(
            f"This model was trained on {spec.name} through a pooler with random weights, which were not saved. "
            "Its image features cannot be made again, so train it anew."
        )
    with quiet_loading():
        processor = AutoImageProcessor.from_pretrained(spec.location, revision=spec.revision)
    native_size = (processor.crop_size if processor.do_center_crop else processor.size)["height"]
    size = spec.size or native_size
    side = size // tower.config.patch_size
    # SigLIP's attention pooling runs apart in fp32: in bf16 it is slow, and depends on the batch.
    attention_pool = getattr(tower, "head", None)
    tower.use_head, tower.head = False, None
    projection = getattr(model, "visual_projection", nn.Identity())
    final_norm = getattr(tower, "post_layernorm", nn.Identity())
    precision = quicken(tower, spec, device)

    def run(pixels: Tensor) -> dict[str, Tensor]:
        with precision:
            output = tower(pixel_values=pixels, **({"interpolate_pos_encoding": True} if size != native_size else {}))
        tokens = output.last_hidden_state.float()  # [images, tokens, width]
        if attention_pool:
            features = {"pooled": attention_pool(tokens)}
        else:  # A classifier's checkpoint has no pooler, and reads the first token.
            pooled = output.pooler_output
            features = {"pooled": projection(tokens[:, 0] if pooled is None else pooled.float())}
        if spec.grid:
            patches = tokens[:, -side * side :].transpose(1, 2).unflatten(2, (side, side))
            cells = F.adaptive_avg_pool2d(patches, spec.grid).flatten(2).transpose(1, 2).flatten(0, 1)
            # Each cell takes the pooled vector's last steps, which puts it in the text tower's space too.
            cells = attention_pool(cells[:, None]) if attention_pool else projection(final_norm(cells))
            features["grid"] = cells.unflatten(0, (len(pixels), -1))
        return features

    crop_fraction = native_size / (processor.size.get("shortest_edge") or native_size)
    resample = Image.Resampling(processor.resample)
    return Backbone(run, size, crop_fraction, resample, processor.image_mean, processor.image_std)
