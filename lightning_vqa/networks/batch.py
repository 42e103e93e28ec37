"""What a network is given, and what it returns. A batch holds each distinct image and text once."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import PackedSequence

T = TypeVar("T")
END = 0  # The decoder's start and end mark.


def given(part: T | None) -> T:
    """A part of a batch that the network asked for, and so knows to be there."""
    if part is None:
        raise ValueError("The batch lacks this part, because the network's `reads` and `task` do not ask for it.")
    return part


def characters_of(text: str) -> list[int]:
    """The ids of an answer, for a head that can write any text."""
    return [ord(character) for character in text]


def text_of(ids: Iterable[int]) -> str:
    """The inverse of `characters_of`, less any padding."""
    return "".join(chr(character) for character in ids if character > END)


def spread(distinct: Tensor, index: Tensor) -> Tensor:
    """`distinct[index]`, with a faster backward pass that is deterministic on a CPU."""
    return F.embedding(index, distinct.flatten(1)).unflatten(-1, distinct.shape[1:])


@dataclass
class Tensors:
    """A dataclass that moves between devices as a tensor does."""

    def to(self, device: torch.device, non_blocking: bool = False) -> Self:
        """A copy whose tensors are on the device."""
        movable = {name: value for name, value in vars(self).items() if hasattr(value, "to")}
        return replace(self, **{name: value.to(device, non_blocking=non_blocking) for name, value in movable.items()})


@dataclass
class TextBatch(Tensors):
    """Distinct texts, and which of them each question or choice has."""

    index: Tensor  # [questions] or [questions, choices]
    vectors: Tensor | None = None  # [texts, width]; each encoder's part has unit length.
    words: PackedSequence | None = None
    word_vectors: Tensor | None = None  # In the order of `words.data`.
    strings: list[str] | None = None  # [texts]

    @property
    def each(self) -> Tensor:
        """A vector for each question, [questions, width], or for each choice, [questions, choices, width]."""
        return spread(given(self.vectors), self.index)

    @property
    def each_string(self) -> list[str]:
        """Each question's text."""
        return [given(self.strings)[text] for text in self.index.tolist()]


@dataclass
class ImageBatch(Tensors):
    """Distinct images, and which of them each question is about."""

    index: Tensor  # [questions]
    pooled: Tensor  # [images, width], of unit length.
    grid: Tensor | None = None  # [images, patches, width], in fp16.

    @property
    def each(self) -> Tensor:
        """A vector for each question, [questions, width]."""
        return spread(self.pooled, self.index)


@dataclass
class Choices(Tensors):
    """Each question's choices, padded to the longest list."""

    offered: Tensor  # [questions, choices]; False is padding.
    label: Tensor | None = None  # [questions]: the right choice, in training.
    classes: Tensor | None = None  # [questions, choices]: the choice's entry in the head, where it is `in_head`.
    in_head: Tensor | None = None  # [questions, choices]


@dataclass
class Targets(Tensors):
    """Distinct pairs of a question and an answer that the head can express."""

    question: Tensor  # [pairs]
    ids: Tensor  # [pairs, length], padded with -1. Only written answers are longer than one.
    weight: Tensor  # [pairs]: its share of all the answers in the batch.


@dataclass
class Batch(Tensors):
    """Some questions as tensors. The parts that the network did not ask for are None."""

    rows: list[int]
    question: TextBatch | None = None
    story: TextBatch | None = None
    image: ImageBatch | None = None
    answer: TextBatch | None = None  # The texts of the choices.
    choices: Choices | None = None
    targets: Targets | None = None  # In training, for a network with a head.


@dataclass
class Ranking(Tensors):
    """Scores for each question's candidates: its choices, the head's vocabulary, or what the decoder wrote."""

    logits: Tensor  # [questions, candidates]
    written: Tensor | None = None  # [questions, candidates, length]
    attention: Tensor | None = None  # [questions, candidates or 1, patches]

    def probabilities(self, temperature: float = 1.0) -> Tensor:
        """Each candidate's probability, [questions, candidates]."""
        scaled = self.logits.float() / temperature
        # A few beams are not all that could be written, so their log-probabilities are not renormalised.
        return scaled.softmax(-1) if self.written is None else scaled.exp()
