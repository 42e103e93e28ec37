"""Models that look at patches of the image, guided by the question and the answer."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_vqa.networks.base import Network, spread
from lightning_vqa.networks.batch import UNSET, Batch, Needs, Ranking, Shapes, Texts
from lightning_vqa.networks.hidden import Dropout
from lightning_vqa.networks.losses import binary_loss, soft_target_loss
from lightning_vqa.networks.scorers import INPUT_SCALE, rank_choices

_SHARPNESS = 20.0  # Cosines between images and texts differ by hundredths.
_BINARY_WEIGHT = 2.0
_PRIMING_BATCHES = 4


@dataclass
class View:
    """A batch's centred inputs, with a row for each question. Every member sees the same one."""

    question: Tensor  # [questions, 1, text]
    answers: Tensor = UNSET  # [questions, choices, text]
    pooled: Tensor = UNSET  # [questions, 1, image]
    patches: Tensor = UNSET  # [questions, patches, patch]


def projection(width: int, hidden: int, dropout: float) -> nn.Module:
    return nn.Sequential(Dropout(dropout, INPUT_SCALE), nn.Linear(width, hidden), nn.GELU())


class Member(nn.Module):
    """Products between the question, the answer and what is seen of the image, then a hidden layer."""

    def __init__(self, model: "Grounded", shapes: Shapes, outputs: int) -> None:
        super().__init__()
        hidden, text, dropout, needs = model.hidden, sum(shapes.texts), model.input_dropout, model.needs
        self.paired, self.rivals = model.paired, needs.choices and bool(model.rivals)
        self.question = projection(text, hidden, dropout)
        self.answer = projection(text, hidden, dropout) if needs.choices else nn.Linear(hidden, text, bias=False)
        if needs.image:
            self.image = projection(shapes.image + shapes.patch * needs.grid, hidden, dropout)
        if needs.grid:
            self.query = nn.Linear(hidden, shapes.patch)
        width = hidden * (1 + needs.choices + self.rivals + needs.image)
        self.mix = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, hidden), nn.GELU(), Dropout(model.dropout))
        self.output = nn.Linear(hidden, outputs)
        if self.paired:
            self.trust = nn.Linear(hidden, 1 + needs.grid)

    def forward(self, view: View) -> tuple[Tensor, Tensor, Tensor | None]:
        """For each choice (or once): the hidden layer, the image in the text's space, and the attention."""
        question = self.question(view.question)
        guide, words, terms = question, view.question, [question]
        if view.answers is not None:
            answer = self.answer(view.answers)
            guide, words, terms = question + answer, words + view.answers, [answer, answer * question]
            if self.rivals:  # Padding has no vector, but does have a bias.
                offered = view.answers.any(-1, keepdim=True)
                others = (answer * offered).sum(1, keepdim=True) - answer
                terms.append(answer * others / (offered.sum(1, keepdim=True) - 1).clamp(min=1))
        sights, attention = [] if view.pooled is None else [view.pooled.expand(-1, guide.shape[1], -1)], None
        if view.patches is not None:
            query = self.query(guide) + (_SHARPNESS * words[..., self.paired] if self.paired else 0)
            attention = (query.to(view.patches.dtype) @ view.patches.transpose(1, 2)).float().softmax(-1)
            sights.append(F.normalize(attention.to(view.patches.dtype) @ view.patches, dim=-1).to(view.pooled.dtype))
        if sights:
            terms.append(guide * self.image(torch.cat(sights, -1)))
        hidden, sight = self.mix(torch.cat(terms, -1)), UNSET
        if self.paired:  # The question decides how far the whole image and the attended part are trusted.
            trust = _SHARPNESS * (1 / len(sights) + self.trust(question))
            sight = sum(weight * part for weight, part in zip(trust.split(1, -1), sights, strict=True))
        return hidden, sight, attention


