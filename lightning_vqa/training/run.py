"""One training run, from data to a saved, scored model."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.loggers import WandbLogger

from lightning_vqa.data.module import VQAData
from lightning_vqa.files import write_json
from lightning_vqa.hub import remote
from lightning_vqa.inference.folder import Trained
from lightning_vqa.training.callbacks import LastCheckpoint
from lightning_vqa.training.folders import CHECKPOINT, CONFIG, new_folder
from lightning_vqa.training.module import VQAModule
from lightning_vqa.training.outputs import write_evaluation
from lightning_vqa.training.recipe import portable_recipe
from lightning_vqa.training.scoring import calibrate, score_rows
from lightning_vqa.training.settings import flat_config
from lightning_vqa.training.tracking import start_logger
from lightning_vqa.training.trainers import best_epoch, fit_aside


@dataclass(eq=False)
class Run(Callback):
    """Only rank 0 has a folder. It is made once the data has been read, so a mistake leaves nothing behind."""

    trainer: Trainer
    module: VQAModule
    data: VQAData
    config_text: str
    out: Path | None = None
    resume: bool = False
    fine_tuned: bool = False
    wandb: bool = True
    blind_baseline: bool = False

    def __post_init__(self) -> None:
        self.folder = self.out or Path()
        self._checkpoint = LastCheckpoint(self.folder / CHECKPOINT)
        self._logger: WandbLogger | None = None
        self._prepared_at = 0.0

    def setup(self, trainer: Trainer, module: Any, stage: str) -> None:
        if self._prepared_at:
            return
        if trainer.is_global_zero:
            if not self.resume:
                self.folder = new_folder(self.out, type(self.module.network).__name__)
                self._write_config()
            self._checkpoint.path = self.folder / CHECKPOINT
            if self.wandb:
                self._logger = start_logger(self.folder)
                self._logger.log_hyperparams(flat_config(self._recipe()))
                trainer.loggers = [*trainer.loggers, self._logger]
        self._prepared_at = time.monotonic()

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        if self.resume and trainer.is_global_zero:  # Only now are changed options known to fit the checkpoint.
            self._write_config()

    def _write_config(self) -> None:
        (self.folder / CONFIG).write_text(self.config_text, encoding="utf-8")

    def execute(self) -> tuple[Trained, dict[str, float]] | None:
        """The model and its metrics, on rank 0."""
        trainer, module, data, started_at = self.trainer, self.module, self.data, time.monotonic()
        trainer.callbacks += [self, self._checkpoint]  # type: ignore[attr-defined]
        if module.network.learns:
            resumable = self.resume and self._checkpoint.path.exists()
            trainer.fit(
                module, datamodule=data, ckpt_path=self._checkpoint.path if resumable else None, weights_only=True
            )
        else:
            module.predict_held_out(trainer, data)  # Only to read the data and prime the network, on every rank.
        trained_at = time.monotonic()
        module.temperature = calibrate(module.network, data, trainer.strategy.root_device)
        predictions = module.predict_held_out(trainer, data)
        if torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()
        if not trainer.is_global_zero:
            return None

        metrics = write_evaluation(self.folder, data, predictions)
        dataset = getattr(data.source, "repo", None) or data.source.title
        trained = Trained(module.network, data.shapes, data.preprocessing, module.temperature, dataset, self._recipe())
        trained.metrics = {key: value for key, value in metrics.items() if key.count("/") == 1}
        remote.save(trained, self.folder / "model")
        if history := best_epoch(trainer).history:
            metrics["best_epoch"] = best_epoch(trainer).best["epoch"]
        metrics |= {
            "time/prepare_seconds": self._prepared_at - started_at,
            "time/train_seconds": trained_at - self._prepared_at,
            "time/evaluate_seconds": time.monotonic() - trained_at,
        }
        write_json(self.folder / "history.json", history)
        write_json(self.folder / "metrics.json", metrics)
        if self.blind_baseline and module.network.needs.image and module.network.learns:
            metrics |= self._blind_scores()
            write_json(self.folder / "metrics.json", metrics)
        if self._logger:
            self._logger.experiment.summary.update(metrics)
            self._logger.experiment.finish()
        return trained, metrics

    def _recipe(self) -> dict[str, Any]:
        return portable_recipe(self.module, self.data, self.trainer, self.fine_tuned)

    def _blind_scores(self) -> dict[str, float]:
        print("\nTraining the same recipe without the image, for comparison.")
        blind, data, main = self.module.without_image(), self.data, self.trainer
        options = {
            "accelerator": main.strategy.root_device.type,
            "devices": 1 if main.strategy.root_device.index is None else [main.strategy.root_device.index],
            "max_epochs": main.max_epochs,
            "max_steps": main.max_steps,
        }
        trainer = fit_aside(blind, data, precision=main.precision, enable_progress_bar=True, **options)
        predictions = blind.predict_held_out(trainer, data)
        labelled = {name: rows for name in data.held_out if data.corpus.labelled[rows := data.splits.rows[name]].all()}
        return {
            f"{name}/blind_accuracy": score_rows(data, rows, predictions).mean().item()
            for name, rows in labelled.items()
        }
