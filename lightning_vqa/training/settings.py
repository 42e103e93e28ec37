"""A run's settings as one flat row, for W&B and `compare`."""

from typing import Any


def flat_config(recipe: dict[str, Any]) -> dict[str, Any]:
    """The same keys for every model, so that runs compare in one table."""
    model, data = dict(recipe["model"]), dict(recipe["data"])
    network = model.pop("network")
    data["source"] = data["source"]["class_path"]
    data["text_encoder"] = " + ".join(data["text_encoder"] or []) or None
    return {
        "network": network["class_path"],
        **network["init_args"],
        **model,
        **data,
        **recipe["trainer"],
        "seed": recipe["seed_everything"],
        "folds": recipe.get("folds"),
        "cross_validate": recipe.get("cross_validate", False),
        "fine_tuned": "init" in recipe,
    }
