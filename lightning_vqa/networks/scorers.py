"""The multiple-choice models of Jabri et al. (2016).

They are factored: W[i; q; a] = W_i i + W_q q + W_a a, so each distinct image, question and answer is projected once.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_vqa.networks.base import Network, NetworkModule
from lightning_vqa.networks.batch import Batch, Ranking, TextBatch, given, spread
from lightning_vqa.networks.hidden import hidden_scores, unit_blocks
from lightning_vqa.networks.layers import INPUT_SCALE, Dropout, FactoredLinear, Part, rows_of
from lightning_vqa.networks.losses import binary_loss
from lightning_vqa.networks.needs import MultipleChoice, Reads, Shapes, Task
from lightning_vqa.networks.recurrent import Recurrence, owners, with_data

_LSTM_WIDTH, _LSTM_VOCABULARY = 256, 20_000


@dataclass(frozen=True)
class Scorer(Network):
    """Scores each (image, question, answer) triplet, under a binary logistic loss.

    Args:
        inputs: What the model sees: the answer (A), the question (Q) and the image (I).
        negatives: Wrong choices sampled for each right one; null is all of them.
        reader: A text is a frozen vector, or an LSTM's last or mean state.
    """

    inputs: Literal["A", "A+Q", "A+I", "A+Q+I"] = "A+Q+I"
    negatives: int | None = 2
    reader: Literal["frozen", "lstm-last", "lstm-mean"] = "frozen"

    @property
    def reads(self) -> Reads:
        question, image = "Q" in self.inputs, "I" in self.inputs
        if self.reader == "frozen":
            return Reads(question=question, image=image)
        return Reads(question=question, image=image, vectors=False, words=_LSTM_VOCABULARY, word_vectors=True)

    @property
    def task(self) -> Task:
        return MultipleChoice(self.negatives)


@dataclass(frozen=True)
class Linear(Scorer):
    """w . [i; q; a] + b. Image and question shift all choices alike, so the answer alone decides."""

    def build(self, shapes: Shapes) -> NetworkModule:
        return LinearModule(self, shapes)


@dataclass(frozen=True)
class Bilinear(Scorer):
    """[i; q] W a + b."""

    def build(self, shapes: Shapes) -> NetworkModule:
        return BilinearModule(self, shapes)


@dataclass(frozen=True)
class MLP(Scorer):
    """W2 dropout(relu(W1 [i; q; a])) + b.

    Args:
        hidden: Hidden units.
        dropout: The share of hidden units dropped. A question's choices share one mask.
    """

    hidden: int = 8192
    dropout: float = 0.5

    def build(self, shapes: Shapes) -> NetworkModule:
        return MLPModule(self, shapes)


class WordReader(nn.Module):
    """An LSTM over each word's one-hot and word2vec vectors. The one-hot's product is a look-up."""

    def __init__(self, words: int, vector_width: int, mean: bool) -> None:
        super().__init__()
        self.mean = mean
        self.one_hot = nn.Embedding(words, 4 * _LSTM_WIDTH)
        nn.init.normal_(self.one_hot.weight, std=0.05)
        self.word2vec = nn.Linear(vector_width, 4 * _LSTM_WIDTH)
        self.recurrence = Recurrence(_LSTM_WIDTH)

    def forward(self, texts: TextBatch) -> Tensor:
        """Each distinct text's last or mean state, [texts, width]."""
        words, vectors = given(texts.words), INPUT_SCALE * F.normalize(given(texts.word_vectors))
        last, states = self.recurrence(with_data(words, self.one_hot(words.data) + self.word2vec(vectors)))
        if not self.mean:
            return last
        owner = owners(words)
        return torch.zeros_like(last).index_add(0, owner, states) / owner.bincount()[:, None]


class ScorerModule(NetworkModule):
    """Reads the context (the image and the question) and the choices, and leaves `score` to combine them."""

    def __init__(self, settings: Scorer, shapes: Shapes) -> None:
        super().__init__()
        is_frozen, reads = settings.reader == "frozen", settings.reads
        self.lstm = None if is_frozen else WordReader(shapes.words, shapes.texts[0], settings.reader == "lstm-mean")
        self.text_width = shapes.text if is_frozen else _LSTM_WIDTH
        self.context_widths = [shapes.image] * reads.image + [self.text_width] * reads.question

    def forward(self, batch: Batch) -> Ranking:
        context = [(INPUT_SCALE * batch.image.pooled, batch.image.index)] if batch.image else []
        context += [self._read(batch.question)] if batch.question else []
        return Ranking(self.score(context, *self._read(given(batch.answer))).float())

    def loss(self, batch: Batch) -> Tensor:
        return binary_loss(self(batch).logits, given(batch.choices))

    @abstractmethod
    def score(self, context: list[Part], answers: Tensor, index: Tensor) -> Tensor:
        """Logits, [questions, choices], from the distinct answers and each choice's index into them."""

    def _read(self, texts: TextBatch) -> Part:
        return self.lstm(texts) if self.lstm else INPUT_SCALE * given(texts.vectors), texts.index


class LinearModule(ScorerModule):
    """The module of `Linear`."""

    def __init__(self, settings: Linear, shapes: Shapes) -> None:
        super().__init__(settings, shapes)
        self.context = FactoredLinear(self.context_widths, 1, sum(self.context_widths) + self.text_width)
        self.answer = nn.Linear(self.text_width, 1, bias=False)

    def score(self, context: list[Part], answers: Tensor, index: Tensor) -> Tensor:
        return self.context(context).float() + spread(self.answer(answers), index).squeeze(-1)


class BilinearModule(ScorerModule):
    """The module of `Bilinear`."""

    def __init__(self, settings: Bilinear, shapes: Shapes) -> None:
        super().__init__(settings, shapes)
        widths, answer = self.context_widths, self.text_width
        self.context = FactoredLinear(widths, answer, max(sum(widths), 1) * answer, bias=not widths)
        self.bias = nn.Parameter(torch.zeros(()))

    def score(self, context: list[Part], answers: Tensor, index: Tensor) -> Tensor:
        return (spread(answers, index) * self.context(context)[:, None]).sum(-1) + self.bias


class MLPModule(ScorerModule):
    """The module of `MLP`."""

    def __init__(self, settings: MLP, shapes: Shapes) -> None:
        super().__init__(settings, shapes)
        fan_in = sum(self.context_widths) + self.text_width
        self.context = FactoredLinear(self.context_widths, settings.hidden, fan_in)
        self.answer = nn.Linear(self.text_width, settings.hidden, bias=False)
        nn.init.uniform_(self.answer.weight, -(fan_in**-0.5), fan_in**-0.5)
        self.drop, self.output = Dropout(settings.dropout), nn.Linear(settings.hidden, 1)

    def score(self, context: list[Part], answers: Tensor, index: Tensor) -> Tensor:
        blocks = unit_blocks(self.output.in_features, answers)
        return sum((self._score_units(context, answers, index, units) for units in blocks), self.output.bias)

    def _score_units(self, context: list[Part], answers: Tensor, index: Tensor, units: slice) -> Tensor:
        projected = F.linear(answers, rows_of(self.answer.weight, units))  # [answers, units]
        shared = self.context(context, units).to(projected.dtype).expand(len(index), -1)  # [questions, units]
        # Dropping the output's weights is the same as dropping the units, for all of a question's choices at once.
        readout = self.drop(self.output.weight[:, units].to(projected.dtype).expand(len(index), -1))
        return hidden_scores(shared, projected, index, readout)
