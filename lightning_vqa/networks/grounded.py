"""Models that look at patches of the image, guided by the question and the answer."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_vqa.networks.base import Network, NetworkModule
from lightning_vqa.networks.batch import Batch, Ranking, TextBatch, given, spread
from lightning_vqa.networks.losses import binary_loss, mask_padding, soft_target_loss
from lightning_vqa.networks.members import Member, Plan, SparingOutput, View
from lightning_vqa.networks.needs import Head, OpenEnded, Reads, Shapes, Task

_BINARY_WEIGHT = 2.0
_PRIMING_BATCHES = 4
_TWIN_COSINE = 0.999
_PRESENCE_SHARPNESS, _PRESENCE_WEIGHT = 40.0, 30.0  # Cosines between images and texts differ by hundredths.


@dataclass(frozen=True)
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
    inputs: str = "Q+I"
    questions_at_once = 256

    @property
    def reads(self) -> Reads:
        return Reads(image="I" in self.inputs, patches=self.attention and "I" in self.inputs)


@dataclass(frozen=True)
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

    def build(self, shapes: Shapes) -> NetworkModule:
        return GroundedScorerModule(self, shapes)


@dataclass(frozen=True)
class GroundedAnswerer(Grounded):
    """Open-ended: ranks the training answers by their embeddings, so that rare ones learn from their neighbours.

    Args:
        inputs: Whether the model sees the image.
        answers: How many of the most common answers compete.
        answer_weights: Give every answer output weights of its own, and not only those that embed alike.
        presence: Favour answers that match some patch, wherever the question looks. It needs `similarity`.
    """

    inputs: Literal["Q", "Q+I"] = "Q+I"
    answers: int = 3000
    answer_weights: bool = True
    presence: bool = False

    @property
    def task(self) -> Task:
        return OpenEnded(Head(size=self.answers, vectors=True))

    def build(self, shapes: Shapes) -> NetworkModule:
        return GroundedAnswererModule(self, shapes)


class GroundedModule(NetworkModule):
    """An ensemble of members over centred features. Each learns on its own, and their logits are averaged."""

    def __init__(self, settings: Grounded, shapes: Shapes, rivals: bool = False, **parts: bool) -> None:
        super().__init__()
        reads = settings.reads
        self.paired = _paired_part(shapes) if settings.similarity and reads.image else None
        self.text_widths = list(shapes.texts)
        self.text_mean = nn.Buffer(torch.zeros(shapes.text))
        self.patch_mean = nn.Buffer(torch.zeros(shapes.patch * reads.patches))
        plan = Plan(
            hidden=settings.hidden,
            dropout=settings.dropout,
            input_dropout=settings.input_dropout,
            choices=settings.needs_choices,
            rivals=rivals,
            image=reads.image,
            patches=reads.patches,
            paired=self.paired,
            **parts,
        )
        self.ensemble = nn.ModuleList(Member(plan, shapes) for _ in range(settings.members))

    def prime(self, training: Iterable[Batch], answers: TextBatch | None) -> None:
        if self.text_mean.any():  # A fine-tuned model keeps the centres that its weights were learned with.
            return
        texts, patches = [given(answers.vectors)] if answers else [], []
        for batch in islice(training, _PRIMING_BATCHES):
            texts.append(given(given(batch.answer or batch.question).vectors))
            if batch.image and batch.image.grid is not None:
                patches.append(batch.image.grid.mean(1, dtype=torch.float))
        self.text_mean.copy_(torch.cat(texts).mean(0))
        if patches:
            self.patch_mean.copy_(torch.cat(patches).mean(0))

    def forward(self, batch: Batch) -> Ranking:
        members = self._rankings(batch)
        maps = [member.attention for member in members if member.attention is not None]
        logits = torch.stack([member.logits for member in members]).mean(0)
        return Ranking(logits, attention=torch.stack(maps).mean(0) if maps else None)

    def loss(self, batch: Batch) -> Tensor:
        return torch.stack([self.member_loss(member.logits, batch) for member in self._rankings(batch)]).mean()

    @abstractmethod
    def member_ranking(self, member: Any, view: View) -> Ranking:
        """One member's scores."""

    @abstractmethod
    def member_loss(self, logits: Tensor, batch: Batch) -> Tensor:
        """One member's loss."""

    def centred(self, texts: TextBatch) -> Tensor:
        """The distinct texts' vectors less the training mean, with each encoder's part back at unit length."""
        parts = (given(texts.vectors) - self.text_mean).split(self.text_widths, 1)
        return torch.cat([F.normalize(part) for part in parts], 1)

    def _rankings(self, batch: Batch) -> list[Ranking]:
        view = self._view(batch)
        return [self.member_ranking(member, view) for member in self.ensemble]

    def _view(self, batch: Batch) -> View:
        device, question = self.text_mean.device.type, given(batch.question)
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float
        view = View(spread(self.centred(question).to(dtype), question.index[:, None]))
        if batch.answer and batch.choices:
            view.answers = spread(self.centred(batch.answer).to(dtype), batch.answer.index)
            view.answers *= batch.choices.offered[..., None]
        if image := batch.image:
            view.pooled = spread(image.pooled.to(dtype), image.index[:, None])
            if image.grid is not None:
                view.patches = spread(self._centred_patches(image.grid).to(dtype), image.index)
        return view

    def _centred_patches(self, grid: Tensor) -> Tensor:
        return F.normalize(grid - self.patch_mean, dim=-1)


