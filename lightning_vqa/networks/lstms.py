"""The open-ended LSTM models of Masuda (2016), and the VQA organisers' baseline."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from lightning_vqa.networks.base import Network, NetworkModule
from lightning_vqa.networks.batch import Batch, Ranking, Targets, TextBatch, given, spread
from lightning_vqa.networks.heads import Decoder, SoftmaxHead
from lightning_vqa.networks.layers import INPUT_SCALE, Dropout
from lightning_vqa.networks.needs import Head, OpenEnded, Reads, Shapes, Task, WordHead
from lightning_vqa.networks.recurrent import Recurrence, final_states, last_state, owners, select, with_data


@dataclass(frozen=True)
class Answerer(Network):
    """Reads a question word by word through a learned embedding, and answers through a head.

    Args:
        inputs: Whether the model sees the image.
        head: One word, one of the most common whole answers, or words written by an LSTM decoder.
        answers: How many whole answers that head covers.
        vocabulary: The most words that the model reads, and that the other two heads write.
        beams: The decoder's beams; 1 is greedy.
        dropout: The rate after the embedding and before the head.
        embedding: The width of a word's embedding.
        hidden: The LSTM's units.
    """

    inputs: Literal["Q", "Q+I"] = "Q+I"
    head: WordHead = "whole"
    answers: int = 3000
    vocabulary: int = 20_000
    beams: int = 3
    dropout: float = 0.5
    embedding: int = 100
    hidden: int = 100

    @property
    def reads(self) -> Reads:
        return Reads(image="I" in self.inputs, vectors=False, words=self.vocabulary)

    @property
    def task(self) -> Task:
        return OpenEnded(Head(self.head, self.answers if self.head == "whole" else self.vocabulary))


@dataclass(frozen=True)
class StoryLSTM(Answerer):
    """The question's sentence embedding is added to every word of a story, which a second LSTM reads."""

    inputs: Literal["Q"] = "Q"

    @property
    def reads(self) -> Reads:
        return replace(super().reads, story=True)

    def build(self, shapes: Shapes) -> NetworkModule:
        return StoryLSTMModule(self, shapes)


@dataclass(frozen=True)
class JoinedLSTM(Answerer):
    """The image is joined to every word of the question, and an LSTM reads the pairs.

    Args:
        batch_norm: Normalise the joined vectors.
    """

    batch_norm: bool = False

    def build(self, shapes: Shapes) -> NetworkModule:
        return JoinedLSTMModule(self, shapes)


@dataclass(frozen=True)
class SentenceLSTM(Answerer):
    """The question's sentence embedding is merged with a projection of the image.

    Args:
        merge: A sum, as in the thesis, cannot make an answer depend on question and image together. A product can.
        batch_norm: Normalise the merged vector.
        image_dropout: The share of the image's features dropped.
    """

    hidden: int = 256
    merge: Literal["sum", "product"] = "product"
    batch_norm: bool = False
    image_dropout: float = 0.0

    def build(self, shapes: Shapes) -> NetworkModule:
        return SentenceLSTMModule(self, shapes)


@dataclass(frozen=True)
class DeepLSTM(Answerer):
    """The VQA organisers' model (Antol et al. 2015): a two-layer LSTM, an element-wise product and an MLP."""

    answers: int = 1000
    embedding: int = 300
    hidden: int = 512

    def build(self, shapes: Shapes) -> NetworkModule:
        return DeepLSTMModule(self, shapes)


class AnswererModule(NetworkModule):
    """A word embedding at one end and a head at the other. A subclass adds `encode`, and sets `output`."""

    output: SoftmaxHead | Decoder

    def __init__(self, settings: Answerer, shapes: Shapes) -> None:
        super().__init__()
        self.words = nn.Embedding(shapes.words, settings.embedding)
        nn.init.normal_(self.words.weight, std=0.3)
        self.drop = Dropout(settings.dropout)

    def forward(self, batch: Batch) -> Ranking:
        return self.output.rank(self.encode(batch))

    def loss(self, batch: Batch) -> Tensor:
        return self.output.loss(self.drop(self.encode(batch)), given(batch.targets))

    def choice_log_likelihoods(self, batch: Batch, answers: Targets) -> Tensor:
        assert isinstance(self.output, Decoder)
        return self.output.log_likelihoods(self.encode(batch), answers)

    @abstractmethod
    def encode(self, batch: Batch) -> Tensor:
        """What the head answers from, [questions, width]."""

    def embed_distinct(self, texts: TextBatch) -> PackedSequence:
        """The embedded words of each distinct text."""
        return self._embed(given(texts.words))

    def embed_each(self, texts: TextBatch) -> PackedSequence:
        """The embedded words of each question's text."""
        return self._embed(select(given(texts.words), texts.index))

    def _embed(self, words: PackedSequence) -> PackedSequence:
        return with_data(words, self.drop(self.words(words.data)))


