"""Trainer settings that suit this data, and the hardware."""

import logging
import warnings
from typing import Any

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment

from lightning_vqa.data.module import VQAData
from lightning_vqa.hardware import default_device, half_precision
from lightning_vqa.training.callbacks import BestEpoch, Progress, ReuseMemory
from lightning_vqa.training.module import VQAModule

_NEEDLESS_WARNINGS = "LeafSpec", "smaller than the logging interval", "returned None", "GPU available but not used"
TRAINER_DEFAULTS: dict[str, Any] = {
    "devices": 1,
    "max_epochs": 12,
    "logger": False,
    "enable_checkpointing": False,
    "enable_model_summary": False,
    "num_sanity_val_steps": 0,
    "use_distributed_sampler": False,
}


def default_precision(accelerator: str = "auto") -> str:
    device = default_device() if accelerator in ("auto", "gpu", "cuda") else torch.device("cpu")
    return {torch.bfloat16: "bf16-mixed", torch.float16: "16-mixed", None: "32-true"}[half_precision(device)]


def make_trainer(**options: Any) -> Trainer:
    logging.getLogger("lightning.pytorch.utilities.rank_zero").setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", f".*({'|'.join(_NEEDLESS_WARNINGS)})")
    options = TRAINER_DEFAULTS | options
    if options.get("accelerator", "auto") == "auto":
        options["accelerator"] = default_device().type
    options["precision"] = options.get("precision") or default_precision(options["accelerator"])
    callbacks = options.get("callbacks") or []
    progress = [] if options.get("enable_progress_bar") is False else [Progress()]
    options["callbacks"] = [
        *(callbacks if isinstance(callbacks, list) else [callbacks]),
        BestEpoch(),
        ReuseMemory(),
        *progress,
    ]
    return Trainer(**options)


def best_epoch(trainer: Trainer) -> BestEpoch:
    return next(callback for callback in trainer.callbacks if isinstance(callback, BestEpoch))  # type: ignore[attr-defined]


def fit_aside(module: VQAModule, data: VQAData, **options: Any) -> Trainer:
    """Train a helper model in this process alone, whatever launched it, and leave no files."""
    trainer = make_trainer(**{"plugins": LightningEnvironment(), "enable_progress_bar": False} | options)
    trainer.fit(module, datamodule=data)
    return trainer
