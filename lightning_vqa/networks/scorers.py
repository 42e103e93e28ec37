"""The multiple-choice models of Jabri et al. (2016).

They are factored: W[i; q; a] = W_i i + W_q q + W_a a, so each distinct image, question and answer is projected once.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Literal, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_vqa.networks.base import Network, spread
from lightning_vqa.networks.batch import Batch, Needs, Ranking, Shapes, Texts
from lightning_vqa.networks.hidden import Dropout, hidden_scores
from lightning_vqa.networks.losses import binary_loss, soft_target_loss
from lightning_vqa.networks.recurrent import Recurrence, owners, with_data

INPUT_SCALE = 8.0  # Inputs have unit length, which leaves their entries too small for the usual initialisation.
_LSTM_WIDTH, _LSTM_VOCABULARY = 256, 20_000
_ALL, _UNITS_AT_ONCE, _FEW_ANSWERS = slice(None), 1024, 256
Inputs = Literal["A", "A+Q", "A+I", "A+Q+I"]
Part = tuple[Tensor, Tensor]  # Distinct vectors, and each question's index into them.


def rank_choices(logits: Tensor, batch: Batch, attention: Tensor | None = None) -> Ranking:
    return Ranking(logits.float().masked_fill(~batch.choices.offered, -math.inf), attention=attention)


class FactoredLinear(nn.Module):
    """A linear layer over concatenated inputs, which it never concatenates."""

    def __init__(self, widths: list[int], out: int, fan_in: int | None = None, bias: bool = True) -> None:
        super().__init__()
        bound = (fan_in or sum(widths)) ** -0.5
        self.weights = nn.ParameterList(torch.empty(out, width).uniform_(-bound, bound) for width in widths)
        self.bias = nn.Parameter(torch.zeros(out)) if bias else None
        self._last: dict[int, tuple[Tensor, Tensor]] = {}

    def train(self, mode: bool = True) -> Self:
        self._last.clear()
        return super().train(mode)

    def forward(self, parts: list[Part], units: slice = _ALL) -> Tensor:
        """[questions, units], or [1, units] with no inputs."""
        projected = [spread(self._project(part, vectors, units), index) for part, (vectors, index) in enumerate(parts)]
        return sum(projected[1:], projected[0]) if parts else self.bias[None, units]  # type: ignore[index]

    def _project(self, part: int, vectors: Tensor, units: slice) -> Tensor:
        """A lone vector's projection is kept, because the next question is often about the same photo."""
        is_lone = len(vectors) == 1 and units == _ALL and not (self.training or torch.is_grad_enabled())
        if is_lone and part in self._last and torch.equal(self._last[part][0], vectors):
            return self._last[part][1]
        bias = None if part or self.bias is None else self.bias[units]
        projected = F.linear(vectors, _rows(self.weights[part], units), bias)
        if is_lone:
            self._last[part] = vectors, projected
        return projected


def _rows(weight: Tensor, units: slice) -> Tensor:
    return weight if units == _ALL else weight[units]  # A slice's backward pass would copy the whole gradient.


class WordReader(nn.Module):
    """An LSTM over each word's one-hot and word2vec vectors. The one-hot's product is a look-up."""

    def __init__(self, words: int, vector_width: int, mean: bool) -> None:
        super().__init__()
        self.mean = mean
        self.one_hot = nn.Embedding(words, 4 * _LSTM_WIDTH)
        nn.init.normal_(self.one_hot.weight, std=0.05)
        self.word2vec = nn.Linear(vector_width, 4 * _LSTM_WIDTH)
        self.recurrence = Recurrence(_LSTM_WIDTH)

    def forward(self, texts: Texts) -> Tensor:
        gates = self.one_hot(texts.words.data) + self.word2vec(INPUT_SCALE * F.normalize(texts.word_vectors))
        last, states = self.recurrence(with_data(texts.words, gates))
        if not self.mean:
            return last
        owner = owners(texts.words)
        return torch.zeros_like(last).index_add(0, owner, states) / owner.bincount()[:, None]


