"""The saved-model folder: JSON and safetensors, with no pickle and no code."""

import json
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from lightning_vqa.errors import UserError
from lightning_vqa.files import read_json, replacing
from lightning_vqa.hub import card, remote
from lightning_vqa.inference.bundle import with_saved_encoders
from lightning_vqa.inference.migrations import migrate
from lightning_vqa.inference.trained import FORMAT_VERSION, Description, Trained
from lightning_vqa.networks import Network

CONFIG, WEIGHTS = "config.json", "model.safetensors"
STEPS, STEP_TENSORS = "preprocessing.json", "preprocessing.safetensors"


def files_of(trained: Trained, repo_id: str | None = None) -> dict[str, bytes]:
    """The content of each of a model's files."""
    config, steps, step_tensors = trained.describe()
    documents = card.documents(config, trained.settings, trained.preprocessing, repo_id)
    return {
        CONFIG: json.dumps(config, indent=2).encode(),
        STEPS: json.dumps(steps).encode(),
        WEIGHTS: serialise(trained.network.state_dict()),
        STEP_TENSORS: serialise(step_tensors),
        **trained.network.extra_files(),
    } | {name: text.encode() for name, text in documents.items()}


def save_model(trained: Trained, folder: Path, overwrite: bool = False) -> None:
    """Write a model's files. Every one is written in full before any replaces an earlier one."""
    files = files_of(trained)
    for name, content in files.items() if not overwrite else ():
        if (folder / name).exists() and (folder / name).read_bytes() != content:
            raise UserError(f"Saving to {folder} would overwrite its {name}. Choose another, or pass overwrite=True.")
    with ExitStack() as replacements:
        for name, content in files.items():
            replacements.enter_context(replacing(folder / name)).write_bytes(content)


def local_folder(folder_or_id: str | Path) -> Path | None:
    """The folder that holds the files of a model, given that folder or its run's. None for a Hub id."""
    path = Path(folder_or_id).expanduser()
    if (path / "model" / CONFIG).exists():
        return path / "model"
    return path if path.is_dir() else None


def run_of(folder_or_id: str | Path) -> Path | None:
    """The folder of the run that made a model, if the model is still in it."""
    folder = local_folder(folder_or_id)
    if folder and folder.resolve().name == "model" and (folder.resolve().parent / "config.yaml").exists():
        return folder.resolve().parent
    return None


def load_model(
    folder_or_id: str | Path,
    own_network: type[Network] | None = None,
    revision: str | None = None,
    token: str | bool | None = None,
) -> Trained:
    """Read a model from its folder, its run's folder or the Hub."""
    folder = local_folder(folder_or_id)
    fetch = folder.joinpath if folder else remote.fetcher(str(folder_or_id), revision, token)
    try:
        with torch.random.fork_rng(devices=[]):  # Building draws first weights, which must not move the user's seed.
            trained = Trained.from_description(_read_description(fetch, str(folder_or_id)), own_network, folder=folder)
        trained.network.load_state_dict(load_file(fetch(WEIGHTS)), strict=True)
    except (FileNotFoundError, json.JSONDecodeError, KeyError, RuntimeError, SafetensorError, TypeError) as error:
        raise UserError(f"The model {folder_or_id} is incomplete or damaged: {error}") from error
    trained.network.eval()
    return replace(trained, preprocessing=with_saved_encoders(trained.preprocessing, folder)) if folder else trained


def serialise(tensors: Mapping[str, torch.Tensor]) -> bytes:
    """The tensors as a safetensors file."""
    # Copies, because cuDNN keeps an LSTM's weights in one buffer, which safetensors refuses.
    return save({name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()})


def _read_description(fetch: Callable[[str], Path], name: str) -> Description:
    config = read_json(fetch(CONFIG))
    if "format_version" not in config:
        raise UserError(f"{name} is not a lightning_vqa model.")
    if config["format_version"] > FORMAT_VERSION:
        raise UserError(f"{name} was saved by a newer lightning_vqa. Upgrade to load it.")
    return migrate(Description(config, read_json(fetch(STEPS)), load_file(fetch(STEP_TENSORS))))
