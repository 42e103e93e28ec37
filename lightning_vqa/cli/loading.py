"""The options with which a command names a saved model, and loading it."""

import pkgutil
import sys
from argparse import ArgumentParser
from typing import TYPE_CHECKING, Any

from lightning_vqa.errors import UserError

if TYPE_CHECKING:
    from lightning_vqa.inference.model import VQAModel
    from lightning_vqa.networks import Network


def add_model_options(parser: ArgumentParser) -> None:
    """Add the options that `load` reads."""
    add = parser.add_argument
    add("model", help="A model's folder, a run's folder or a Hub id.")
    add("--network", help="The class of your own network, as my_module.MyNetwork.")
    add("--device", help="cpu or cuda. By default a GPU if there is one.")


def load(options: Any) -> "VQAModel":
    """The model that the options name."""
    from lightning_vqa.inference.model import from_pretrained

    return from_pretrained(options.model, device=options.device, network=own_network(options.network))


def own_network(name: str | None) -> "type[Network] | None":
    """The class of this name, which may be in a file of the working folder."""
    from lightning_vqa.networks import Network

    if name is None:
        return None
    if "" not in sys.path:
        sys.path.append("")
    try:
        kind = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"Cannot import {name} ({error}). Give --network as my_module.MyNetwork.") from error
    if not (isinstance(kind, type) and issubclass(kind, Network)):
        raise UserError(f"{name} is not a subclass of lightning_vqa.networks.Network.")
    return kind
