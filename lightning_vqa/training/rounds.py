"""One round of a run: a model trained on some splits, and its answers beside those of its baselines."""

import time
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Trainer, seed_everything
from lightning.pytorch.callbacks import Checkpoint, DeviceStatsMonitor, LearningRateMonitor

from lightning_vqa.data.footprint import Footprint, Role
from lightning_vqa.data.module import VQAData
from lightning_vqa.errors import UserError
from lightning_vqa.inference.trained import Trained
from lightning_vqa.messages import log
from lightning_vqa.networks import Network
from lightning_vqa.training.answered import Answered
from lightning_vqa.training.callbacks import History, LastCheckpoint, SeedEachEpoch
from lightning_vqa.training.config import Settings
from lightning_vqa.training.module import VQAModule
from lightning_vqa.training.trainers import as_list, fit

_RECORDERS = Checkpoint, DeviceStatsMonitor, LearningRateMonitor


@dataclass(frozen=True, eq=False)
class Round:
    """What a round ends with."""

    trained: Trained
    answered: dict[str, Answered]  # By split.
    footprint: Footprint
    history: History
    best_epoch: int  # Zero if validation preferred the model as it came.
    train_seconds: float
    unchanged: "Round | None" = None  # The same with no training, for a model that could answer before it.
    first_weights: dict[str, torch.Tensor] | None = None  # Where that model is this one's very network.

    def or_unchanged(self, plan: "Plan") -> "Round":
        """This round if it beats the model as it came by more than the standard error, and otherwise that model."""
        if not self.unchanged:
            return self
        after, before = self.answered["val"], self.unchanged.answered["val"]
        gains = after.scores - before.scores
        if len(gains) > 1 and gains.mean() > gains.std(ddof=1) / np.sqrt(len(gains)):
            return self
        if self.history:
            plan.say("Training did not do clearly better on validation, so the model stays as it came.")
        if self.first_weights:
            self.trained.network.load_state_dict(self.first_weights)
        return replace(self.unchanged, history=self.history, train_seconds=self.train_seconds)


