"""A trained network with all that it needs to answer, and its form as plain values and tensors."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from lightning_vqa.data.preprocessing import Preprocessing
from lightning_vqa.inference.abstention import Abstention
from lightning_vqa.inference.bundle import located
from lightning_vqa.networks import Network, NetworkModule, Shapes
from lightning_vqa.networks.names import name_of, network_named

FORMAT_VERSION = 2


class Description(NamedTuple):
    """All of a model but its weights."""

    config: dict[str, Any]
    steps: dict[str, Any]
    step_tensors: dict[str, Tensor]


@dataclass(frozen=True, eq=False)
class Trained:
    """A network with its fitted steps, and how it came about."""

    settings: Network
    network: NetworkModule
    shapes: Shapes
    preprocessing: Preprocessing
    temperature: float = 1.0
    dataset: str = ""
    recipe: dict[str, Any] = field(default_factory=dict)  # The config that trained it, with no local path.
    metrics: dict[str, float] = field(default_factory=dict)
    abstention: Abstention = field(default_factory=Abstention)

    def describe(self) -> Description:
        """What `from_description` takes."""
        config = {
            "format_version": FORMAT_VERSION,
            "network": name_of(type(self.settings)),
            "settings": self.settings.options,
            "shapes": asdict(self.shapes),
            "temperature": self.temperature,
            "dataset": self.dataset,
            "recipe": self.recipe,
            "metrics": self.metrics,
        }
        (steps, tensors), (summaries, summary_tensors) = self.preprocessing.export(), self.abstention.export()
        return Description(config, steps | {"abstention": summaries}, tensors | summary_tensors)

    @classmethod
    def from_description(
        cls,
        description: Description,
        own_network: type[Network] | None = None,
        reusable: "Trained | None" = None,
        folder: Path | None = None,
    ) -> "Trained":
        """With weights that are yet to be loaded: into a new network, or that of `reusable` if it is the same.

        A base model that was saved in the model's `folder` is loaded from there.
        """
        config = description.config
        settings = network_named(config["network"], own_network)(**config["settings"])
        shapes = Shapes(**config["shapes"] | {"texts": tuple(config["shapes"]["texts"])})
        if reusable and (reusable.settings.options, reusable.shapes) == (settings.options, shapes):
            network = reusable.network
        elif settings.base_model:
            network = settings.build_on(located(settings.base_model, folder), shapes)
        else:
            network = settings.build(shapes)
        preprocessing = Preprocessing.restore(description.steps, description.step_tensors)
        facts = {key: config[key] for key in ("temperature", "dataset", "recipe", "metrics")}
        abstention = Abstention.restore(description.steps.get("abstention"), description.step_tensors)
        return cls(settings, network, shapes, preprocessing, abstention=abstention, **facts)
