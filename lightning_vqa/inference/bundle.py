"""A model's frozen encoders, kept in its folder so that it needs neither the network nor the Hub's cache."""

import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import save_file, save_model

from lightning_vqa.data.preprocessing import Preprocessing
from lightning_vqa.encoders.backbones import torchvision_network
from lightning_vqa.encoders.images import ImageEncoder
from lightning_vqa.encoders.pretrained import hub_file
from lightning_vqa.encoders.sentences import SentenceEncoder
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.errors import UserError
from lightning_vqa.files import read_json, replacing, write_json
from lightning_vqa.networks.batch import given

ENCODERS, SIZES = "encoders", "sizes.json"
_PLAIN_FILES = (".json", ".txt", ".model", ".jinja", ".md", ".safetensors")  # No pickle, and no code.


def save_encoders(steps: Preprocessing, model_folder: Path, base_model: EncoderSpec | None = None) -> None:
    """Copy each encoder's files. Their list is written last, so a copy that was cut short is never used."""
    root, cpu = model_folder / ENCODERS, torch.device("cpu")
    texts = [encoder for encoder in steps.text_encoders if isinstance(encoder, EncoderSpec)]
    # Running an encoder fetches just the files that it needs, of a repo that may hold several formats.
    if steps.image_encoder:
        ImageEncoder(steps.image_encoder, cpu).load()
    for spec in texts:
        SentenceEncoder(spec, cpu).encode(["a"])
    specs = {_folder_name(spec): spec for spec in [base_model, steps.image_encoder, *texts] if spec}
    files = [file for name, spec in specs.items() for file in _copy(spec, root / name)]
    write_json(root / SIZES, {file.relative_to(root).as_posix(): file.stat().st_size for file in files})


def located(spec: EncoderSpec, model_folder: Path | None) -> EncoderSpec:
    """The encoder, to be loaded from this model's folder if it was saved there."""
    if not (model_folder and ((root := model_folder.absolute() / ENCODERS) / SIZES).exists()):
        return spec
    for name, size in read_json(root / SIZES).items():
        if not (root / name).is_file() or (root / name).stat().st_size != size:
            raise UserError(f"{root / name} is missing or cut off. Copy the model's whole folder again.")
    folder = root / _folder_name(spec)
    return replace(spec, folder=folder) if folder.is_dir() else spec


def with_saved_encoders(steps: Preprocessing, model_folder: Path) -> Preprocessing:
    """The steps, with each encoder that was saved in this folder to be loaded from it."""
    saved = partial(located, model_folder=model_folder)
    texts = tuple(saved(encoder) if isinstance(encoder, EncoderSpec) else encoder for encoder in steps.text_encoders)
    return replace(steps, image_encoder=steps.image_encoder and saved(steps.image_encoder), text_encoders=texts)


def _folder_name(spec: EncoderSpec) -> str:
    return re.sub(r"[^\w.-]|^\.", "--", f"{spec.name}/{spec.revision[:16]}".rstrip("/"))


def _copy(spec: EncoderSpec, folder: Path) -> Iterator[Path]:
    if spec.library == "torchvision":
        with replacing(folder / "model.safetensors") as scratch:
            save_model(torchvision_network(spec)[0], str(scratch))
        yield folder / "model.safetensors"
        return
    snapshot = given(hub_file(spec, "config.json")).parent
    for file in sorted(snapshot.rglob("*")):
        copy = folder / file.relative_to(snapshot)
        if file.is_file() and (file.suffix in _PLAIN_FILES or file.stem == "LICENSE"):
            with replacing(copy) as scratch:
                shutil.copyfile(file, scratch)
            yield copy
        elif file.name == "pytorch_model.bin" and not any(file.parent.glob("*.safetensors")):
            weights = torch.load(file, map_location="cpu", weights_only=True)
            with replacing(copy := copy.with_name("model.safetensors")) as scratch:
                save_file({name: weight.contiguous().clone() for name, weight in weights.items()}, scratch)
            yield copy
