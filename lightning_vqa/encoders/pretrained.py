"""Loading frozen networks, for both images and text."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lightning_vqa.encoders.quantised import quantise
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.errors import UserError
from lightning_vqa.files import read_json
from lightning_vqa.hardware import gains_by_int8, half_precision


def hub_file(spec: EncoderSpec, name: str) -> Path | None:
    """One of the encoder's files, or None if its repo has none of that name."""
    if spec.folder:
        return spec.folder / name if (spec.folder / name).is_file() else None
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    in_cache = partial(try_to_load_from_cache, spec.name, revision=spec.revision or None)
    if spec.revision and (known := in_cache(name)) is not None:  # The Hub's cache remembers absent files too.
        return Path(known) if isinstance(known, str) else None
    try:
        return Path(hf_hub_download(spec.name, name, revision=spec.revision or None))
    except errors.RemoteEntryNotFoundError:
        return None
    except (OSError, ValueError) as error:
        if isinstance(error, errors.LocalEntryNotFoundError) and isinstance(in_cache(".gitattributes"), str):
            return None  # There is no network, but only a download of the whole repo brings that file.
        raise spec.unavailable(error) from error


def model_type(spec: EncoderSpec) -> str:
    """The architecture of a transformers model, found without importing the library."""
    config = hub_file(spec, "config.json")
    return read_json(config).get("model_type", "") if config else ""


@contextmanager
def quiet_loading() -> Iterator[None]:
    """Hold back transformers' report on the weights, and its bar, for this block only. Downloads keep their bars."""
    from transformers.utils import logging

    logger = logging.get_logger("transformers")
    level = logger.level
    hook = logging.set_tqdm_hook(lambda bar, arguments, options: bar(*arguments, **options | {"disable": True}))
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
        logging.set_tqdm_hook(hook)


def load_transformer(spec: EncoderSpec, device: torch.device) -> Any:
    """The model in fp32. A pooler that the checkpoint lacks is removed, and using any other absent weight fails."""
    import transformers

    with quiet_loading():
        model, report = transformers.AutoModel.from_pretrained(
            spec.location,
            revision=spec.revision or None,
            dtype=torch.float32,
            trust_remote_code=False,
            output_loading_info=True,
        )
    if spec.int8 and model.config.model_type != "siglip":
        raise UserError(f"The option int8 works only with SigLIP, and {spec.name} is not. Leave the option out.")
    if any(name.startswith("pooler.") for name in report["missing_keys"]):
        model.pooler = None
    _forbid(model, report["missing_keys"], spec)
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


def quicken(tower: nn.Module, spec: EncoderSpec, device: torch.device, last_token_only: bool = False) -> torch.autocast:
    """Put a transformer in 8 bits if the spec allows that and the device gains by it, or else as `reduce_precision`."""
    if in_int8 := spec.int8 and gains_by_int8(device):
        quantise(tower, last_token_only)
    return reduce_precision(tower, device, wanted=not in_int8)


def as_stored(features: Tensor, spec: EncoderSpec) -> np.ndarray:
    """The features as an fp16 array, which must be finite."""
    features = features.half().cpu()
    if not features.isfinite().all():
        raise UserError(f"{spec.name} overflows 16 bits, or lacks weights that it needs. Choose another encoder.")
    return features.numpy()


@torch.no_grad()
def _forbid(model: nn.Module, missing: Iterable[str], spec: EncoderSpec) -> None:
    """Make absent weights NaN in place of random. Unused ones, such as a decoder's, then do no harm."""

    def check(name: str, _layer: nn.Module, _inputs: Any, output: Any) -> None:
        if isinstance(output, Tensor) and output.isnan().any():
            raise UserError(f"The checkpoint of {spec.name} lacks the weight {name}. Choose another encoder.")

    weights = model.state_dict(keep_vars=True)
    for name in sorted(weights.keys() & missing):
        if weights[name].is_floating_point():
            weights[name].fill_(torch.nan)
            model.get_submodule(name.rpartition(".")[0]).register_forward_hook(partial(check, name))
