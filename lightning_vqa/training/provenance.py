"""What a saved model has been trained on, as far as its run's folder tells."""

from pathlib import Path

import numpy as np

from lightning_vqa.data.footprint import Footprint, Role
from lightning_vqa.errors import UserError
from lightning_vqa.files import read_json
from lightning_vqa.inference.folder import run_of
from lightning_vqa.messages import log
from lightning_vqa.networks import Network
from lightning_vqa.training.config import Config, argument
from lightning_vqa.training.folders import RunFolder
from lightning_vqa.training.options import data_parser


def footprint_of(run: Path | None, network: Network) -> Footprint:
    """The rows that the model of a run has met, and those of the models that it was fine-tuned from."""
    footprint = _recorded(run, network)
    if not footprint.is_complete:
        log.warning(
            "This model, or one that it was fine-tuned from, is without its run's folder and data, so it cannot know "
            "what it was trained on. Any such questions here will raise its score."
        )
    return footprint


def _recorded(run: Path | None, network: Network) -> Footprint:
    if run is None:
        return Footprint.unknown()
    folder = RunFolder(run)
    if folder.footprint.exists():
        return Footprint.load(folder.footprint)
    try:
        return _from_format_1(folder, network)
    except (UserError, OSError):
        return Footprint.unknown()


def _from_format_1(folder: RunFolder, network: Network) -> Footprint:
    """Such a run kept no footprint, but it trained on all the rows of its data that it did not predict."""
    config = folder.read_config()
    if read_json(folder.model / "config.json")["format_version"] != 1:
        return Footprint.unknown()
    corpus = Config(data_parser("evaluate"), [argument("data", config["data"])]).parse().make_data(network).corpus
    rows = np.arange(len(corpus.table))
    keys = list(zip(*(corpus.table.column(name, rows) for name in ("id", "image", "question")), strict=True))

    def predicted(split: str) -> np.ndarray:
        own = {(record["id"], record["image"], record["question"]) for record in folder.read_predictions(split)}
        return np.array([key in own for key in keys])

    held_out, everything = {name: predicted(name) for name in folder.predicted_splits()}, Footprint.of(corpus, False)
    footprint = everything.select(rows[~np.any(list(held_out.values()), axis=0)], Role.TRAINED)
    footprint += everything.select(rows[held_out["val"]], Role.VALIDATED)
    return footprint + _recorded(run_of(config["init"]), network).inherited() if config.get("init") else footprint
