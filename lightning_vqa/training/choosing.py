"""The recipe for data that comes with none."""

from typing import Any

from lightning_vqa.data.module import VQAData
from lightning_vqa.training.config import argument, find_recipe
from lightning_vqa.training.cross_validation import is_small


def choose_recipe(data: VQAData) -> tuple[list[str], str]:
    """The options to start from, and a sentence on why."""
    table, choices = data.corpus.table, data.corpus.choices
    task = "The questions have choices" if choices else "The questions are open-ended"
    if table.has("story") and not table.image_names and not choices:
        return [
            _recipe("paper/masuda/story")
        ], f"{task} and about stories, so the recipe is conf/paper/masuda/story.yaml."
    name = "best" if choices else "best_open"
    options = [_recipe(name)]
    if is_small(data) and "test" in data.splits and table.labelled[data.splits["test"]].all():
        options.append(
            argument("cross_validate", True)
        )  # With a test split to report, val is there to be learned from.
    if not table.image_names:
        blind = argument("model.network.inputs", "A+Q" if choices else "Q")
        return [*options, blind], f"{task} and have no images, so the recipe is conf/{name}.yaml, without them."
    return options, f"{task}, so the recipe is conf/{name}.yaml."


def options_of_recipe(recipe: dict[str, Any]) -> list[str]:
    """How a saved model was trained, apart from its data and encoders."""
    batch_size = argument("data.batch_size", recipe["data"]["batch_size"])
    return [argument("model", recipe["model"]), argument("trainer", recipe["trainer"]), batch_size]


def _recipe(name: str) -> str:
    return f"--config={find_recipe(name)}"
