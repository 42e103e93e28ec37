"""A module's fitted steps as one tensor, so that they travel wherever its `state_dict` does."""

import json

import torch
from safetensors.torch import load
from torch import Tensor

from lightning_vqa.errors import UserError
from lightning_vqa.files import fingerprint
from lightning_vqa.inference.folder import serialise
from lightning_vqa.inference.trained import Description, Trained

DATA_CHANGED = (
    "The data has changed since this run's checkpoint, or callbacks have been added or left out, which changes how "
    "little data is split. Undo the change, or start a new run."
)


def pack(description: Description, is_calibrated: bool) -> Tensor:
    """Everything but the weights, as the bytes of a safetensors file."""
    values = json.dumps([description.config, description.steps, is_calibrated]).encode()
    return _as_tensor(serialise(description.step_tensors | {"values": _as_tensor(values)}))


def unpack(packed: Tensor) -> tuple[Description, bool]:
    """The inverse of `pack`."""
    tensors = load(packed.cpu().numpy().tobytes())
    config, steps, is_calibrated = json.loads(tensors.pop("values").numpy().tobytes())
    return Description(config, steps, tensors), is_calibrated


def check_format_1(built_for: str, trained: Trained) -> None:
    """A checkpoint of format 1 holds only a hash of its fitted steps, so they must have come out the same again."""
    steps = trained.preprocessing
    if built_for != fingerprint(trained.settings.options, trained.shapes, steps.vocabulary, steps.answers):
        raise UserError(DATA_CHANGED)


def _as_tensor(content: bytes) -> Tensor:
    return torch.frombuffer(bytearray(content), dtype=torch.uint8)
