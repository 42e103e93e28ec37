"""The baselines of the VQA challenge that need no gradient training."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_vqa.networks.base import Network, NetworkModule
from lightning_vqa.networks.batch import Batch, Ranking, TextBatch, given
from lightning_vqa.networks.needs import Head, OpenEnded, Reads, Shapes, Task

_TYPE_WORDS, _TYPES, _TYPE_SHARE = 4, 256, 0.0025
_ANY_WORD, _NO_WORD = -1, -2


@dataclass(frozen=True)
class AlwaysYes(Network):
    """Answers yes."""

    inputs: Literal["Q"] = "Q"
    learns = False
    reads = Reads(question=False, image=False, vectors=False)
    task = OpenEnded(Head(size=1, only="yes"))

    def build(self, shapes: Shapes) -> NetworkModule:
        return AlwaysYesModule()


@dataclass(frozen=True)
class TypePrior(Network):
    """The most common answer to the question's type: the longest of the frequent openings that it starts with.

    Args:
        answers: How many answers are counted.
    """

    inputs: Literal["Q"] = "Q"
    answers: int = 3000
    learns = False
    reads = Reads(image=False, vectors=False, words=20_000)

    @property
    def task(self) -> Task:
        return OpenEnded(Head(size=self.answers))

    def build(self, shapes: Shapes) -> NetworkModule:
        return TypePriorModule(shapes)


@dataclass(frozen=True)
class NearestNeighbour(Network):
    """Among the training questions most like this one, the answer of the one whose image is most alike.

    Args:
        inputs: Without the image, the nearest question decides.
        neighbours: How many questions compete.
    """

    inputs: Literal["Q", "Q+I"] = "Q+I"
    neighbours: int = 4
    learns = False
    task = OpenEnded(Head(size=20_000))

    @property
    def reads(self) -> Reads:
        return Reads(image="I" in self.inputs)

    @property
    def holds_examples(self) -> bool:
        return self.reads.image

    def build(self, shapes: Shapes) -> NetworkModule:
        return NearestNeighbourModule(self, shapes)


class AlwaysYesModule(NetworkModule):
    """The module of `AlwaysYes`."""

    def __init__(self) -> None:
        super().__init__()
        self.logit = nn.Buffer(torch.zeros(1, 1))

    def forward(self, batch: Batch) -> Ranking:
        return Ranking(self.logit.expand(len(batch.rows), 1))


class TypePriorModule(NetworkModule):
    """The module of `TypePrior`."""

    def __init__(self, shapes: Shapes) -> None:
        super().__init__()
        self.openings = nn.Buffer(torch.full((_TYPES, _TYPE_WORDS), _ANY_WORD))
        self.counts = nn.Buffer(torch.zeros(_TYPES, shapes.answers))

    def prime(self, training: Iterable[Batch], answers: TextBatch | None) -> None:
        batches = list(training)
        questions = [tuple(words) for batch in batches for words in _first_words(batch).tolist()]
        frequency = Counter(words[: length + 1] for words in questions for length in range(_TYPE_WORDS))
        least = max(2, _TYPE_SHARE * len(questions))
        frequent = [words for words, count in frequency.most_common(_TYPES - 1) if count >= least]
        self.openings.fill_(_ANY_WORD)
        for row, words in enumerate(frequent, 1):
            self.openings[row, : len(words)] = torch.tensor(words)
        self.counts.zero_()
        for batch in batches:
            targets = given(batch.targets)
            cells = (self._types(batch)[targets.question], targets.ids[:, 0])
            self.counts.index_put_(cells, targets.weight * len(batch.rows), accumulate=True)

    def forward(self, batch: Batch) -> Ranking:
        overall = self.counts.sum(0)
        return Ranking((self.counts[self._types(batch)] + 0.01 * overall / overall.sum()).log())

    def _types(self, batch: Batch) -> Tensor:
        matches = ((_first_words(batch)[:, None] == self.openings) | (self.openings == _ANY_WORD)).all(-1)
        return (matches * (self.openings != _ANY_WORD).sum(1)).argmax(1)


def _first_words(batch: Batch) -> Tensor:
    question = given(batch.question)
    padded, _ = nn.utils.rnn.pad_packed_sequence(given(question.words), batch_first=True, padding_value=_NO_WORD)
    return F.pad(padded, (0, _TYPE_WORDS), value=_NO_WORD)[question.index, :_TYPE_WORDS]


class NearestNeighbourModule(NetworkModule):
    """The module of `NearestNeighbour`. It holds a vector of every training question and image."""

    def __init__(self, settings: NearestNeighbour, shapes: Shapes) -> None:
        super().__init__()
        count = shapes.training_questions
        self.neighbours, self.answer_count = min(settings.neighbours, count), shapes.answers
        self.questions = nn.Buffer(torch.zeros(count, shapes.text, dtype=torch.half))
        self.images = nn.Buffer(torch.zeros(count, shapes.image, dtype=torch.half))
        self.labels = nn.Buffer(torch.zeros(count, dtype=torch.long))

    def prime(self, training: Iterable[Batch], answers: TextBatch | None) -> None:
        start = 0
        for batch in training:
            rows, targets = slice(start, start + len(batch.rows)), given(batch.targets)
            self.questions[rows] = given(batch.question).each
            if batch.image:
                self.images[rows] = batch.image.each
            votes = torch.zeros(len(batch.rows), self.answer_count)
            self.labels[rows] = votes.index_put((targets.question, targets.ids[:, 0]), targets.weight, True).argmax(1)
            start = rows.stop

    def forward(self, batch: Batch) -> Ranking:
        question = given(batch.question)
        similarity = torch.cat([given(question.vectors) @ part.float().T for part in self.questions.split(1 << 14)], 1)
        nearest = similarity.topk(self.neighbours).indices[question.index]  # [questions, neighbours]
        if batch.image:
            alike = (self.images[nearest].float() * batch.image.each[:, None]).sum(-1)
            nearest = nearest.gather(1, alike.argmax(1, keepdim=True))
        logits = torch.zeros(len(nearest), self.answer_count, device=nearest.device)
        return Ranking(logits.scatter(1, self.labels[nearest[:, :1]], 10.0))
