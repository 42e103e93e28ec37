"""Trainers with settings that suit this data, and the hardware."""

import signal
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint, ProgressBar
from lightning.pytorch.strategies.launchers import _MultiProcessingLauncher
from lightning.pytorch.utilities.exceptions import SIGTERMException

from lightning_vqa.data.module import VQAData
from lightning_vqa.errors import UserError
from lightning_vqa.hardware import default_device, half_precision
from lightning_vqa.messages import log
from lightning_vqa.training.callbacks import BestEpoch, Progress
from lightning_vqa.training.module import VQAModule

TRAINER_DEFAULTS: dict[str, Any] = {
    "devices": 1,
    "max_epochs": 12,
    "logger": False,
    "enable_model_summary": False,
    "num_sanity_val_steps": 0,
}


def default_precision(accelerator: str = "auto") -> str:
    """Mixed precision where the hardware has a 16-bit type of its own."""
    device = default_device() if accelerator in ("auto", "gpu", "cuda") else torch.device("cpu")
    return {torch.bfloat16: "bf16-mixed", torch.float16: "16-mixed", None: "32-true"}[half_precision(device)]


def as_list(value: Any) -> list:
    """A Trainer option that may be one thing, several or none."""
    return list(value) if isinstance(value, list | tuple) else [value] if value and value is not True else []


def make_trainer(more_callbacks: Sequence[Callback] = (), **options: Any) -> Trainer:
    """A Trainer with these options, and this package's defaults for the others."""
    options = TRAINER_DEFAULTS | options
    if options.get("accelerator", "auto") == "auto":
        options["accelerator"] = default_device().type
    options["precision"] = options.get("precision") or default_precision(options["accelerator"])
    callbacks = [*as_list(options.get("callbacks")), *more_callbacks]
    if options.get("enable_progress_bar") is not False and not any(isinstance(c, ProgressBar) for c in callbacks):
        callbacks.append(Progress())
    options |= {"callbacks": callbacks, "enable_checkpointing": any(isinstance(c, Checkpoint) for c in callbacks)}
    try:
        return Trainer(**options)
    except (MisconfigurationException, ValueError) as error:
        raise UserError(str(error)) from error


def start_ranks(**options: Any) -> Trainer:
    """Check the options and, for several devices, start a process for each, so that all share the work that follows."""
    trainer = make_trainer(**options)
    if isinstance(launcher := trainer.strategy.launcher, _MultiProcessingLauncher):
        raise UserError(
            "A run on several devices needs a script and `trainer.strategy=ddp`. In a notebook, give VQAModule and "
            "VQAData to a Trainer of your own."
        )
    if launcher:
        launcher.launch(trainer.strategy.setup_environment, trainer=trainer)
    return trainer


def fit(
    module: VQAModule,
    data: VQAData,
    more_callbacks: Sequence[Callback] = (),
    resume: Path | None = None,
    keeps_best: bool = True,
    **options: Any,
) -> BestEpoch:
    """Train a module, and leave it with the weights of its best epoch or, without `keeps_best`, its last."""
    best = BestEpoch(restores=keeps_best)
    options |= {} if "val" in data.splits else {"limit_val_batches": 0}
    with tempfile.TemporaryDirectory() as scratch:
        # Under SLURM, Lightning loads any hpc_ckpt file that it finds in this folder, whichever run left it there.
        options["default_root_dir"] = options.get("default_root_dir") or scratch
        trainer = make_trainer([best, *more_callbacks], **options)
        with suppress(SIGTERMException):
            trainer.fit(module, datamodule=data, ckpt_path=resume, weights_only=True)
    if trainer.received_sigterm:  # Lightning would exit with 0, as if there were a model.
        log.warning("The run was terminated before it finished. It can be resumed.")
        raise SystemExit(128 + signal.SIGTERM)
    return best