def _paired_part(shapes: Shapes) -> slice | None:
    if shapes.paired_text is None:
        return None
    start = sum(shapes.texts[: shapes.paired_text])
    return slice(start, start + shapes.texts[shapes.paired_text])


class GroundedScorerModule(GroundedModule):
    """The module of `GroundedScorer`."""

    def __init__(self, settings: GroundedScorer, shapes: Shapes) -> None:
        super().__init__(settings, shapes, settings.rivals)
        self.softmax = settings.softmax

    def member_ranking(self, member: Member, view: View) -> Ranking:
        hidden, sight, attention = member(view)
        logits = member.output(hidden).squeeze(-1).float()  # [questions, choices]
        if self.paired:
            logits = logits + (sight * given(view.answers)[..., self.paired]).sum(-1)
        return Ranking(logits, attention=attention)

    def member_loss(self, logits: Tensor, batch: Batch) -> Tensor:
        choices = given(batch.choices)
        across = F.cross_entropy(mask_padding(logits, choices), given(choices.label))
        return _BINARY_WEIGHT * binary_loss(logits, choices) + self.softmax * across


def _has_twin(answers: TextBatch) -> Tensor:
    """Whether each answer has another's vector, as do answers in a script that the encoders cannot read."""
    vectors = F.normalize(given(answers.vectors))[answers.index]
    return (vectors @ vectors.T > _TWIN_COSINE).sum(1) > 1


class GroundedAnswererModule(GroundedModule):
    """The module of `GroundedAnswerer`."""

    def __init__(self, settings: GroundedAnswerer, shapes: Shapes) -> None:
        presence = settings.presence and settings.similarity and settings.reads.patches
        presence = presence and shapes.paired_text is not None
        super().__init__(settings, shapes, answer_weights=settings.answer_weights, presence=presence)
        self.has_presence = presence
        self.candidates = nn.Buffer(torch.zeros(shapes.answers, shapes.text))

    def prime(self, training: Iterable[Batch], answers: TextBatch | None) -> None:
        super().prime(training, answers)
        self.candidates.copy_(self.centred(given(answers))[given(answers).index])
        if outputs := [member.output for member in self.ensemble if isinstance(member.output, SparingOutput)]:
            has_twin = _has_twin(given(answers))
            for output in outputs:
                output.has_weights.copy_(has_twin)

    def member_ranking(self, member: Member, view: View) -> Ranking:
        hidden, sight, attention = member(view)
        wanted = member.answer(hidden)  # [questions, 1, text]: a point among the answers' embeddings.
        if self.paired:
            wanted = wanted + F.pad(sight, (self.paired.start, wanted.shape[-1] - self.paired.stop))
        logits = member.output(hidden).float() + wanted @ self.candidates.T  # [questions, 1, answers]
        if view.presence is not None:
            logits = logits + _PRESENCE_WEIGHT * (1 + member.trust_in_presence(hidden)) * view.presence
        return Ranking(logits[:, 0], attention=attention)

    def member_loss(self, logits: Tensor, batch: Batch) -> Tensor:
        return soft_target_loss(logits, given(batch.targets))

    def _view(self, batch: Batch) -> View:
        view = super()._view(batch)
        if self.has_presence:
            image = given(batch.image)
            answers = _PRESENCE_SHARPNESS * self.candidates[:, self.paired]
            matches = self._centred_patches(given(image.grid)) @ answers.T  # [images, patches, answers]
            best = matches.float().logsumexp(1) / _PRESENCE_SHARPNESS  # A soft maximum over the patches.
            view.presence = spread(best - best.mean(1, keepdim=True), image.index[:, None])
        return view
