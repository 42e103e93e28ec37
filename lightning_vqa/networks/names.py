"""The names under which networks are saved. Loading one never imports anything."""

from typing import Any

from lightning_vqa.errors import UserError
from lightning_vqa.networks import BUILT_IN, Network


def name_of(kind: type[Network]) -> str:
    """A built-in network's own name, or another's with its module."""
    return kind.__name__ if BUILT_IN.get(kind.__name__) is kind else f"{kind.__module__}.{kind.__name__}"


def config_of(network: Network) -> dict[str, Any]:
    """The settings as a recipe gives them."""
    return {"class_path": name_of(type(network)), "init_args": network.options}


def network_named(name: str, own_network: type[Network] | None = None) -> type[Network]:
    """The class of a saved network: the caller's if it has that name, or else a built-in one."""
    short = name.rpartition(".")[2]
    if own_network and own_network.__name__ == short:
        return own_network
    if name not in BUILT_IN:
        raise UserError(
            f"The network {name} is not part of this lightning_vqa, and no code is ever run from a model's files. "
            f"If it is your own, supply it with `network={short}`."
        )
    return BUILT_IN[name]
