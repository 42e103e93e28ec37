"""Answer heads, which any open-ended network can end in."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_vqa.networks.batch import END, Ranking, Targets, spread
from lightning_vqa.networks.losses import soft_target_loss
from lightning_vqa.networks.recurrent import Recurrence

MAX_ANSWER_WORDS = 20
_DECODER_WIDTH = 256


class SoftmaxHead(nn.Linear):
    """Picks one entry of its vocabulary: a word, or a whole answer."""

    def rank(self, encoding: Tensor) -> Ranking:
        """Every entry's logit."""
        return Ranking(self(encoding).float())

    def loss(self, encoding: Tensor, targets: Targets) -> Tensor:
        """The cross-entropy of people's answers."""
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
        """The cross-entropy of people's answers."""
        return -(self.log_likelihoods(encoding, targets) * targets.weight).sum()

    def log_likelihoods(self, encoding: Tensor, answers: Targets) -> Tensor:
        """The log-probability of writing each answer, [pairs].

        A question's answers form a tree, in which each distinct beginning (a node) goes through the network once.
        """
        vocabulary = self.output.out_features
        context, shortcut = self.encoding_gates(encoding), self.shortcut(encoding)
        owner = torch.arange(len(encoding), device=encoding.device)  # Each node's question.
        hidden = cell = context.new_zeros(len(encoding), _DECODER_WIDTH)
        pair = torch.arange(len(answers.ids), device=encoding.device)
        node, ids = answers.question, F.pad(answers.ids, (1, 0), value=END)
        states: list[Tensor] = []
        steps = []  # For each word of each answer: the answer, the state that predicts the word, and the word.
        for step in range(answers.ids.shape[1]):
            pair, node, ids = (column[ids[:, step + 1] >= 0] for column in (pair, node, ids))
            branches, node = (node * vocabulary + ids[:, step]).unique(return_inverse=True)
            parent, word = branches // vocabulary, branches % vocabulary
            owner = owner[parent]
            gates = self.word_gates(self.embedding(word)) + spread(context, owner)
            hidden, cell = self.recurrence.step(gates, spread(hidden, parent), spread(cell, parent))
            steps.append((pair, sum(map(len, states)) + node, ids[:, step + 1]))
            states.append(hidden + spread(shortcut, owner))
        pair, state, word = map(torch.cat, zip(*steps, strict=True))
        of_words = self.output(torch.cat(states)).float().log_softmax(-1)[state, word]
        return of_words.new_zeros(len(answers.ids)).index_add(0, pair, of_words)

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
