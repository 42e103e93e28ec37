"""A run's config in a form that may be shared: resolved, and with no local path."""

from dataclasses import asdict, is_dataclass
from typing import Any

from lightning.pytorch import Trainer

from lightning_vqa.data.module import VQAData, run_seed
from lightning_vqa.training.module import VQAModule

_LOCAL_OPTIONS = ("image_folder", "mirror")


def portable_recipe(module: VQAModule, data: VQAData, trainer: Trainer, fine_tuned: bool) -> dict[str, Any]:
    source, fitted = data.source, data.preprocessing
    source_options: dict[str, Any] = asdict(source) if is_dataclass(source) else {}
    source_options = {name: value for name, value in source_options.items() if name not in _LOCAL_OPTIONS}
    if data.root:  # Patterns of local files may be absolute.
        source_options.pop("data_files", None)
    optimisation = ("optimizer", "learning_rate", "weight_decay", "schedule", "patience")
    return {
        "seed_everything": run_seed(),
        "model": {"network": {"class_path": type(module.network).__name__, "init_args": module.network.settings}}
        | {name: getattr(module, name) for name in optimisation},
        "data": {
            "source": {"class_path": type(source).__name__, "init_args": source_options},
            "image_encoder": fitted.image_encoder and str(fitted.image_encoder),
            "text_encoder": fitted.text_encoder_names or None,
        }
        | {name: getattr(data, name) for name in ("image_scaling", "batch_size", "train_on_val", "skip_bad_images")},
        "trainer": {"max_epochs": trainer.max_epochs, "max_steps": trainer.max_steps},
    } | ({"init": "STARTING_MODEL"} if fine_tuned else {})