@dataclass(eq=False, repr=False)
class Grounded(Network):
    """The settings that the two grounded models share.

    Args:
        hidden: The width of the space where inputs are multiplied.
        dropout: The share of hidden units dropped.
        input_dropout: The share of frozen features dropped.
        attention: Attend over the encoder's patch grid.
        similarity: Use the encoder's own image-text similarity, where its text tower is among the text encoders.
        members: How many such models train side by side and are averaged.
    """

    hidden: int = 512
    dropout: float = 0.3
    input_dropout: float = 0.3
    attention: bool = True
    similarity: bool = True
    members: int = 3

    @property
    def needs(self) -> Needs:
        return Needs(image="I" in self.inputs, grid=self.attention and "I" in self.inputs, vectors=True)

    def build(self, shapes: Shapes) -> None:
        self.paired: slice | None = None
        if self.similarity and self.needs.image and shapes.paired_text is not None:
            start = sum(shapes.texts[: shapes.paired_text])
            self.paired = slice(start, start + shapes.texts[shapes.paired_text])
        self.text_widths = list(shapes.texts)
        self.text_mean = nn.Buffer(torch.zeros(sum(shapes.texts)))
        self.patch_mean = nn.Buffer(torch.zeros(shapes.patch * self.needs.grid))
        self.ensemble = nn.ModuleList(Member(self, shapes, shapes.answers or 1) for _ in range(self.members))

    def prime(self, training: Iterable[Batch], answers: Texts | None) -> None:
        if self.text_mean.any():  # A fine-tuned model keeps the centres that its weights were learned with.
            return
        texts, patches = [] if answers is None else [answers.vectors], []
        for batch in islice(training, _PRIMING_BATCHES):
            texts.append((batch.answer or batch.question).vectors)
            patches += [batch.image.grid.mean(1, dtype=torch.float)] if self.needs.grid else []
        self.text_mean.copy_(torch.cat(texts).mean(0))
        if patches:
            self.patch_mean.copy_(torch.cat(patches).mean(0))

    def forward(self, batch: Batch) -> Ranking:
        view = self.view(batch)
        members = [self.rank(member, view, batch) for member in self.ensemble]
        maps = [member.attention for member in members if member.attention is not None]
        logits = torch.stack([member.logits for member in members]).mean(0)
        return Ranking(logits, attention=torch.stack(maps).mean(0) if maps else None)

    def loss(self, batch: Batch) -> Tensor:
        view = self.view(batch)
        return torch.stack([self.member_loss(self.rank(m, view, batch).logits, batch) for m in self.ensemble]).mean()

    @abstractmethod
    def rank(self, member: Any, view: View, batch: Batch) -> Ranking: ...

    @abstractmethod
    def member_loss(self, logits: Tensor, batch: Batch) -> Tensor: ...

    def centred(self, vectors: Tensor) -> Tensor:
        return torch.cat([F.normalize(part) for part in (vectors - self.text_mean).split(self.text_widths, 1)], 1)

    def view(self, batch: Batch) -> View:
        device = self.text_mean.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float
        view = View(spread(self.centred(batch.question.vectors).to(dtype), batch.question.index[:, None]))
        if self.needs.choices:
            view.answers = spread(self.centred(batch.answer.vectors).to(dtype), batch.answer.index)
            view.answers *= batch.choices.offered[..., None]
        if self.needs.image:
            view.pooled = spread(batch.image.pooled.to(dtype), batch.image.index[:, None])
        if self.needs.grid:
            view.patches = spread(F.normalize(batch.image.grid - self.patch_mean, dim=-1).to(dtype), batch.image.index)
        return view


@dataclass(eq=False, repr=False)
class GroundedScorer(Grounded):
    """Multiple choice: each choice guides its own look at the image.

    Args:
        inputs: Whether the model sees the image.
        rivals: Let each choice see the mean of the others.
        softmax: Add a softmax across the choices to the binary loss.
    """

    inputs: Literal["A+Q", "A+Q+I"] = "A+Q+I"
    rivals: bool = True
    softmax: bool = True

    @property
    def needs(self) -> Needs:
        return replace(super().needs, choices=True)

    def rank(self, member: Member, view: View, batch: Batch) -> Ranking:
        hidden, sight, attention = member(view)
        logits = member.output(hidden).squeeze(-1).float()
        if self.paired:
            logits = logits + (sight * view.answers[..., self.paired]).sum(-1)
        return rank_choices(logits, batch, attention)

    def member_loss(self, logits: Tensor, batch: Batch) -> Tensor:
        return _BINARY_WEIGHT * binary_loss(logits, batch) + self.softmax * F.cross_entropy(logits, batch.choices.label)


@dataclass(eq=False, repr=False)
class GroundedAnswerer(Grounded):
    """Open-ended: ranks the training answers by their embeddings, so that rare ones learn from their neighbours.

    Args:
        inputs: Whether the model sees the image.
        answers: How many of the most common answers compete.
    """

    inputs: Literal["Q", "Q+I"] = "Q+I"
    answers: int = 3000

    @property
    def needs(self) -> Needs:
        return replace(super().needs, head="whole", answers=self.answers, answer_vectors=True)

    def build(self, shapes: Shapes) -> None:
        super().build(shapes)
        self.candidates = nn.Buffer(torch.zeros(shapes.answers, sum(shapes.texts)))

    def prime(self, training: Iterable[Batch], answers: Texts | None) -> None:
        assert answers is not None
        super().prime(training, answers)
        self.candidates.copy_(self.centred(answers.vectors)[answers.index])

    def rank(self, member: Member, view: View, batch: Batch) -> Ranking:
        hidden, sight, attention = member(view)
        wanted = member.answer(hidden)  # A point among the answers' embeddings.
        if self.paired:
            wanted = wanted + F.pad(sight, (self.paired.start, wanted.shape[-1] - self.paired.stop))
        return Ranking((member.output(hidden).float() + wanted @ self.candidates.T)[:, 0], attention=attention)

    def member_loss(self, logits: Tensor, batch: Batch) -> Tensor:
        return soft_target_loss(logits, batch.targets)
