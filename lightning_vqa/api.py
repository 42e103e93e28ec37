"""Training and scoring in one call each. The commands of the same names do the same."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lightning_vqa.inference.model import VQAModel, from_pretrained
from lightning_vqa.networks import Network
from lightning_vqa.training import evaluation, run
from lightning_vqa.training.config import Config, Recipes
from lightning_vqa.training.options import evaluate_parser, fit_parser


def train(
    data: Any = None,
    recipe: Recipes = (),
    options: Mapping[str, Any] | None = None,
    *,
    network: Network | None = None,
    out: str | Path | None = None,
    folds: int | None = None,
    seeds: int | None = None,
    init: str | Path | None = None,
    resume: str | Path | None = None,
) -> VQAModel:
    """Train a model, score it on held-out questions, save it in a run's folder, and return it.

    Args:
        data: A table, folder or zip, a Hub id, a DataFrame, a `Dataset`, a `DatasetDict` or a `Source`.
        recipe: A shipped recipe such as "lstm", a config file, or a list of them. By default one that suits the data.
        options: Any of the `fit` command's options, as in `{"trainer.max_epochs": 5}`.
        network: A network's settings, in place of the recipe's. It may be your own.
        out: The run's folder. By default a new one under runs/.
        folds: Predict every question once, in this many folds by photo and group.
        seeds: Train this many times, and report the mean and the spread.
        init: A saved model to fine-tune.
        resume: A run's folder, to continue from its last checkpoint.
    """
    named = {"model.network": network, "out": out, "folds": folds, "seeds": seeds, "init": init, "resume": resume}
    return run.train(Config.of(fit_parser(), data, recipe, _joined(named, options)))


def evaluate(
    model: VQAModel | str | Path,
    data: Any = None,
    recipe: Recipes = (),
    options: Mapping[str, Any] | None = None,
    *,
    splits: Sequence[str] | str | None = None,
    out: str | Path | None = None,
) -> dict[str, float]:
    """Score a model, leaving out any question that it was trained on, and return the metrics.

    Args:
        model: A model, or a place that `from_pretrained` loads one from.
        data: Anything that `train` takes. By default the data of the model's own run.
        recipe: A config file that names the data, such as "data/visual7w".
        options: Any of the `evaluate` command's options.
        splits: The splits to score, or "all". By default every one but train.
        out: A folder for the metrics, the predictions and any results files.
    """
    model = model if isinstance(model, VQAModel) else from_pretrained(model)
    named = {"splits": [splits] if isinstance(splits, str) else splits, "out": out}
    config = Config.of(evaluate_parser(), data, recipe, _joined(named, options))
    try:
        return evaluation.evaluate(model.trained, model.run, config).metrics
    finally:
        model.network.to(model.device)


def _joined(named: Mapping[str, Any], options: Mapping[str, Any] | None) -> dict[str, Any]:
    return {name: value for name, value in named.items() if value is not None} | dict(options or {})
