"""One round of a run: a model trained on some splits, and its answers beside those of its baselines."""

import time
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Trainer, seed_everything
from lightning.pytorch.callbacks import Checkpoint

from lightning_vqa.data.footprint import Footprint, Role
from lightning_vqa.data.module import VQAData
from lightning_vqa.inference.trained import Trained
from lightning_vqa.messages import log
from lightning_vqa.networks import Network
from lightning_vqa.training.answered import Answered
from lightning_vqa.training.callbacks import LastCheckpoint, SeedEachEpoch
from lightning_vqa.training.config import Settings
from lightning_vqa.training.module import VQAModule
from lightning_vqa.training.trainers import as_list, fit


@dataclass(frozen=True, eq=False)
class Round:
    """What a round ends with."""

    trained: Trained
    answered: dict[str, Answered]  # By split.
    footprint: Footprint
    history: list[dict[str, float]]
    best_epoch: int  # Zero if validation preferred the model as it came.
    train_seconds: float


@dataclass(frozen=True, eq=False)
class Plan:
    """How each round of a run trains. Every rank makes the same calls."""

    settings: Settings
    ranks: Trainer
    network: Network
    start: Trained | None  # The model to fine-tune.
    inherited: Footprint | None  # What that model has met.

    @property
    def device(self) -> torch.device:
        """This rank's device."""
        return self.ranks.strategy.root_device

    def say(self, message: str) -> None:
        """Tell the user, once among the ranks."""
        if self.ranks.is_global_zero:
            log.info(message)

    def build(self, data: VQAData) -> VQAModule:
        """A module for this data, whose encoding is then done."""
        options = self._optimisation()
        module = VQAModule.from_pretrained(self.start, **options) if self.start else VQAModule(self.network, **options)
        seed_everything(self.settings["seed_everything"], verbose=False)
        module.build(data, self.device)
        return module

    def play(self, module: VQAModule, data: VQAData, checkpoint: Path, trainer_options: dict[str, Any]) -> Round:
        """Train a built module, continuing from the checkpoint if there is one, and answer the held-out splits."""
        untrained = deepcopy(module.state_dict()) if self.network.pretrained and not self.start else None
        before = self._answers_before(module, data)
        started = time.monotonic()
        history, best_epoch = self._fit(module, data, checkpoint, trainer_options)
        seconds, trained = time.monotonic() - started, module.to(self.device).calibrated()
        answered = before if before and not history else self._answers(module, data)
        if before and _val_accuracy(answered) <= _val_accuracy(before):
            self.say("Training did no better on validation, so the model stays as it came.")
            if untrained:
                module.load_state_dict(untrained)
            kept = self.start or module.calibrated()
            trained, answered, best_epoch = replace(kept, dataset=trained.dataset, recipe=trained.recipe), before, 0
        baselines = {"initial_accuracy" if self.start else "zero_shot_accuracy": before}
        baselines["blind_accuracy"] = self._blind_answers(module, data)
        footprint, everything = self._footprints(module, data)
        for name, own in answered.items():
            others = {key: found[name] for key, found in baselines.items() if found and own.is_labelled}
            scores = {key: other.scores * own.facts["readable"] for key, other in others.items()}
            answered[name] = own.knowing(**scores).in_context(name, data.splits, footprint, everything)
        return Round(trained, answered, footprint, history, best_epoch, seconds)

    def aside(self) -> dict[str, Any]:
        """The Trainer's options for a fold or a baseline: the same training, but no logs and no files."""
        options = self.settings.fresh().instantiate("trainer")
        callbacks = [callback for callback in as_list(options["callbacks"]) if not _keeps_records(callback)]
        return options | {"callbacks": callbacks, "logger": False, "default_root_dir": None}

    def _optimisation(self) -> dict[str, Any]:
        return {name: value for name, value in self.settings.instantiate("model").items() if name != "network"}

    def _fit(
        self, module: VQAModule, data: VQAData, checkpoint: Path | None, options: dict[str, Any]
    ) -> tuple[list[dict[str, float]], int]:
        """Each epoch's figures, and the best epoch."""
        if not module.settings.learns:
            return [], 0
        seed_everything(seed := self.settings["seed_everything"], verbose=False)
        callbacks = [SeedEachEpoch(seed), *([LastCheckpoint(checkpoint)] if checkpoint else [])]
        resumed = self.ranks.strategy.broadcast(checkpoint if checkpoint and checkpoint.exists() else None)
        best = fit(module, data, callbacks, resumed, **options)
        return best.history, int(best.best["epoch"]) if best.history else 0

    def _answers(self, module: VQAModule, data: VQAData, splits: Sequence[str] = ()) -> dict[str, Answered]:
        trained, prepared = module.to(self.device).calibrated(), module.prepared(data, self.device)
        names = splits or data.splits.held_out
        return {name: Answered.by(trained, prepared, data.splits[name], self.device) for name in names}

    def _answers_before(self, module: VQAModule, data: VQAData) -> dict[str, Answered]:
        """Those of the model that is fine-tuned, or of a pretrained network. Any other has none."""
        if self.start:
            return self._answers(VQAModule.from_pretrained(self.start), data)
        return self._answers(module, data) if self.network.pretrained else {}

    def _blind_answers(self, module: VQAModule, data: VQAData) -> dict[str, Answered]:
        wanted = self.settings["blind_baseline"]
        if not (data.source.own_data if wanted is None else wanted) or not (
            self.network.reads.image and self.network.learns
        ):
            return {}
        self.say("\nTraining the same recipe without the image, for comparison.")
        # A network of the user's may read the image whatever its settings say, so its features are blank as well.
        blind, data = VQAModule(self.network.without_image(), **self._optimisation()), data.without_images()
        seed_everything(self.settings["seed_everything"], verbose=False)
        blind.build(data, self.device, module.trained.preprocessing)
        self._fit(blind, data, None, self.aside())
        labelled = [name for name in data.splits.held_out if data.corpus.table.labelled[data.splits[name]].all()]
        return self._answers(blind, data, labelled)

    def _footprints(self, module: VQAModule, data: VQAData) -> tuple[Footprint, Footprint]:
        """What the model has met, and all of the data."""
        everything = Footprint.of(data.corpus, self.network.reads.image)
        met = everything.select(module.prepared(data, self.device).training_rows, Role.TRAINED)
        met += everything.select(data.splits["val"], Role.VALIDATED)
        return met + self.inherited if self.inherited else met, everything


def _val_accuracy(answered: dict[str, Answered]) -> float:
    return answered["val"].scores.mean()


def _keeps_records(callback: object) -> bool:
    return isinstance(callback, Checkpoint) or type(callback).__name__.endswith(("Monitor", "Logger"))
