"""The network of the trained probes for open-ended questions. No recipe's can do without the question."""

from dataclasses import dataclass

from torch import nn

from lightning_vqa.networks import Batch, Network, NetworkModule, OpenEnded, Ranking, Reads, Shapes
from lightning_vqa.networks.batch import given
from lightning_vqa.networks.layers import INPUT_SCALE, Dropout, FactoredLinear


@dataclass(frozen=True)
class OpenMLP(Network):
    """One hidden layer from the question (Q), the image (I) or both (Q+I) to the commonest answers."""

    inputs: str
    hidden: int
    task = OpenEnded()

    @property
    def reads(self) -> Reads:
        return Reads(question="Q" in self.inputs, image="I" in self.inputs, vectors="Q" in self.inputs)

    def build(self, shapes: Shapes) -> NetworkModule:
        return OpenMLPModule(self, shapes)


class OpenMLPModule(NetworkModule):
    """The module of `OpenMLP`."""

    def __init__(self, settings: OpenMLP, shapes: Shapes) -> None:
        super().__init__()
        widths = [shapes.text] * settings.reads.question + [shapes.image] * settings.reads.image
        self.first = FactoredLinear(widths, settings.hidden)
        self.rest = nn.Sequential(nn.ReLU(), Dropout(0.5), nn.Linear(settings.hidden, shapes.answers))

    def forward(self, batch: Batch) -> Ranking:
        parts = [(INPUT_SCALE * given(batch.question.vectors), batch.question.index)] if batch.question else []
        parts += [(INPUT_SCALE * batch.image.pooled, batch.image.index)] if batch.image else []
        return Ranking(self.rest(self.first(parts)).float())
