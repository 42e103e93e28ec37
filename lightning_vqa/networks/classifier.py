"""The softmax classifier that Jabri et al. (2016) compare their scorers with."""

from dataclasses import dataclass
from typing import Literal

from torch import Tensor, nn

from lightning_vqa.networks.base import Network, NetworkModule
from lightning_vqa.networks.batch import Batch, Ranking, given
from lightning_vqa.networks.layers import INPUT_SCALE, Dropout, FactoredLinear
from lightning_vqa.networks.losses import soft_target_loss
from lightning_vqa.networks.needs import Head, MultipleChoice, Reads, Shapes, Task


@dataclass(frozen=True)
class Classifier(Network):
    """A softmax over the most common answers, read off at the choices: the answer is an output, not an input.

    Args:
        inputs: What the model sees.
        hidden: Hidden units; 0 is a linear model.
        dropout: The share of hidden units dropped.
        answers: How many answers the softmax covers.
    """

    inputs: Literal["Q", "Q+I"] = "Q+I"
    hidden: int = 8192
    dropout: float = 0.5
    answers: int = 5000

    @property
    def reads(self) -> Reads:
        return Reads(image="I" in self.inputs)

    @property
    def task(self) -> Task:
        return MultipleChoice(head=Head(size=self.answers))

    def build(self, shapes: Shapes) -> NetworkModule:
        return ClassifierModule(self, shapes)


class ClassifierModule(NetworkModule):
    """The module of `Classifier`."""

    def __init__(self, settings: Classifier, shapes: Shapes) -> None:
        super().__init__()
        hidden = settings.hidden
        self.first = FactoredLinear([shapes.text] + [shapes.image] * settings.reads.image, hidden or shapes.answers)
        layers = [nn.ReLU(), Dropout(settings.dropout), nn.Linear(hidden, shapes.answers)] if hidden else []
        self.rest = nn.Sequential(*layers)

    def forward(self, batch: Batch) -> Ranking:
        choices = given(batch.choices)
        logits = self._classify(batch).float().gather(1, given(choices.classes))
        return Ranking(logits.masked_fill(~given(choices.in_head), -1e4))  # Unknown choices tie, below all others.

    def loss(self, batch: Batch) -> Tensor:
        return soft_target_loss(self._classify(batch), given(batch.targets))

    def _classify(self, batch: Batch) -> Tensor:
        question = given(batch.question)
        parts = [(INPUT_SCALE * given(question.vectors), question.index)]
        parts += [(INPUT_SCALE * batch.image.pooled, batch.image.index)] if batch.image else []
        return self.rest(self.first(parts))