@dataclass(frozen=True, eq=False)
class Plan:
    """How each round of a run trains. Every rank makes the same calls."""

    settings: Settings
    ranks: Trainer
    network: Network
    start: Trained | None  # The model to fine-tune.
    inherited: Footprint | None  # What that model has met.
    keeps_best: bool = True  # Of the epochs. Otherwise a round ends with its last.
    temperature: float | None = None  # For a round with no validation split to fit one on.
    is_quiet: bool = False

    @property
    def device(self) -> torch.device:
        """This rank's device."""
        return self.ranks.strategy.root_device

    def say(self, message: str) -> None:
        """Tell the user, once among the ranks."""
        if self.ranks.is_global_zero and not self.is_quiet:
            log.info(message)

    def new_rows(self, data: VQAData, split: str) -> np.ndarray:
        """The rows of a split that the model to fine-tune was not trained on. Only these can validate it."""
        rows = data.splits[split]
        if not self.inherited:
            return rows
        own = Footprint.of(data.corpus, self.network.reads.image).select(rows, Role.VALIDATED)
        if not len(new := rows[~self.inherited.overlap(own).trained]):
            raise UserError(
                f"The model has been trained on every {split} question, so none is left to validate on. Add new "
                "questions, or train a new model with more `trainer.max_epochs` and no `init`."
            )
        return new

    def validating_on_new(self, data: VQAData) -> VQAData:
        """The data, with only the `new_rows` of its val split."""
        if not self.inherited:
            return data
        return data.with_splits(replace(data.splits, rows={**data.splits.rows, "val": self.new_rows(data, "val")}))

    def build(self, data: VQAData) -> VQAModule:
        """A module for this data, whose encoding is then done."""
        options = self._optimisation()
        module = VQAModule.from_pretrained(self.start, **options) if self.start else VQAModule(self.network, **options)
        seed_everything(self.settings["seed_everything"], verbose=False)
        module.build(data, self.device)
        return module

    def play(self, module: VQAModule, data: VQAData, checkpoint: Path | None, options: dict[str, Any]) -> Round:
        """Train a built module, continuing from the checkpoint if there is one, and answer the held-out splits."""
        initial = self.start or (self._calibrated(module) if self.network.pretrained else None)
        before = self._answers(VQAModule.from_pretrained(initial), data) if initial else {}
        weights = deepcopy(initial.network.state_dict()) if initial and not self.start else None
        started = time.monotonic()
        history, best_epoch = self._fit(module, data, checkpoint, options)
        seconds, trained = time.monotonic() - started, self._calibrated(module)
        after = before if before and options["max_epochs"] == 0 else self._answers(module, data)
        baselines = {"initial_accuracy" if self.start else "zero_shot_accuracy": before}
        baselines["blind_accuracy"] = self._blind_answers(module, data)
        met, everything = self._footprints(module, data)

        def with_facts(answers: dict[str, Answered]) -> dict[str, Answered]:
            beside = {name: _beside(own, name, baselines) for name, own in answers.items()}
            return {name: own.in_context(name, data.splits, met, everything) for name, own in beside.items()}

        done = Round(trained, with_facts(after), met, history, best_epoch, seconds)
        if not initial:
            return done
        kept = replace(initial, dataset=trained.dataset, recipe=trained.recipe)
        return replace(done, unchanged=Round(kept, with_facts(before), met, history, 0, seconds), first_weights=weights)

    def aside(self) -> dict[str, Any]:
        """The Trainer's options for a fold or a baseline: the same training, but no logs and no files."""
        options = self.settings.fresh().instantiate("trainer")
        callbacks = [callback for callback in as_list(options["callbacks"]) if not isinstance(callback, _RECORDERS)]
        options |= {"enable_progress_bar": False} if self.is_quiet else {}
        return options | {"callbacks": callbacks, "logger": False, "default_root_dir": None}

    def _optimisation(self) -> dict[str, Any]:
        return {name: value for name, value in self.settings.instantiate("model").items() if name != "network"}

    def _fit(
        self, module: VQAModule, data: VQAData, checkpoint: Path | None, options: dict[str, Any]
    ) -> tuple[History, int]:
        """Each epoch's figures, and the epoch that the module is left with."""
        if not module.settings.learns or options["max_epochs"] == 0:
            return [], 0
        seed_everything(seed := self.settings["seed_everything"], verbose=False)
        callbacks = [SeedEachEpoch(seed), *([LastCheckpoint(checkpoint)] if checkpoint else [])]
        resumed = self.ranks.strategy.broadcast(checkpoint if checkpoint and checkpoint.exists() else None)
        epochs = fit(module, data, callbacks, resumed, self.keeps_best, **options)
        return epochs.history, int(epochs.best["epoch"]) if epochs.history else 0

    def _calibrated(self, module: VQAModule) -> Trained:
        trained = module.to(self.device).calibrated()
        return replace(trained, temperature=self.temperature) if self.temperature else trained

    def _answers(self, module: VQAModule, data: VQAData, splits: Sequence[str] | None = None) -> dict[str, Answered]:
        trained, prepared = self._calibrated(module), module.prepared(data, self.device)
        names = data.splits.held_out if splits is None else splits
        return {name: Answered.by(trained, prepared, data.splits[name], self.device) for name in names}

    def _blind_answers(self, module: VQAModule, data: VQAData) -> dict[str, Answered]:
        wanted = self.settings["blind_baseline"]
        wanted = data.source.own_data if wanted is None else wanted
        labelled = [name for name in data.splits.held_out if data.corpus.table.labelled[data.splits[name]].all()]
        if not (wanted and labelled and self.network.reads.image and self.network.learns):
            return {}
        self.say("\nTraining the same recipe without the image, for comparison.")
        # A network of the user's may read the image whatever its settings say, so its features are blank as well.
        blind, data = VQAModule(self.network.without_image(), **self._optimisation()), data.without_images()
        seed_everything(self.settings["seed_everything"], verbose=False)
        blind.build(data, self.device, module.trained.preprocessing)
        self._fit(blind, data, None, self.aside())
        return self._answers(blind, data, labelled)

    def _footprints(self, module: VQAModule, data: VQAData) -> tuple[Footprint, Footprint]:
        """What the model has met, and all of the data."""
        everything = Footprint.of(data.corpus, self.network.reads.image)
        met = everything.select(module.prepared(data, self.device).training_rows, Role.TRAINED)
        if "val" in data.splits:
            met += everything.select(data.splits["val"], Role.VALIDATED)
        return met + self.inherited if self.inherited else met, everything


def _beside(own: Answered, split: str, baselines: dict[str, dict[str, Answered]]) -> Answered:
    """The answers, knowing each baseline's scores on the same split."""
    others = {name: answers[split] for name, answers in baselines.items() if answers and own.is_labelled}
    return own.knowing(**{name: other.scores * own.facts["readable"] for name, other in others.items()})
