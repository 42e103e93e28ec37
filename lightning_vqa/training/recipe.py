"""A run's config in a form that may be shared: resolved, and with only what is known to be safe to publish."""

from collections.abc import Mapping
from typing import Any

from lightning_vqa.data.module import VQAData
from lightning_vqa.data.preprocessing import Preprocessing
from lightning_vqa.data.sampling import current_seed
from lightning_vqa.sources import Source

_MODEL_OPTIONS = ("network", "optimizer", "learning_rate", "weight_decay", "schedule", "patience")
_DATA_OPTIONS = ("image_scaling", "batch_size", "least_steps", "same_photo", "train_on_val", "skip_bad_images")


def portable_recipe(model: Mapping[str, Any], data: VQAData, steps: Preprocessing, fine_tuned: bool) -> dict[str, Any]:
    """The config that trains a module with these hyperparameters again. The module adds the `trainer` part."""
    return {
        "seed_everything": current_seed() % 2**32,
        "model": {name: model[name] for name in _MODEL_OPTIONS},
        "data": {
            "source": {"class_path": data.source.public_name, "init_args": data.source.public_options()},
            "image_encoder": steps.image_encoder and str(steps.image_encoder),
            "text_encoder": steps.text_encoder_names or None,
        }
        | {name: getattr(data, name) for name in _DATA_OPTIONS},
        "trainer": {"max_epochs": 0, "max_steps": -1},
    } | ({"init": "STARTING_MODEL"} if fine_tuned else {})


def dataset_name(source: Source) -> str:
    """What a card calls the data."""
    return source.public_options().get("repo") or source.title
