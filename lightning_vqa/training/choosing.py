"""The recipe for data that comes with none."""

from typing import Any, NamedTuple

import torch

from lightning_vqa.data.module import VQAData
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.hardware import default_device, half_precision
from lightning_vqa.training.config import argument, find_recipe
from lightning_vqa.training.cross_validation import is_small

_PHOTOS_A_CORE_HOUR = {torch.bfloat16: 16_000, None: 5_000}  # SigLIP, on a CPU with and without bf16.
_MOST_HOURS = 2
_BATCHING = ("batch_size", "least_steps", "same_photo")


class Choice(NamedTuple):
    """The options to start from, and a sentence on why."""

    options: list[str]
    reason: str


def choose_recipe(data: VQAData) -> Choice:
    """The most accurate recipe for the data's task whose encoding this machine can finish in a few hours."""
    table, choices = data.corpus.table, data.corpus.choices
    task = "The questions have choices" if choices else "The questions are open-ended"
    accurate, quick = ("best", "mlp") if choices else ("best_open", "lstm")
    if not table.image_names and table.has("story") and not choices:
        return _choice(data, "paper/masuda/story", f"{task} and about stories")
    if not table.image_names:
        return _choice(data, accurate, f"{task} and have no images", inputs="A+Q" if choices else "Q")
    if data.image_encoder:
        has_grid = bool(EncoderSpec.parse(data.image_encoder).grid)
        return _choice(data, accurate, task, attention=has_grid)
    if (hours := _encoding_hours(len(table.image_names))) > _MOST_HOURS:
        too_slow = f"conf/{accurate}.yaml, which is more accurate, would encode for about {hours:.0f} hours"
        return _choice(data, quick, f"{task}, and on this CPU {too_slow}")
    return _choice(data, accurate, task)


def options_of_recipe(recipe: dict[str, Any]) -> list[str]:
    """How a saved model was trained, apart from its data and encoders."""
    batching = [argument(f"data.{name}", value) for name, value in recipe["data"].items() if name in _BATCHING]
    return [argument("model", recipe["model"]), argument("trainer", recipe["trainer"]), *batching]


def _choice(data: VQAData, recipe: str, because: str, **network: Any) -> Choice:
    options = [f"--config={find_recipe(recipe)}"]
    options += [argument(f"model.network.{name}", value) for name, value in network.items()]
    has_test = "test" in data.splits and data.corpus.table.labelled[data.splits["test"]].all()
    if has_test and is_small(data):  # With a test split to report, a small val split is better learned from.
        options.append(argument("cross_validate", True))
    return Choice(options, f"{because}, so the recipe is conf/{recipe}.yaml.")


def _encoding_hours(photos: int) -> float:
    if (device := default_device()).type != "cpu":
        return 0
    return photos / _PHOTOS_A_CORE_HOUR[half_precision(device)] / torch.get_num_threads()
