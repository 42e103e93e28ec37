"""The saved-model folder: JSON and safetensors, with no pickle and no code."""

import json
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from lightning_vqa import networks
from lightning_vqa.data.preprocessing import Preprocessing
from lightning_vqa.errors import UserError
from lightning_vqa.files import read_json, replacing
from lightning_vqa.networks import Network
from lightning_vqa.networks.batch import Shapes

FORMAT_VERSION = 1
CONFIG, WEIGHTS, STEPS, STEP_TENSORS = (
    "config.json",
    "model.safetensors",
    "preprocessing.json",
    "preprocessing.safetensors",
)


@dataclass
class Trained:
    """A network with all that it needs to answer, and how it came about."""

    network: Network
    shapes: Shapes
    preprocessing: Preprocessing
    temperature: float = 1.0
    dataset: str = ""
    recipe: dict[str, Any] = field(default_factory=dict)  # The config that trained it, with no local path.
    metrics: dict[str, float] = field(default_factory=dict)


def write_folder(folder: Path, trained: Trained, documents: dict[str, str]) -> None:
    """Every file is written in full before any replaces an earlier model's."""
    _check_not_foreign(folder, [CONFIG, WEIGHTS, *documents])
    config = {
        "format_version": FORMAT_VERSION,
        "network": type(trained.network).__name__,
        "settings": trained.network.settings,
        "shapes": asdict(trained.shapes),
        "temperature": trained.temperature,
        "dataset": trained.dataset,
        "recipe": trained.recipe,
        "metrics": trained.metrics,
    }
    steps, step_tensors = trained.preprocessing.export()
    contents = {
        CONFIG: json.dumps(config, indent=2).encode(),
        STEPS: json.dumps(steps).encode(),
        WEIGHTS: _serialise(trained.network.state_dict()),
        STEP_TENSORS: _serialise(step_tensors),
    } | {name: text.encode() for name, text in documents.items()}
    with ExitStack() as replacements:
        for name, content in contents.items():
            replacements.enter_context(replacing(folder / name)).write_bytes(content)


def read_folder(fetch: Callable[[str], Path], name: str) -> Trained:
    """`fetch` gives the path of one of the model's files."""
    try:
        config = read_json(fetch(CONFIG))
        if "format_version" not in config:
            raise UserError(f"{name} is not a lightning_vqa model.")
        if config["format_version"] > FORMAT_VERSION:
            raise UserError(f"{name} was saved by a newer lightning_vqa. Upgrade to load it.")
        if config["network"] not in networks.__all__:
            raise UserError(f"{name} uses the network {config['network']}, which is not part of this lightning_vqa.")
        network = getattr(networks, config["network"])(**config["settings"])
        shapes = Shapes(**config["shapes"] | {"texts": tuple(config["shapes"]["texts"])})
        network.build(shapes)
        network.load_state_dict(load_file(fetch(WEIGHTS)), strict=True)
        preprocessing = Preprocessing.restore(read_json(fetch(STEPS)), load_file(fetch(STEP_TENSORS)))
    except (FileNotFoundError, json.JSONDecodeError, KeyError, RuntimeError, SafetensorError, TypeError) as error:
        raise UserError(f"The model {name} is incomplete or damaged: {error}") from error
    facts = {key: config[key] for key in ("temperature", "dataset", "recipe", "metrics")}
    return Trained(network.eval(), shapes, preprocessing, **facts)


def _serialise(tensors: dict[str, torch.Tensor]) -> bytes:
    # Copies, because cuDNN keeps an LSTM's weights in one buffer, which safetensors refuses.
    return save({name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()})


def _check_not_foreign(folder: Path, names: list[str]) -> None:
    clashes = [name for name in names if (folder / name).exists()]
    if clashes and not (folder / STEPS).exists():
        raise UserError(f"Saving to {folder} would overwrite its {clashes[0]}. Choose another folder.")
