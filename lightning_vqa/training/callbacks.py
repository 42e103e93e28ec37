"""Choosing the best epoch, and keeping a checkpoint to resume from."""

import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import TQDMProgressBar
from lightning.pytorch.callbacks.progress.tqdm_progress import Tqdm
from torch import Tensor

from lightning_vqa.errors import UserError
from lightning_vqa.hardware import reusing_memory

_WORK_PER_CHECKPOINT = 20


class BestEpoch(Callback):
    """Logs each epoch, stops when patience runs out, and ends the fit with the best epoch's weights."""

    def __init__(self) -> None:
        self.history: list[dict[str, float]] = []
        self.weights: dict[str, Tensor] = {}

    @property
    def best(self) -> dict[str, float]:
        # Among equals the latest wins: a small validation split often ties while the model still improves.
        return max(reversed(self.history), key=lambda epoch: epoch["val/accuracy"])

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self._check_patience(trainer, module)

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.sanity_checking:
            return
        epoch = {"epoch": trainer.current_epoch + 1} | module.epoch_metrics
        if not epoch["train/loss"] < float("inf"):
            raise UserError(f"The loss became {epoch['train/loss']}. Lower --model.learning_rate.")
        self.history.append(epoch)
        for logger in trainer.loggers:
            logger.log_metrics(epoch, trainer.global_step)
        trainer.progress_bar_metrics.update({name: epoch[name] for name in ("train/loss", "val/accuracy")})
        if self.best is epoch:
            self.weights = {name: tensor.to("cpu", copy=True) for name, tensor in module.state_dict().items()}
        self._check_patience(trainer, module)

    def on_fit_end(self, trainer: Trainer, module: Any) -> None:
        if self.weights:
            module.load_state_dict(self.weights)

    def state_dict(self) -> dict[str, Any]:
        return {"history": self.history, "weights": self.weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.history, self.weights = state["history"], state["weights"]

    def _check_patience(self, trainer: Trainer, module: Any) -> None:
        scores = [epoch["val/accuracy"] for epoch in self.history]
        if scores and module.patience is not None and len(scores) - 1 - scores.index(max(scores)) >= module.patience:
            trainer.should_stop = True


class LastCheckpoint(Callback):
    """Saves after the first and last epochs, and between them as often as keeps saving under 5% of the time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._due = 0.0

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        is_last = trainer.should_stop or trainer.current_epoch + 1 == trainer.max_epochs
        if not trainer.strategy.broadcast(is_last or time.monotonic() >= self._due):
            return
        start, scratch = time.monotonic(), self.path.with_suffix(".partial")
        trainer.save_checkpoint(scratch, weights_only=False)
        if trainer.is_global_zero:
            scratch.replace(self.path)
        self._due = time.monotonic() + _WORK_PER_CHECKPOINT * (time.monotonic() - start)


class ReuseMemory(Callback):
    def __init__(self) -> None:
        self._scope = ExitStack()

    def setup(self, *_: Any, **__: Any) -> None:
        self._scope.enter_context(reusing_memory())

    def teardown(self, *_: Any, **__: Any) -> None:
        self._scope.close()

    on_exception = teardown


class Progress(TQDMProgressBar):
    def __init__(self) -> None:
        super().__init__(refresh_rate=20)

    def init_validation_tqdm(self) -> Tqdm:
        # None hides it from log files, where it cannot be wiped again.
        return Tqdm(desc="Validating", leave=False, position=1, file=sys.stdout, disable=self.is_disabled or None)

    def get_metrics(self, *arguments: Any) -> dict[str, Any]:
        return {name: value for name, value in super().get_metrics(*arguments).items() if name != "v_num"}
