"""Answer heads, which any open-ended network can end in."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_vqa.networks.base import Network, spread
from lightning_vqa.networks.batch import END, Batch, Head, Needs, Ranking, Shapes, Targets
from lightning_vqa.networks.hidden import Dropout
from lightning_vqa.networks.losses import soft_target_loss, weighted_cross_entropy
from lightning_vqa.networks.recurrent import Recurrence

MAX_ANSWER_WORDS = 20
_DECODER_WIDTH = 256


class SoftmaxHead(nn.Linear):
    def rank(self, encoding: Tensor) -> Ranking:
        return Ranking(self(encoding).float())

    def loss(self, encoding: Tensor, targets: Targets) -> Tensor:
        return soft_target_loss(self(encoding), targets)


class Decoder(nn.Module):
    """An LSTM that writes an answer word by word, seeing the encoding at every step."""

    def __init__(self, width: int, words: int, beams: int) -> None:
        super().__init__()
        self.beams = beams
        self.embedding = nn.Embedding(words, _DECODER_WIDTH // 2)
        self.word_gates = nn.Linear(_DECODER_WIDTH // 2, 4 * _DECODER_WIDTH, bias=False)
        self.encoding_gates = nn.Linear(width, 4 * _DECODER_WIDTH)
        self.recurrence = Recurrence(_DECODER_WIDTH)
        self.shortcut = nn.Linear(width, _DECODER_WIDTH)  # Through the gates alone, the encoding is learned slowly.
        self.output = nn.Linear(_DECODER_WIDTH, words)

    def loss(self, encoding: Tensor, targets: Targets) -> Tensor:
        """A question's answers form a tree, in which each distinct beginning goes through the network once."""
        vocabulary = self.output.out_features
        context, shortcut = self.encoding_gates(encoding), self.shortcut(encoding)
        owner = torch.arange(len(encoding), device=encoding.device)
        hidden = cell = context.new_zeros(len(encoding), _DECODER_WIDTH)
        node, ids, weight = targets.question, F.pad(targets.ids, (1, 0), value=END), targets.weight
        states: list[Tensor] = []
        asked = []
        for step in range(targets.ids.shape[1]):
            node, ids, weight = (column[ids[:, step + 1] >= 0] for column in (node, ids, weight))
            branches, node = (node * vocabulary + ids[:, step]).unique(return_inverse=True)
            parent, word = branches // vocabulary, branches % vocabulary
            owner = owner[parent]
            gates = self.word_gates(self.embedding(word)) + spread(context, owner)
            hidden, cell = self.recurrence.step(gates, spread(hidden, parent), spread(cell, parent))
            asked.append((sum(map(len, states)) + node, ids[:, step + 1], weight))
            states.append(hidden + spread(shortcut, owner))
        return weighted_cross_entropy(self.output(torch.cat(states)), *map(torch.cat, zip(*asked, strict=True)))

    def rank(self, encoding: Tensor) -> Ranking:
        """Beam search. One beam is greedy decoding."""
        questions, vocabulary = len(encoding), self.output.out_features
        context, shortcut = self.encoding_gates(encoding), self.shortcut(encoding)
        each = torch.arange(questions, device=encoding.device)[:, None]
        totals = encoding.new_zeros(questions, 1, dtype=torch.float)
        written = torch.full((questions, 1, 1), END, device=encoding.device)
        hidden = cell = context.new_zeros(questions, 1, _DECODER_WIDTH)
        open_beams = torch.ones_like(totals, dtype=torch.bool)
        for step in range(MAX_ANSWER_WORDS):
            # Most answers end after a word, so only the open beams go through the network.
            owner = open_beams.nonzero()[:, 0]
            gates = self.word_gates(self.embedding(written[open_beams][:, -1])) + context[owner]
            hidden, cell = hidden.clone(), cell.clone()
            hidden[open_beams], cell[open_beams] = self.recurrence.step(gates, hidden[open_beams], cell[open_beams])
            following = self.output(hidden[open_beams] + shortcut[owner]).float().log_softmax(-1)
            if step == 0:
                following[:, END] = -math.inf
            best = following.topk(min(self.beams, vocabulary - 1))
            gains = totals.new_full((*totals.shape, best.values.shape[1]), -math.inf)
            words = torch.full_like(gains, END, dtype=torch.long)
            gains[..., 0] = 0  # A finished beam goes on unchanged.
            gains[open_beams], words[open_beams] = best
            totals, kept = (totals[..., None] + gains).flatten(1).topk(best.values.shape[1])
            beam, word = kept // gains.shape[2], words.flatten(1).gather(1, kept)
            hidden, cell, open_beams = hidden[each, beam], cell[each, beam], word != END
            written = torch.cat([written[each, beam], word[..., None]], -1)
            if not open_beams.any():
                break
        return Ranking(totals, written[..., 1:])


@dataclass(eq=False, repr=False)
class Answerer(Network):
    """Encodes a question, and answers through a head.

    Args:
        inputs: Whether the model sees the image.
        head: One word, one of the most common whole answers, or words written by an LSTM decoder.
        answers: How many whole answers that head covers.
        vocabulary: The most words that the model reads, and that the other two heads write.
        beams: The decoder's beams; 1 is greedy.
        dropout: The rate after the embedding and before the head.
    """

    inputs: Literal["Q", "Q+I"] = "Q+I"
    head: Head = "whole"
    answers: int = 3000
    vocabulary: int = 20_000
    beams: int = 3
    dropout: float = 0.5

    @property
    def needs(self) -> Needs:
        answers = self.answers if self.head == "whole" else self.vocabulary
        return Needs(image="I" in self.inputs, vocabulary=self.vocabulary, head=self.head, answers=answers)

    def build(self, shapes: Shapes) -> None:
        self.drop = Dropout(self.dropout)
        width = self.build_encoder(shapes)
        decodes = self.head == "decoder"
        self.output = Decoder(width, shapes.answers, self.beams) if decodes else SoftmaxHead(width, shapes.answers)

    def forward(self, batch: Batch) -> Ranking:
        return self.output.rank(self.encode(batch))

    def loss(self, batch: Batch) -> Tensor:
        return self.output.loss(self.drop(self.encode(batch)), batch.targets)

    @abstractmethod
    def build_encoder(self, shapes: Shapes) -> int:
        """Create the layers, and return the encoding's width."""

    @abstractmethod
    def encode(self, batch: Batch) -> Tensor: ...
