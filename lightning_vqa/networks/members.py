"""One member of a grounded model's ensemble."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lightning_vqa.networks.layers import INPUT_SCALE, Dropout
from lightning_vqa.networks.needs import Shapes

_SHARPNESS = 20.0  # Cosines between images and texts differ by hundredths.


@dataclass(frozen=True)
class Plan:
    """What a member is made of."""

    hidden: int
    dropout: float
    input_dropout: float
    choices: bool
    rivals: bool
    image: bool
    patches: bool
    paired: slice | None  # The part of a text's vector that shares a space with the image.
    answer_weights: bool = True
    presence: bool = False


@dataclass
class View:
    """A batch's centred inputs, with a row for each question. Every member sees the same one."""

    question: Tensor  # [questions, 1, text]
    answers: Tensor | None = None  # [questions, choices, text]; zeros for padding.
    pooled: Tensor | None = None  # [questions, 1, image]
    patches: Tensor | None = None  # [questions, patches, patch]
    presence: Tensor | None = None  # [questions, 1, answers]: how well each answer matches some patch.


class Look(NamedTuple):
    """What a member makes of each choice or, with no choices, of the question."""

    hidden: Tensor  # [questions, choices, hidden]
    sight: Tensor | None  # [questions, choices, image]: what it saw, in the text encoder's space.
    attention: Tensor | None  # [questions, choices, patches]


class SparingOutput(nn.Module):
    """A linear layer in which only the answers that are marked in `has_weights` get more than a bias."""

    def __init__(self, hidden: int, answers: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(answers, hidden))
        self.bias = nn.Parameter(torch.zeros(answers))
        self.has_weights = nn.Buffer(torch.zeros(answers))

    def forward(self, hidden: Tensor) -> Tensor:
        """From [..., hidden] to [..., answers]."""
        return F.linear(hidden, self.weight) * self.has_weights + self.bias


class Member(nn.Module):
    """Products between the question, the answer and what is seen of the image, then a hidden layer."""

    def __init__(self, plan: Plan, shapes: Shapes) -> None:
        super().__init__()
        self.plan, hidden = plan, plan.hidden

        def projection(width: int) -> nn.Module:
            return nn.Sequential(Dropout(plan.input_dropout, INPUT_SCALE), nn.Linear(width, hidden), nn.GELU())

        self.question = projection(shapes.text)
        # With choices it reads each one. Without, it names a point among the answers' embeddings.
        self.answer = projection(shapes.text) if plan.choices else nn.Linear(hidden, shapes.text, bias=False)
        if plan.image:
            self.image = projection(shapes.image + shapes.patch * plan.patches)
        if plan.patches:
            self.query = nn.Linear(hidden, shapes.patch)
        width = hidden * (1 + plan.choices + plan.rivals + plan.image)
        self.mix = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, hidden), nn.GELU(), Dropout(plan.dropout))
        self.output = (nn.Linear if plan.answer_weights else SparingOutput)(hidden, shapes.answers or 1)
        if plan.presence:
            self.trust_in_presence = nn.Linear(hidden, 1)
        if plan.paired:
            self.trust = nn.Linear(hidden, 1 + plan.patches)

    def forward(self, view: View) -> Look:
        """Read the texts, look at the image as they guide, and mix the products."""
        question = self.question(view.question)  # [questions, 1, hidden]
        guide, words, terms = self._read(question, view)
        sights, attention = self._look(guide, words, view)
        if sights:
            terms.append(guide * self.image(torch.cat(sights, -1)))
        sight = self._trusted(sights, question) if self.plan.paired else None
        return Look(self.mix(torch.cat(terms, -1)), sight, attention)

    def _read(self, question: Tensor, view: View) -> tuple[Tensor, Tensor, list[Tensor]]:
        """What guides the look, as learned and as frozen vectors, and the terms that need no image."""
        if view.answers is None:
            return question, view.question, [question]
        answer = self.answer(view.answers)  # [questions, choices, hidden]
        terms = [answer, answer * question]
        if self.plan.rivals:
            terms.append(answer * _mean_of_others(answer, offered=view.answers.any(-1, keepdim=True)))
        return question + answer, view.question + view.answers, terms

    def _look(self, guide: Tensor, words: Tensor, view: View) -> tuple[list[Tensor], Tensor | None]:
        """The whole image and the attended patches, each [questions, choices, width], and the attention."""
        if view.pooled is None:
            return [], None
        whole = view.pooled.expand(-1, guide.shape[1], -1)
        if view.patches is None:
            return [whole], None
        query = self.query(guide) + (_SHARPNESS * words[..., self.plan.paired] if self.plan.paired else 0)
        attention = (query.to(view.patches.dtype) @ view.patches.transpose(1, 2)).float().softmax(-1)
        attended = F.normalize(attention.to(view.patches.dtype) @ view.patches, dim=-1)
        return [whole, attended.to(whole.dtype)], attention

    def _trusted(self, sights: list[Tensor], question: Tensor) -> Tensor:
        """The question decides how far the whole image and the attended part are trusted."""
        trust = _SHARPNESS * (1 / len(sights) + self.trust(question))  # [questions, 1, sights]
        first, *others = (weight * sight for weight, sight in zip(trust.split(1, -1), sights, strict=True))
        return sum(others, first)


def _mean_of_others(answers: Tensor, offered: Tensor) -> Tensor:
    others = (answers * offered).sum(1, keepdim=True) - answers
    return others / (offered.sum(1, keepdim=True) - 1).clamp(min=1)
