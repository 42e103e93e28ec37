"""The options with which a command names a saved model, and loading it."""

import sys
from argparse import ArgumentParser
from typing import TYPE_CHECKING, Any

from lightning_vqa.cli import own_network

if TYPE_CHECKING:
    from lightning_vqa.inference.model import VQAModel


def add_model_options(parser: ArgumentParser) -> None:
    """Add the options that `load` reads."""
    add = parser.add_argument
    add("model", help="A model's folder, a run's folder or a Hub id.")
    add("--target_accuracy", type=float, help="Mark answers as unsure, so that this share of the others is right.")
    add("--network", help="Your own network's class, as package.module.Class.")
    add("--device", help="cpu or cuda. By default a GPU if there is one.")


def load(options: Any) -> "VQAModel":
    """The model that the options name. What a target accuracy costs is told apart from the answers."""
    from lightning_vqa.inference.model import from_pretrained

    model = from_pretrained(options.model, device=options.device, network=own_network(options.network))
    if options.target_accuracy is not None:
        print(model.set_target_accuracy(options.target_accuracy), file=sys.stderr)
    return model
