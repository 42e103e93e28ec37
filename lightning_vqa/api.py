"""Training, scoring and auditing in one call each. The commands of the same names do the same."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lightning_vqa.analysis.audit.options import audit_parser
from lightning_vqa.analysis.audit.result import Audit
from lightning_vqa.analysis.audit.run import run_audit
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


def audit(
    data: Any = None,
    recipe: Recipes = (),
    options: Mapping[str, Any] | None = None,
    *,
    predictions: Sequence[str | Path] | str | Path | None = None,
    language_model: str | None = None,
    repair: bool | None = None,
    out: str | Path | None = None,
) -> Audit:
    """Find out whether a benchmark can be passed without the image or the question, and write a folder of findings.

    Args:
        data: Anything that `train` takes.
        recipe: Config files that name the data or its encoders, such as "data/visual7w" and "encoders/siglip".
        options: Any of the `audit` command's options, as in `{"seed_everything": 1}`.
        predictions: Files of other models' replies, to score and to rank.
        language_model: A pretrained model to ask each question without its image.
        repair: Write the data with new decoys, and audit that too.
        out: The audit's folder. By default a new one under runs/.
    """
    files = [predictions] if isinstance(predictions, str | Path) else predictions
    named = {"predictions": files, "language_model": language_model, "repair": repair, "out": out}
    return run_audit(Config.of(audit_parser(), data, recipe, _joined(named, options)))


def _joined(named: Mapping[str, Any], options: Mapping[str, Any] | None) -> dict[str, Any]:
    return {name: value for name, value in named.items() if value is not None} | dict(options or {})
