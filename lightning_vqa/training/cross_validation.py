"""Learning from little: choosing by folds, where one validation split would be too small, then training on all."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from lightning_vqa.data.module import VQAData
from lightning_vqa.data.splits import Splits, folds, published
from lightning_vqa.training.abstention import with_levels
from lightning_vqa.training.answered import Answered
from lightning_vqa.training.callbacks import History
from lightning_vqa.training.module import VQAModule
from lightning_vqa.training.rounds import Plan, Round
from lightning_vqa.training.trainers import as_list

SMALL = 5000  # Questions to train and validate on. A tenth of these gives an accuracy to within about 4 points.
_FOLDS = 3
_CLEAR_GAIN = 0.01  # By which an earlier epoch must beat the last, for the schedule to be shortened to it.


def is_small(data: VQAData) -> bool:
    """Whether a validation split of this data is too small to choose by."""
    return len(data.splits["train"]) + len(data.splits["val"]) < SMALL


def cross_validates(plan: Plan, data: VQAData) -> bool:
    """As the user chose or, by default, on a small table of their own that came with no validation split.

    A fit that callbacks or `model.patience` steer keeps its validation split, whatever was chosen.
    """
    settings, network, chosen = plan.settings, plan.network, plan.settings["cross_validate"]
    is_steered = settings["trainer.callbacks"] or settings["model.patience"] is not None
    if is_steered or (settings["trainer.max_epochs"] or 0) <= 0 or not network.learns:
        return False
    if chosen is None:
        is_carved = settings["folds"] or "val" not in published(data.corpus)
        chosen = is_carved and data.source.own_data and not network.pretrained and is_small(data)
    return bool(chosen) and len(np.unique(data.corpus.groups[without_val(data).splits["train"]])) >= _FOLDS


def without_val(data: VQAData) -> VQAData:
    """The data with its validation split joined to train."""
    splits, note = data.splits, "The training is validated in folds, and the model then trains on all of train."
    rows = {name: own for name, own in splits.rows.items() if name != "val"}
    rows["train"] = np.union1d(splits["train"], splits["val"])
    notes = [kept for kept in splits.notes if " val" not in kept]
    joined = ["The data's val split joined train."] if "val" in published(data.corpus) else []
    return data.with_splits(Splits(rows, (*notes, *joined, note)))


def play_by_folds(plan: Plan, module: VQAModule, data: VQAData, checkpoint: Path, options: dict[str, Any]) -> Round:
    """`Plan.play` for data with no validation split. The folds' pooled answers stand in for that split's."""
    epochs = options["max_epochs"]
    trial = _trial(plan, data, epochs)
    best = max(reversed(trial.history), key=lambda epoch: epoch["val/accuracy"])
    if best["val/accuracy"] > trial.history[-1]["val/accuracy"] + _CLEAR_GAIN:
        shorter = _trial(plan, data, int(best["epoch"]))
        winner = max(trial, shorter, key=lambda done: done.answered["val"].scores.mean())
        trial = replace(winner, train_seconds=trial.train_seconds + shorter.train_seconds)
    trial = trial.or_unchanged(plan)
    for logger in as_list(options["logger"]):
        for epoch in trial.history:
            logger.log_metrics({"epoch": epoch["epoch"] - 1, "val/accuracy": epoch["val/accuracy"]})
    if trial.best_epoch:
        plan.say(f"Training on all of train for {trial.best_epoch} epochs.")
    last_plan = replace(_lasting(plan, trial.best_epoch or epochs), temperature=trial.trained.temperature)
    last = last_plan.play(module, data, checkpoint, options | {"max_epochs": trial.best_epoch})
    last = last if trial.best_epoch else last.unchanged or last
    recipe = last.trained.recipe | {"trainer": trial.trained.recipe["trainer"] | {"max_epochs": epochs}}
    trained = replace(last.trained, recipe=recipe | {"cross_validate": True})
    val = trial.answered["val"]
    confidences = np.array([found.confidence for found in val.predictions])
    trained = with_levels(trained, confidences, val.scores, val.corpus.groups[val.rows], val.facts["familiar"])
    seconds = trial.train_seconds + last.train_seconds
    return Round(trained, trial.answered | last.answered, last.footprint, trial.history, trial.best_epoch, seconds)


def _lasting(plan: Plan, epochs: int) -> Plan:
    return replace(plan, settings=plan.settings.changed(**{"trainer.max_epochs": epochs}), keeps_best=False)


def _trial(plan: Plan, data: VQAData, epochs: int) -> Round:
    """A round for each fold of train, pooled. Each ends with its last epoch, so that none is chosen on its own fold."""
    plan, rows, rounds = replace(_lasting(plan, epochs), is_quiet=True), data.splits["train"], []
    parts = folds(data.corpus, plan.new_rows(data, "train"), _FOLDS)
    for part in tqdm(parts, f"Validating {epochs} epochs", unit=" folds", disable=not plan.ranks.is_global_zero):
        others = rows[~np.isin(data.corpus.groups[rows], data.corpus.groups[part])]
        fold = data.with_splits(Splits({**data.splits.rows, "train": others, "val": part}))
        rounds.append(plan.play(plan.build(fold), fold, None, plan.aside()))
    pooled, unchanged = _pooled(rounds), [done.unchanged for done in rounds if done.unchanged]
    return replace(pooled, best_epoch=epochs, unchanged=_pooled(unchanged) if unchanged else None)


def _pooled(rounds: list[Round]) -> Round:
    parts = [done.answered["val"] for done in rounds]
    temperature = float(np.exp(np.mean([np.log(done.trained.temperature) for done in rounds])))
    history = _mean_history([done.history for done in rounds], [len(part.rows) for part in parts])
    trained, seconds = replace(rounds[0].trained, temperature=temperature), sum(done.train_seconds for done in rounds)
    return Round(trained, {"val": Answered.pooled(parts)}, rounds[0].footprint, history, 0, seconds)


def _mean_history(histories: list[History], sizes: list[int]) -> History:
    return [
        {"epoch": folds[0]["epoch"]}
        | {name: float(np.average([f[name] for f in folds], weights=sizes)) for name in ("val/accuracy", "train/loss")}
        for folds in zip(*histories, strict=False)
    ]