@dataclass(eq=False, repr=False)
class Scorer(Network):
    """Scores each (image, question, answer) triplet, under a binary logistic loss.

    Args:
        inputs: What the model sees: the answer (A), the question (Q) and the image (I).
        negatives: Wrong choices sampled for each right one; null is all of them.
        reader: A text is a frozen vector, or an LSTM's last or mean state.
    """

    inputs: Inputs = "A+Q+I"
    negatives: int | None = 2
    reader: Literal["frozen", "lstm-last", "lstm-mean"] = "frozen"

    @property
    def needs(self) -> Needs:
        needs = Needs("Q" in self.inputs, "I" in self.inputs, choices=True, negatives=self.negatives, vectors=True)
        if self.reader == "frozen":
            return needs
        return replace(needs, vectors=False, vocabulary=_LSTM_VOCABULARY, word_vectors=True)

    def build(self, shapes: Shapes) -> None:
        text = sum(shapes.texts)
        if self.reader != "frozen":
            self.lstm, text = WordReader(shapes.words, shapes.texts[0], self.reader == "lstm-mean"), _LSTM_WIDTH
        self.build_layers([shapes.image] * self.needs.image + [text] * self.needs.question, text)

    def forward(self, batch: Batch) -> Ranking:
        context = [(INPUT_SCALE * batch.image.pooled, batch.image.index)] if "I" in self.inputs else []
        context += [self._read(batch.question)] if "Q" in self.inputs else []
        return rank_choices(self.score(context, *self._read(batch.answer)), batch)

    def loss(self, batch: Batch) -> Tensor:
        return binary_loss(self(batch).logits, batch)

    @abstractmethod
    def build_layers(self, context: list[int], answer: int) -> None: ...

    @abstractmethod
    def score(self, context: list[Part], answers: Tensor, index: Tensor) -> Tensor:
        """Logits shaped as `index`, [questions, choices]."""

    def _read(self, texts: Texts) -> Part:
        return INPUT_SCALE * texts.vectors if self.reader == "frozen" else self.lstm(texts), texts.index


@dataclass(eq=False, repr=False)
class Linear(Scorer):
    """w . [i; q; a] + b. Image and question shift all choices alike, so the answer alone decides."""

    def build_layers(self, context: list[int], answer: int) -> None:
        self.context = FactoredLinear(context, 1, sum(context) + answer)
        self.answer = nn.Linear(answer, 1, bias=False)

    def score(self, context: list[Part], answers: Tensor, index: Tensor) -> Tensor:
        return self.context(context).float() + spread(self.answer(answers), index).squeeze(-1)


@dataclass(eq=False, repr=False)
class Bilinear(Scorer):
    """[i; q] W a + b."""

    def build_layers(self, context: list[int], answer: int) -> None:
        self.context = FactoredLinear(context, answer, max(sum(context), 1) * answer, bias=not context)
        self.bias = nn.Parameter(torch.zeros(()))

    def score(self, context: list[Part], answers: Tensor, index: Tensor) -> Tensor:
        return (spread(answers, index) * self.context(context)[:, None]).sum(-1) + self.bias


@dataclass(eq=False, repr=False)
class MLP(Scorer):
    """W2 dropout(relu(W1 [i; q; a])) + b.

    Args:
        hidden: Hidden units.
        dropout: The share of hidden units dropped. A question's choices share one mask.
    """

    hidden: int = 8192
    dropout: float = 0.5

    def build_layers(self, context: list[int], answer: int) -> None:
        self.context = FactoredLinear(context, self.hidden, sum(context) + answer)
        self.answer = nn.Linear(answer, self.hidden, bias=False)
        nn.init.uniform_(self.answer.weight, -(bound := (sum(context) + answer) ** -0.5), bound)
        self.drop, self.output = Dropout(self.dropout), nn.Linear(self.hidden, 1)

    def score(self, context: list[Part], answers: Tensor, index: Tensor) -> Tensor:
        slices = [_ALL]
        if len(answers) > _FEW_ANSWERS and not (answers.is_cuda or torch.is_grad_enabled()):
            # A CPU scores a large batch some units at a time, which keeps the projections in its cache.
            slices = [slice(start, start + _UNITS_AT_ONCE) for start in range(0, self.hidden, _UNITS_AT_ONCE)]
        return sum((self._score_units(context, answers, index, units) for units in slices), self.output.bias)

    def _score_units(self, context: list[Part], answers: Tensor, index: Tensor, units: slice) -> Tensor:
        projected = F.linear(answers, _rows(self.answer.weight, units))
        shared = self.context(context, units).to(projected.dtype).expand(len(index), -1)
        readout = self.drop(self.output.weight[:, units].to(projected.dtype).expand(len(index), -1))
        return hidden_scores(shared, projected, index, readout)


@dataclass(eq=False, repr=False)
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
    def needs(self) -> Needs:
        return Needs(image="I" in self.inputs, choices=True, vectors=True, head="whole", answers=self.answers)

    def build(self, shapes: Shapes) -> None:
        self.first = FactoredLinear(
            [sum(shapes.texts)] + [shapes.image] * self.needs.image, self.hidden or shapes.answers
        )
        layers = [nn.ReLU(), Dropout(self.dropout), nn.Linear(self.hidden, shapes.answers)] if self.hidden else []
        self.rest = nn.Sequential(*layers)

    def forward(self, batch: Batch) -> Ranking:
        logits, classes = self._classify(batch).float(), batch.choices.classes
        # Choices outside the vocabulary tie, below all others.
        return rank_choices(logits.gather(1, classes.clamp(min=0)).masked_fill(classes < 0, -1e4), batch)

    def loss(self, batch: Batch) -> Tensor:
        return soft_target_loss(self._classify(batch), batch.targets)

    def _classify(self, batch: Batch) -> Tensor:
        parts = [(INPUT_SCALE * batch.question.vectors, batch.question.index)]
        parts += [(INPUT_SCALE * batch.image.pooled, batch.image.index)] if "I" in self.inputs else []
        return self.rest(self.first(parts))
