"""Models that look at patches of the image, guided by the question and the answer."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_vqa.networks.base import Network, soft_target_loss, spread
from lightning_vqa.networks.batch import Batch, Needs, Pictures, Ranking, Shapes, Texts
from lightning_vqa.networks.scorers import INPUT_SCALE, binary_loss, rank_choices

_KEY_WIDTH = 64


class Projection(nn.Sequential):
    def __init__(self, width: int, hidden: int, dropout: float) -> None:
        super().__init__(nn.Dropout(dropout), nn.Linear(width, hidden), nn.GELU())

    def forward(self, vectors: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(INPUT_SCALE * vectors)


class PatchAttention(nn.Module):
    def __init__(self, patch: int, hidden: int) -> None:
        super().__init__()
        self.query = nn.Linear(hidden, _KEY_WIDTH)
        self.key = nn.Linear(patch, _KEY_WIDTH, bias=False)
        self.value = nn.Sequential(nn.LayerNorm(patch), nn.Linear(patch, hidden), nn.GELU())

    def forward(self, guides: Tensor, patches: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
        """What each of the [questions, guides, hidden] sees, and where."""
        keys = spread(self.key(patches), index)  # [questions, patches, key]
        attention = (self.query(guides) @ keys.transpose(1, 2) / _KEY_WIDTH**0.5).softmax(-1)
        return self.value(attention @ patches[index]), attention


@dataclass(eq=False, repr=False)
class Grounded(Network):
    """The settings that the two grounded models share.

    Args:
        hidden: The width of the space where inputs are multiplied.
        dropout: The share of hidden units dropped.
        input_dropout: The share of frozen features dropped.
        attention: Attend over the encoder's patch grid.
        similarity: Add the encoder's own image-answer similarity, where it has a text tower.
        members: How many such models train side by side and are averaged.
    """

    hidden: int = 512
    dropout: float = 0.3
    input_dropout: float = 0.2
    attention: bool = True
    similarity: bool = True
    members: int = 1

    @property
    def attends(self) -> bool:
        return self.attention and "I" in self.inputs

    def build(self, shapes: Shapes) -> None:
        self.paired: slice | None = None
        if self.similarity and shapes.paired_text is not None and "I" in self.inputs:
            start = sum(shapes.texts[: shapes.paired_text])
            self.paired = slice(start, start + shapes.texts[shapes.paired_text])

    def patches(self, image: Pictures) -> Tensor | None:
        if not self.attends:
            return None
        device = image.grid.device.type
        return image.grid.to(torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float)


class Fusion(nn.Module):
    """One member: products between a guide, the question and the image, then a hidden layer."""

    def __init__(self, model: Grounded, shapes: Shapes, guided_by_answer: bool) -> None:
        super().__init__()
        hidden, text = model.hidden, sum(shapes.texts)
        self.question = Projection(text, hidden, model.input_dropout)
        self.answer = Projection(text, hidden, model.input_dropout)
        self.image = Projection(shapes.image, hidden, model.input_dropout) if "I" in model.inputs else None
        self.attention = PatchAttention(shapes.patch, hidden) if model.attends else None
        terms = 1 + guided_by_answer + (self.image is not None) + model.attends
        self.mix = nn.Sequential(
            nn.LayerNorm(terms * hidden), nn.Linear(terms * hidden, hidden), nn.GELU(), nn.Dropout(model.dropout)
        )
        self.trust = nn.Linear(hidden, 1) if model.paired else None

    def forward(self, batch: Batch, patches: Tensor | None) -> tuple[Tensor, Tensor | None]:
        question = spread(self.question(batch.question.vectors), batch.question.index)[:, None]
        guide, terms = question, [question]
        if batch.answer:
            answer = spread(self.answer(batch.answer.vectors), batch.answer.index)
            guide, terms = question + answer, [answer, answer * question]
        attention = None
        if self.image:
            terms.append(guide * spread(self.image(batch.image.pooled), batch.image.index)[:, None])
        if self.attention:
            seen, attention = self.attention(guide, patches, batch.image.index)
            terms.append(guide * seen)
        return self.mix(torch.cat(terms, -1)), attention


@dataclass(eq=False, repr=False)
class GroundedScorer(Grounded):
    """Multiple choice: each choice guides its own look at the image.

    Args:
        inputs: Whether the model sees the image.
        softmax: Train with a softmax across the choices, in place of the binary loss.
    """

    inputs: Literal["A+Q", "A+Q+I"] = "A+Q+I"
    softmax: bool = True

    @property
    def needs(self) -> Needs:
        return Needs(image="I" in self.inputs, grid=self.attends, choices=True, vectors=True)

    def build(self, shapes: Shapes) -> None:
        super().build(shapes)
        self.fusions = nn.ModuleList(Fusion(self, shapes, guided_by_answer=True) for _ in range(self.members))
        self.outputs = nn.ModuleList(nn.Linear(self.hidden, 1) for _ in range(self.members))

    def forward(self, batch: Batch) -> Ranking:
        return average(self._members(batch))

    def loss(self, batch: Batch) -> Tensor:
        logits = [ranking.logits for ranking in self._members(batch)]
        losses = [F.cross_entropy(x, batch.choices.label) if self.softmax else binary_loss(x, batch) for x in logits]
        return torch.stack(losses).mean()

    def _members(self, batch: Batch) -> list[Ranking]:
        patches, rankings = self.patches(batch.image), []
        for fusion, output in zip(self.fusions, self.outputs, strict=True):
            hidden, attention = fusion(batch, patches)
            logits = output(hidden).squeeze(-1).float()
            if self.paired:
                answers = spread(batch.answer.vectors[:, self.paired], batch.answer.index)
                cosine = (answers * batch.image.pooled[batch.image.index, None]).sum(-1)
                logits = logits + 20 * cosine * (1 + fusion.trust(hidden.mean(1)))
            rankings.append(rank_choices(logits, batch, attention))
        return rankings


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
        needs = Needs(image="I" in self.inputs, grid=self.attends, vectors=True, answer_vectors=True)
        return replace(needs, head="whole", answers=self.answers)

    def build(self, shapes: Shapes) -> None:
        super().build(shapes)
        self.candidates = nn.Buffer(torch.zeros(shapes.answers, sum(shapes.texts)))
        self.fusions = nn.ModuleList(Fusion(self, shapes, guided_by_answer=False) for _ in range(self.members))
        self.outputs = nn.ModuleList(nn.Linear(self.hidden, shapes.answers) for _ in range(self.members))

    def prime(self, training: Iterable[Batch], answers: Texts | None) -> None:
        assert answers is not None
        self.candidates.copy_(answers.vectors[answers.index])

    def forward(self, batch: Batch) -> Ranking:
        return average(self._members(batch))

    def loss(self, batch: Batch) -> Tensor:
        return torch.stack([soft_target_loss(member.logits, batch.targets) for member in self._members(batch)]).mean()

    def _members(self, batch: Batch) -> list[Ranking]:
        patches, rankings = self.patches(batch.image), []
        for fusion, output in zip(self.fusions, self.outputs, strict=True):
            hidden, attention = fusion(batch, patches)
            hidden = hidden[:, 0]
            logits = output(hidden).float() + hidden @ fusion.answer[1](self.candidates).T
            if self.paired:
                cosine = (batch.image.pooled @ self.candidates[:, self.paired].T)[batch.image.index]
                logits = logits + 20 * cosine * (1 + fusion.trust(hidden))
            rankings.append(Ranking(logits, attention=attention))
        return rankings


def average(members: list[Ranking]) -> Ranking:
    maps = [member.attention for member in members if member.attention is not None]
    logits = torch.stack([member.logits for member in members]).mean(0)
    return Ranking(logits, attention=torch.stack(maps).mean(0) if maps else None)
