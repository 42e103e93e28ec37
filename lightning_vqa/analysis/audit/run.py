"""Can a multiple-choice benchmark be passed without the image, the question, or either?"""

import math
from dataclasses import dataclass, field
from typing import Any, Final

import numpy as np
from tqdm.auto import tqdm

from lightning_vqa.analysis import probes
from lightning_vqa.data.module import VQAData
from lightning_vqa.data.splits import HELD_OUT_SHARE, Splits, Splitter
from lightning_vqa.errors import NoImages, UserError
from lightning_vqa.hardware import default_device
from lightning_vqa.metrics.statistics import interval, p_above_zero
from lightning_vqa.networks import MLP
from lightning_vqa.training.module import VQAModule
from lightning_vqa.training.scoring import Predictions, preferred, score_rows
from lightning_vqa.training.trainers import best_epoch, fit_aside

FULL: Final = "A+Q+I"
CHANCE = "chance"
FALSE_ALARM_RATE = 0.05
FOLDS = 5
_MIN_STEPS_AN_EPOCH = 8


@dataclass
class Audit:
    """Every probe's held-out predictions, over `rows`."""

    data: VQAData
    rows: np.ndarray
    predictions: dict[str, Predictions]
    histories: dict[str, list[dict[str, float]]]
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.scores = {name: score_rows(self.data, self.rows, found) for name, found in self.predictions.items()}
        self.photos = self.data.photos[self.rows]
        suspects = [name for name in self.scores if name not in (CHANCE, FULL)]
        self.p_values = {name: p_above_zero(self.scores[name] - self.scores[CHANCE], self.photos) for name in suspects}
        self.shortcuts = holm(self.p_values, FALSE_ALARM_RATE)
        self.solved = {name: self.scores[name] > 0.5 for name in self.shortcuts}
        self.shortcut_free = ~np.any([np.zeros(len(self.rows), bool), *self.solved.values()], axis=0)

    def figures(self) -> dict[str, dict[str, Any]]:
        figures = {name: self.summarise(scores) for name, scores in self.scores.items()}
        for name, p_value in self.p_values.items():
            figures[name] |= {"p_value": p_value, "shortcut": name in self.shortcuts}
        return figures

    def summarise(self, scores: np.ndarray) -> dict[str, Any]:
        types, free = np.array(self.data.corpus.types(self.rows)), self.shortcut_free
        low, high = interval(scores, self.photos)
        return {
            "accuracy": scores.mean().item(),
            "low": low,
            "high": high,
            "questions": len(scores),
            "shortcut_free_accuracy": scores[free].mean().item() if free.any() else None,
            "shortcut_free_questions": int(free.sum()),
            "by_type": {name: scores[types == name].mean().item() for name in np.unique(types).tolist()},
        }


def holm(p_values: dict[str, float], rate: float) -> list[str]:
    """The names that are significant, such that any false one among them has at most this probability."""
    passed: list[str] = []
    for name in sorted(p_values, key=p_values.__getitem__):
        if p_values[name] > rate / (len(p_values) - len(passed)):
            break
        passed.append(name)
    return [name for name in p_values if name in passed]


def run_audit(data: VQAData, epochs: int = 8, hidden: int = 1024) -> Audit:
    inputs, notes = ["A", "A+Q", "A+I", FULL], []

    def first_round(splitter: Splitter) -> Splits:
        return _rounds(splitter)[0]

    try:
        data.build(MLP(FULL).needs, default_device(), first_round)
    except NoImages as reason:
        inputs, notes = inputs[:2], [f"Only the blind probes ran, for lack of images. {reason}"]
        data.build(MLP("A+Q").needs, default_device(), first_round)
    rules = [probes.chance, probes.frequency, probes.longest, *[probes.position] * data.source.publishes_order]
    predictions: dict[str, Predictions] = {name: {} for name in [*(rule.__name__ for rule in rules), *inputs]}
    histories, rounds = {}, _rounds(data.catalogue.splitter)
    data.batch_size = min(data.batch_size, math.ceil(len(data.training_rows) / _MIN_STEPS_AN_EPOCH))
    with tqdm(desc="Training probes", total=len(rounds) * len(inputs)) as progress:
        for data.splits in rounds:
            for rule in rules:
                preference = rule(data.corpus, data.training_rows)
                predictions[rule.__name__] |= preferred(preference, data.corpus, data.splits.rows["test"])
            for name in inputs:
                module = VQAModule(MLP(name, negatives=3, hidden=hidden), learning_rate=4e-3)  # type: ignore[arg-type]
                trainer = fit_aside(module, data, max_epochs=epochs)
                found = module.predict_held_out(trainer, data)
                predictions[name] |= {row: found[row] for row in data.splits.rows["test"].tolist()}
                histories[name] = best_epoch(trainer).history
                progress.update()
    rows = np.sort(np.concatenate([splits.rows["test"] for splits in rounds]))
    return Audit(data, rows, predictions, histories, [*rounds[0].notes, *notes])


def _rounds(splitter: Splitter) -> list[Splits]:
    """Splits whose test parts are the audited questions. None of those ever trains a probe or chooses its epoch."""
    published = {name: rows for name, rows in splitter.published().items() if splitter.corpus.labelled[rows].all()}
    if not published:
        raise UserError("An audit needs questions with their right answers.")

    def with_val(training: np.ndarray, test: np.ndarray, note: str) -> Splits:
        val, train = splitter.carve(training, HELD_OUT_SHARE)
        return Splits({"train": train, "val": val, "test": test}, [note])

    if {"train", "val", "test"} <= set(published):
        return [Splits({name: published[name] for name in ("train", "val", "test")}, ["The test split is audited."])]
    if "train" in published and (audited := next((name for name in ("test", "val") if name in published), None)):
        return [with_val(published["train"], published[audited], f"The {audited} split is audited, as test.")]
    rows = np.concatenate(list(published.values()))
    note = f"With no separate training split, all questions are audited in {FOLDS} folds, by photo and group."
    return [with_val(np.setdiff1d(rows, fold), fold, note) for fold in splitter.folds(rows, FOLDS)]
