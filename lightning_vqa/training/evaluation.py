"""Scoring a saved model on some data."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lightning_vqa.data.footprint import Footprint
from lightning_vqa.data.module import VQAData
from lightning_vqa.data.prepared import prepare
from lightning_vqa.data.splits import UNSPLIT, Splits, published, standard_splits
from lightning_vqa.errors import UserError
from lightning_vqa.files import write_json
from lightning_vqa.inference.trained import Trained
from lightning_vqa.messages import log
from lightning_vqa.training.answered import Answered
from lightning_vqa.training.config import Config, Settings, argument
from lightning_vqa.training.cross_validation import without_val
from lightning_vqa.training.figures import Figures
from lightning_vqa.training.folders import RunFolder, check_unused
from lightning_vqa.training.outputs import write_outputs
from lightning_vqa.training.process import contained
from lightning_vqa.training.provenance import footprint_of
from lightning_vqa.training.trainers import start_ranks

_OWN_TABLE_SHARE = 0.9  # Of the rows that the model was trained on. A few may have been corrected since.


class Evaluation(NamedTuple):
    """The scores, the splits that were predicted, and the folder if one was written."""

    metrics: Figures
    splits: list[str]
    folder: Path | None


@contained()
def evaluate(trained: Trained, run: Path | None, config: Config) -> Evaluation:
    """Score a model, by default on its run's data. Among ranks, all but the first get an empty result."""
    settings = _settings(config, run)
    ranks = start_ranks(**settings.instantiate("trainer"))
    if ranks.is_global_zero:
        check_unused(settings["out"])
    data, network, device = settings.make_data(trained.settings), trained.settings, ranks.strategy.root_device
    footprint, everything = footprint_of(run, network), Footprint.of(data.corpus, network.reads.image)
    splits = _splits(data, trained, settings["splits"], is_own=footprint.share_within(everything) >= _OWN_TABLE_SHARE)
    if not (names := [name for name in splits.rows if name == "all" or name in settings["splits"]]):
        asked = " or ".join(settings["splits"])
        raise UserError(f"The data has no split {asked}, only: {', '.join(splits.rows)}.")
    if ranks.is_global_zero:
        log.info(data.with_splits(splits).describe())
    prepared = prepare(data.with_splits(Splits({n: splits[n] for n in names})), network, device, trained.preprocessing)
    answered = {
        name: Answered.by(trained, prepared, splits[name], device).in_context(name, splits, footprint, everything)
        for name in names
    }
    if not ranks.is_global_zero:
        return Evaluation({}, [], None)
    is_wanted = settings["out"] or not all(split.is_labelled for split in answered.values())
    folder = RunFolder.create(settings["out"], "evaluation") if is_wanted else None
    metrics = write_outputs(folder, answered)
    if folder:
        folder.config.write_text(settings.dump(), encoding="utf-8")
        write_json(folder.metrics, metrics)
    return Evaluation(metrics, names, folder.path if folder else None)


def _settings(config: Config, run: Path | None) -> Settings:
    settings = config.parse()
    original = RunFolder(run).read_config()["data"] if run else None
    is_runs_path = original and config.data is not None and _same_path(settings["data.root"], original["root"])
    if settings["data.source"] is not None and not is_runs_path:
        return settings
    if original is None or ("Table" in str(original["source"]) and not (original["root"] or settings["data.root"])):
        if settings["data.root"]:
            return settings
        raise UserError("Name the data to score on: a table, a folder, a zip or a Hub id.")
    # The model has its own encoders, whatever became of the files that the run named.
    return config.under(argument("data", original | {"image_encoder": None, "text_encoder": None})).parse()


def _same_path(first: str | None, second: str | None) -> bool:
    return bool(first and second and Path(first).resolve() == Path(second).resolve())


def _splits(data: VQAData, trained: Trained, asked: Sequence[str], is_own: bool) -> Splits:
    """The data's splits. A table with none but train is scored whole, unless it is the model's own."""
    if "all" in asked or (set(published(data.corpus)) <= {UNSPLIT, "train"} and not is_own):
        return Splits({"all": np.arange(len(data.corpus.table))})
    original = trained.recipe.get("data", {})
    is_same_source = original.get("source", {}).get("class_path") == data.source.public_name
    splits = standard_splits(data.corpus, data.train_on_val or (original["train_on_val"] if is_same_source else 0))
    return without_val(data.with_splits(splits)).splits if is_own and "cross_validate" in trained.recipe else splits
