"""What a run adds to Lightning's own callbacks."""

import math
import sys
import time
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint, TQDMProgressBar
from lightning.pytorch.callbacks.progress.tqdm_progress import Tqdm
from torch import Tensor

from lightning_vqa.errors import UserError

_WORK_PER_CHECKPOINT = 20
History = list[dict[str, float]]  # Each epoch's figures.


class BestEpoch(Callback):
    """Keeps each epoch's figures, and ends the fit with the weights that did best on validation.

    Unlike `ModelCheckpoint` it writes no files, which would take longer than the epochs, and among equals it takes
    the latest: a small validation split often ties while the model still improves.
    """

    def __init__(self, restores: bool = True) -> None:
        self.restores = restores
        self.history: History = []
        self.weights: dict[str, Tensor] = {}

    @property
    def best(self) -> dict[str, float]:
        """The figures of the best epoch."""
        return max(reversed(self.history), key=lambda epoch: epoch["val/accuracy"])

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.sanity_checking or trainer.state.fn != "fit":
            return
        scores = {name: float(value) for name, value in trainer.callback_metrics.items() if name.startswith("val/")}
        self.history.append({"epoch": trainer.current_epoch + 1} | scores)
        if self.restores and self.best is self.history[-1]:
            weights = module.network.state_dict(prefix="network.")
            self.weights = {name: tensor.to("cpu", copy=True) for name, tensor in weights.items()}

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        if not math.isfinite(loss := float(trainer.callback_metrics.get("train/loss", 0))):
            raise UserError(f"The loss became {loss}. Lower `model.learning_rate`.")
        for epoch in self.history:
            epoch.setdefault("train/loss", loss)

    def on_fit_end(self, trainer: Trainer, module: Any) -> None:
        if self.restores:
            module.load_state_dict(self.weights, strict=False)  # The fitted steps stay as they are.

    def state_dict(self) -> dict[str, Any]:
        return {"history": self.history, "weights": self.weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.history, self.weights = state["history"], state["weights"]


class LastCheckpoint(Checkpoint):
    """Saves after the first and last epochs, and between them as often as keeps saving under 5% of the time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._due = 0.0
        self._stopped_early = False

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        trainer.should_stop = self._stopped_early

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        self._stopped_early = trainer.should_stop
        is_last = trainer.should_stop or trainer.current_epoch + 1 == trainer.max_epochs
        if not trainer.strategy.broadcast(is_last or time.monotonic() >= self._due):
            return
        start, scratch = time.monotonic(), self.path.with_suffix(".partial")
        trainer.save_checkpoint(scratch, weights_only=False)
        if trainer.is_global_zero:
            scratch.replace(self.path)
        self._due = time.monotonic() + _WORK_PER_CHECKPOINT * (time.monotonic() - start)

    def state_dict(self) -> dict[str, Any]:
        return {"stopped_early": self._stopped_early}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._stopped_early = state["stopped_early"]


class SeedEachEpoch(Callback):
    """Checkpoints hold no random state, so dropout is seeded afresh in each epoch, and a resumed run matches."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_epoch_start(self, trainer: Trainer, module: Any) -> None:
        torch.manual_seed(hash((self.seed, trainer.current_epoch, trainer.global_rank)))


class Progress(TQDMProgressBar):
    """The stock bar, without what would clutter a log file."""

    def init_validation_tqdm(self) -> Tqdm:
        # None hides it from log files, where it cannot be wiped again.
        return Tqdm(desc="Validating", leave=False, position=1, file=sys.stdout, disable=self.is_disabled or None)

    def get_metrics(self, *arguments: Any) -> dict[str, Any]:
        return {name: value for name, value in super().get_metrics(*arguments).items() if name != "v_num"}
