"""What networks ask of the data, and what they are given. A batch holds each distinct image and text once."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence

Head = Literal["word", "whole", "decoder"]
END = 0  # The decoder's start and end mark.
UNSET: Any = None  # A field that the network did not ask for.


@dataclass(frozen=True)
class Needs:
    question: bool = True
    image: bool = True
    grid: bool = False
    story: bool = False
    choices: bool = False
    negatives: int | None = None  # Wrong choices to sample for training; None is all of them.
    vectors: bool = False  # One vector a text.
    vocabulary: int = 0  # The most words to give ids to, if texts are needed word by word.
    word_vectors: bool = False
    head: Head | None = None
    answers: int = 0  # The most entries in the head's vocabulary.
    answer_vectors: bool = False  # The vocabulary's own vectors, given to `prime`.
    only_answer: str | None = None


@dataclass(frozen=True)
class Shapes:
    """The sizes that a network is built for."""

    image: int = 0
    patch: int = 0
    texts: tuple[int, ...] = ()  # One width for each text encoder.
    paired_text: int | None = None  # The text encoder, if any, that shares a space with the image encoder.
    words: int = 0
    answers: int = 0
    training_questions: int = 0


@dataclass
class Tensors:
    def to(self, device: torch.device, non_blocking: bool = False) -> Self:
        movable = {name: value for name, value in vars(self).items() if hasattr(value, "to")}
        return replace(self, **{name: value.to(device, non_blocking=non_blocking) for name, value in movable.items()})


@dataclass
class Texts(Tensors):
    index: Tensor  # [questions] or [questions, choices], into the distinct texts below.
    vectors: Tensor = UNSET  # [texts, width]; each encoder's part has unit length.
    words: PackedSequence = UNSET
    word_vectors: Tensor = UNSET  # In the order of `words.data`.


@dataclass
class Pictures(Tensors):
    index: Tensor  # [questions]
    pooled: Tensor  # [images, width]
    grid: Tensor = UNSET  # [images, patches, width], in fp16.


@dataclass
class Choices(Tensors):
    offered: Tensor  # [questions, choices]; False is padding.
    label: Tensor  # [questions]
    classes: Tensor = UNSET  # [questions, choices], into the head's vocabulary, or -1.


@dataclass
class Targets(Tensors):
    """Each distinct (question, answer) pair that the head can express."""

    question: Tensor  # [pairs]
    ids: Tensor  # [pairs, length], padded with -1. Only the decoder's are longer than one.
    weight: Tensor  # [pairs]: its share of all the answers in the batch.


@dataclass
class Batch(Tensors):
    rows: list[int]
    question: Texts = UNSET
    story: Texts = UNSET
    image: Pictures = UNSET
    answer: Texts = UNSET  # The texts of the choices.
    choices: Choices = UNSET
    targets: Targets = UNSET


@dataclass
class Ranking(Tensors):
    """Scores for each question's candidates: its choices, the head's vocabulary, or what the decoder wrote."""

    logits: Tensor  # [questions, candidates]
    written: Tensor | None = None  # [questions, candidates, length]
    attention: Tensor | None = None  # [questions, candidates or 1, patches]

    def probabilities(self, temperature: float) -> Tensor:
        scaled = self.logits.float() / temperature
        # A few beams are not all that could be written, so their log-probabilities are not renormalised.
        return scaled.softmax(-1) if self.written is None else scaled.exp()