def _head(settings: Answerer, shapes: Shapes, width: int) -> SoftmaxHead | Decoder:
    decodes = settings.head == "decoder"
    return Decoder(width, shapes.answers, settings.beams) if decodes else SoftmaxHead(width, shapes.answers)


class StoryLSTMModule(AnswererModule):
    """The module of `StoryLSTM`."""

    def __init__(self, settings: StoryLSTM, shapes: Shapes) -> None:
        super().__init__(settings, shapes)
        self.question = nn.LSTM(settings.embedding, settings.embedding)
        self.story = nn.LSTM(settings.embedding, settings.hidden)
        self.output = _head(settings, shapes, settings.hidden)

    def encode(self, batch: Batch) -> Tensor:
        question = given(batch.question)
        sentences = last_state(self.question, self.embed_distinct(question))
        story = self.embed_each(given(batch.story))
        merged = story.data + spread(sentences, question.index[owners(story)])  # [story words, embedding]
        return last_state(self.story, with_data(story, merged))


class JoinedLSTMModule(AnswererModule):
    """The module of `JoinedLSTM`. The image's share of the gates is computed once, and not for every word."""

    def __init__(self, settings: JoinedLSTM, shapes: Shapes) -> None:
        super().__init__(settings, shapes)
        self.batch_norm, gates = settings.batch_norm, 4 * settings.hidden
        norm = nn.BatchNorm1d if settings.batch_norm else nn.Identity
        self.word_norm, self.word_gates = norm(settings.embedding), nn.Linear(settings.embedding, gates)
        if settings.reads.image:
            self.image_norm, self.image_gates = norm(shapes.image), nn.Linear(shapes.image, gates, bias=False)
        self.recurrence = Recurrence(settings.hidden)
        self.output = _head(settings, shapes, settings.hidden)

    def encode(self, batch: Batch) -> Tensor:
        words = self.embed_each(given(batch.question))
        gates = self.word_gates(self.word_norm(words.data))  # [words, 4 * hidden]
        if batch.image:
            images, index = INPUT_SCALE * batch.image.pooled, batch.image.index[owners(words)]
            if self.batch_norm:
                # The statistics count an image once for each word. The first step holds every question once.
                images = self.image_norm(images[index])[: len(batch.rows)]
                index = given(words.unsorted_indices)[owners(words)]
            gates = gates + spread(self.image_gates(images), index)
        return self.recurrence(with_data(words, gates))[0]


class SentenceLSTMModule(AnswererModule):
    """The module of `SentenceLSTM`."""

    def __init__(self, settings: SentenceLSTM, shapes: Shapes) -> None:
        super().__init__(settings, shapes)
        self.merge = torch.add if settings.merge == "sum" else torch.mul
        self.question = nn.LSTM(settings.embedding, settings.hidden)
        if settings.reads.image:
            projection = nn.Linear(shapes.image, settings.hidden)
            if settings.merge == "product":  # Start as the question-only model, and let the image earn its say.
                nn.init.ones_(projection.bias)
            self.image = nn.Sequential(Dropout(settings.image_dropout, INPUT_SCALE), projection, nn.ReLU())
        self.norm = nn.BatchNorm1d(settings.hidden) if settings.batch_norm else nn.Identity()
        self.output = _head(settings, shapes, settings.hidden)

    def encode(self, batch: Batch) -> Tensor:
        question = given(batch.question)
        merged = spread(last_state(self.question, self.embed_distinct(question)), question.index)
        if batch.image:
            merged = self.merge(merged, spread(self.image(batch.image.pooled), batch.image.index))
        return self.norm(merged)


class DeepLSTMModule(AnswererModule):
    """The module of `DeepLSTM`."""

    def __init__(self, settings: DeepLSTM, shapes: Shapes) -> None:
        super().__init__(settings, shapes)
        joint, width = 2 * settings.hidden, 1000
        self.question = nn.LSTM(settings.embedding, settings.hidden, num_layers=2)
        self.states = nn.Sequential(nn.Linear(4 * settings.hidden, joint), nn.Tanh())
        if settings.reads.image:
            self.image = nn.Sequential(nn.Linear(shapes.image, joint), nn.Tanh())
        self.mlp = nn.Sequential(self.drop, nn.Linear(joint, width), nn.Tanh())
        self.output = _head(settings, shapes, width)

    def encode(self, batch: Batch) -> Tensor:
        question = given(batch.question)
        hidden, cell = final_states(self.question, self.embed_distinct(question))
        merged = spread(self.states(torch.cat([*hidden, *cell], dim=1)), question.index)
        if batch.image:
            merged = merged * spread(self.image(INPUT_SCALE * batch.image.pooled), batch.image.index)
        return self.mlp(merged)
