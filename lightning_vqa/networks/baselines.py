"""The baselines of the VQA challenge that need no gradient training."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_vqa.networks.base import Network
from lightning_vqa.networks.batch import Batch, Needs, Ranking, Shapes, Texts

_TYPE_WORDS, _TYPES, _TYPE_SHARE = 4, 256, 0.0025


@dataclass(eq=False, repr=False)
class AlwaysYes(Network):
    """Answers yes."""

    inputs: Literal["Q"] = "Q"
    learns = False

    @property
    def needs(self) -> Needs:
        return Needs(question=False, image=False, head="whole", answers=1, only_answer="yes")

    def build(self, shapes: Shapes) -> None:
        self.logit = nn.Buffer(torch.zeros(1, 1))

    def forward(self, batch: Batch) -> Ranking:
        return Ranking(self.logit.expand(len(batch.rows), 1))


@dataclass(eq=False, repr=False)
class TypePrior(Network):
    """The most common answer to the question's type: the longest of the frequent openings that it starts with.

    Args:
        answers: How many answers are counted.
    """

    inputs: Literal["Q"] = "Q"
    answers: int = 3000
    learns = False

    @property
    def needs(self) -> Needs:
        return Needs(image=False, vocabulary=20_000, head="whole", answers=self.answers)

    def build(self, shapes: Shapes) -> None:
        self.openings = nn.Buffer(torch.full((_TYPES, _TYPE_WORDS), -1))  # -1 matches any word.
        self.counts = nn.Buffer(torch.zeros(_TYPES, shapes.answers))

    def prime(self, training: Iterable[Batch], answers: Texts | None) -> None:
        batches = list(training)
        questions = [tuple(words) for batch in batches for words in _first_words(batch).tolist()]
        frequency = Counter(words[: length + 1] for words in questions for length in range(_TYPE_WORDS))
        frequent = [
            words for words, n in frequency.most_common(_TYPES - 1) if n >= max(2, _TYPE_SHARE * len(questions))
        ]
        self.openings.fill_(-1)
        for row, words in enumerate(frequent, 1):
            self.openings[row, : len(words)] = torch.tensor(words)
        self.counts.zero_()
        for batch in batches:
            targets = batch.targets
            cells = (self._types(batch)[targets.question], targets.ids[:, 0])
            self.counts.index_put_(cells, targets.weight * len(batch.rows), accumulate=True)

    def forward(self, batch: Batch) -> Ranking:
        overall = self.counts.sum(0)
        return Ranking((self.counts[self._types(batch)] + 0.01 * overall / overall.sum()).log())

    def _types(self, batch: Batch) -> Tensor:
        matches = ((_first_words(batch)[:, None] == self.openings) | (self.openings == -1)).all(-1)
        return (matches * (self.openings != -1).sum(1)).argmax(1)


def _first_words(batch: Batch) -> Tensor:
    padded, _ = nn.utils.rnn.pad_packed_sequence(batch.question.words, batch_first=True, padding_value=-2)
    return F.pad(padded, (0, _TYPE_WORDS), value=-2)[batch.question.index, :_TYPE_WORDS]


@dataclass(eq=False, repr=False)
class NearestNeighbour(Network):
    """Among the training questions most like this one, the answer of the one whose image is most alike.

    Args:
        inputs: Without the image, the nearest question decides.
        neighbours: How many questions compete.
    """

    inputs: Literal["Q", "Q+I"] = "Q+I"
    neighbours: int = 4
    learns = False

    @property
    def needs(self) -> Needs:
        return Needs(image="I" in self.inputs, vectors=True, head="whole", answers=20_000)

    def build(self, shapes: Shapes) -> None:
        self.answer_count = shapes.answers
        self.questions = nn.Buffer(torch.zeros(shapes.training_questions, sum(shapes.texts), dtype=torch.half))
        self.images = nn.Buffer(torch.zeros(shapes.training_questions, shapes.image, dtype=torch.half))
        self.labels = nn.Buffer(torch.zeros(shapes.training_questions, dtype=torch.long))

    def prime(self, training: Iterable[Batch], answers: Texts | None) -> None:
        start = 0
        for batch in training:
            rows, targets = slice(start, start := start + len(batch.rows)), batch.targets
            self.questions[rows] = batch.question.vectors[batch.question.index]
            if "I" in self.inputs:
                self.images[rows] = F.normalize(batch.image.pooled)[batch.image.index]
            votes = torch.zeros(len(batch.rows), self.answer_count)
            self.labels[rows] = votes.index_put((targets.question, targets.ids[:, 0]), targets.weight, True).argmax(1)

    def forward(self, batch: Batch) -> Ranking:
        similarity = torch.cat([batch.question.vectors @ chunk.float().T for chunk in self.questions.split(1 << 14)], 1)
        nearest = similarity.topk(min(self.neighbours, len(self.labels))).indices[batch.question.index]
        if "I" in self.inputs:
            alike = (self.images[nearest].float() * batch.image.pooled[batch.image.index, None]).sum(-1)
            nearest = nearest.gather(1, alike.argmax(1, keepdim=True))
        logits = torch.zeros(len(nearest), self.answer_count, device=nearest.device)
        return Ranking(logits.scatter(1, self.labels[nearest[:, :1]], 10.0))
