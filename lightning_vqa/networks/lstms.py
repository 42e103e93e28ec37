"""The open-ended LSTM models of Masuda (2016), and the VQA organisers' baseline."""

from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from lightning_vqa.networks.base import spread
from lightning_vqa.networks.batch import Batch, Needs, Shapes
from lightning_vqa.networks.heads import Answerer
from lightning_vqa.networks.hidden import Dropout
from lightning_vqa.networks.recurrent import Recurrence, last_state, owners, select, with_data
from lightning_vqa.networks.scorers import INPUT_SCALE


@dataclass(eq=False, repr=False)
class WordAnswerer(Answerer):
    """Reads words through a learned embedding.

    Args:
        embedding: The width of a word's embedding.
        hidden: The LSTM's units.
    """

    embedding: int = 100
    hidden: int = 100

    def build(self, shapes: Shapes) -> None:
        self.words = nn.Embedding(shapes.words, self.embedding)
        nn.init.normal_(self.words.weight, std=0.3)
        super().build(shapes)

    def embed(self, words: PackedSequence) -> PackedSequence:
        return with_data(words, self.drop(self.words(words.data)))


@dataclass(eq=False, repr=False)
class StoryLSTM(WordAnswerer):
    """The question's sentence embedding is added to every word of a story, which a second LSTM reads."""

    inputs: Literal["Q"] = "Q"

    @property
    def needs(self) -> Needs:
        return replace(super().needs, story=True)

    def build_encoder(self, shapes: Shapes) -> int:
        self.question = nn.LSTM(self.embedding, self.embedding)
        self.story = nn.LSTM(self.embedding, self.hidden)
        return self.hidden

    def encode(self, batch: Batch) -> Tensor:
        questions = last_state(self.question, self.embed(batch.question.words))
        story = self.embed(select(batch.story.words, batch.story.index))
        merged = story.data + spread(questions, batch.question.index[owners(story)])
        return last_state(self.story, with_data(story, merged))


@dataclass(eq=False, repr=False)
class JoinedLSTM(WordAnswerer):
    """The image is joined to every word of the question, and an LSTM reads the pairs.

    Args:
        batch_norm: Normalise the joined vectors.
    """

    batch_norm: bool = False

    def build_encoder(self, shapes: Shapes) -> int:
        norm = nn.BatchNorm1d if self.batch_norm else nn.Identity
        self.word_norm, self.word_gates = norm(self.embedding), nn.Linear(self.embedding, 4 * self.hidden)
        if "I" in self.inputs:
            self.image_norm, self.image_gates = norm(shapes.image), nn.Linear(shapes.image, 4 * self.hidden, bias=False)
        self.recurrence = Recurrence(self.hidden)
        return self.hidden

    def encode(self, batch: Batch) -> Tensor:
        words = self.embed(select(batch.question.words, batch.question.index))
        gates = self.word_gates(self.word_norm(words.data))
        if "I" in self.inputs:
            images, index = INPUT_SCALE * batch.image.pooled, batch.image.index[owners(words)]
            if self.batch_norm:
                # The statistics count an image once for each word. The first step holds every question once.
                images, index = self.image_norm(images[index])[: len(batch.rows)], words.unsorted_indices[owners(words)]  # type: ignore[index]
            gates = gates + spread(self.image_gates(images), index)
        return self.recurrence(with_data(words, gates))[0]


@dataclass(eq=False, repr=False)
class SentenceLSTM(WordAnswerer):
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

    def build_encoder(self, shapes: Shapes) -> int:
        self.question = nn.LSTM(self.embedding, self.hidden)
        if "I" in self.inputs:
            self.image = nn.Sequential(
                Dropout(self.image_dropout, INPUT_SCALE), nn.Linear(shapes.image, self.hidden), nn.ReLU()
            )
            if self.merge == "product":  # Start as the question-only model, and let the image earn its say.
                nn.init.ones_(self.image[1].bias)  # type: ignore[arg-type]
        self.norm = nn.BatchNorm1d(self.hidden) if self.batch_norm else nn.Identity()
        return self.hidden

    def encode(self, batch: Batch) -> Tensor:
        merged = spread(last_state(self.question, self.embed(batch.question.words)), batch.question.index)
        if "I" in self.inputs:
            image = spread(self.image(batch.image.pooled), batch.image.index)
            merged = merged + image if self.merge == "sum" else merged * image
        return self.norm(merged)


@dataclass(eq=False, repr=False)
class DeepLSTM(WordAnswerer):
    """The VQA organisers' model (Antol et al. 2015): a two-layer LSTM, an element-wise product and an MLP."""

    answers: int = 1000
    embedding: int = 300
    hidden: int = 512

    def build_encoder(self, shapes: Shapes) -> int:
        joint, width = 2 * self.hidden, 1000
        self.question = nn.LSTM(self.embedding, self.hidden, num_layers=2)
        self.states = nn.Sequential(nn.Linear(4 * self.hidden, joint), nn.Tanh())
        if "I" in self.inputs:
            self.image = nn.Sequential(nn.Linear(shapes.image, joint), nn.Tanh())
        self.mlp = nn.Sequential(self.drop, nn.Linear(joint, width), nn.Tanh())
        return width

    def encode(self, batch: Batch) -> Tensor:
        words = self.embed(batch.question.words)
        with torch.autocast("cpu", enabled=False):  # Packed LSTMs are slower in a CPU's bf16.
            _, (hidden, cell) = self.question(words)
        merged = spread(self.states(torch.cat([*hidden, *cell], dim=1)), batch.question.index)
        if "I" in self.inputs:
            merged = merged * spread(self.image(INPUT_SCALE * batch.image.pooled), batch.image.index)
        return self.mlp(merged)
