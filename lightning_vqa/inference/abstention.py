"""Knowing when not to answer. All that is kept for it are summaries of many photos and questions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lightning_vqa.chunking import even_parts
from lightning_vqa.data.batches import Batcher
from lightning_vqa.errors import UserError
from lightning_vqa.text import tokenise

Reason = Literal["unfamiliar image", "unfamiliar question", "unsure"]


class Region(NamedTuple):
    """Where a data set's images lie: a Gaussian with its own spread along a few axes, and one for all the others.

    It is scaled so that a familiar image is at a distance of at most 1.
    """

    centre: Tensor  # [width]
    axes: Tensor  # [axes, width], orthonormal.
    variances: Tensor  # [axes + 1]; the last is that of every other direction.

    def distances(self, features: np.ndarray) -> Tensor:
        """Each image's squared Mahalanobis distance."""
        offsets = directions(features) - self.centre
        along = (offsets @ self.axes.T).square()  # [images, axes]
        rest = offsets.square().sum(1, keepdim=True) - along.sum(1, keepdim=True)
        return (torch.cat([along, rest], 1) / self.variances).sum(1)


def directions(features: np.ndarray) -> Tensor:
    """An encoder's vectors at unit length."""
    return F.normalize(torch.from_numpy(features).float())


class Level(NamedTuple):
    """How validation went when only questions with at least some score were answered."""

    least_score: float
    share: float  # Of the questions, that were answered.
    accuracy: float  # On those, with its 95% interval.
    low: float
    high: float

    @property
    def assured(self) -> float:
        """About one standard error under the accuracy, because the level that is picked tends to be a lucky one."""
        return (self.accuracy + self.low) / 2

    def __str__(self) -> str:
        return (
            f"Answers that score under {self.least_score:.3g} are marked unsure. On validation, {self.share:.0%} of "
            f"the questions were still answered, with accuracy {self.accuracy:.1%} ({self.low:.1%} to {self.high:.1%})."
        )


@dataclass(frozen=True, eq=False)
class Abstention:
    """What a model is used to, and how sure it must be. With nothing fitted, it never abstains."""

    regions: tuple[Region, ...] = ()  # One for each data set that the model was trained on.
    question_words: frozenset[str] = frozenset()  # Those that were used about several photos or groups.
    choice_words: frozenset[str] = frozenset()
    most_unknown: float = 1.0  # The share of a familiar question's words that may be others.
    common_questions: tuple[str, ...] = ()  # A few that were asked about many photos or groups, as examples.
    levels: tuple[Level, ...] = ()  # By rising score.
    target_accuracy: float | None = None

    @property
    def level(self) -> Level | None:
        """The level that answers most while it keeps to the target accuracy, if there is a target."""
        if self.target_accuracy is None:
            return None
        if not 0 < self.target_accuracy < 1:
            raise UserError("`target_accuracy` is a share between 0 and 1, such as 0.9.")
        if not self.levels:
            raise UserError(
                "This model holds no record of its validation answers, so it cannot keep to a `target_accuracy`. "
                "Train it again, with at least 10 validation questions."
            )
        if found := next((level for level in self.levels if level.assured >= self.target_accuracy), None):
            return found
        best = max(self.levels, key=lambda level: level.assured)
        raise UserError(
            f"On validation, even this model's surest answers do not support an accuracy of {self.target_accuracy:g}. "
            f"The highest `target_accuracy` is {int(best.assured * 100) / 100}, at which it answers {best.share:.0%}."
        )

    def unfamiliar(self, batcher: Batcher, rows: np.ndarray) -> list[Reason | None]:
        """For each row, what is unlike the training data."""
        reasons: list[Reason | None] = [None] * len(rows)
        questions, images = batcher.questions.question, batcher.questions.image
        if questions is not None and self.most_unknown < 1:
            for place, text in enumerate(questions[rows].tolist()):
                words = tokenise(batcher.texts.texts[text])
                if sum(word not in self.question_words for word in words) / len(words) > self.most_unknown:
                    reasons[place] = "unfamiliar question"
        if images is not None and batcher.images and self.regions:
            distinct, index = np.unique(images[rows], return_inverse=True)
            pooled = batcher.images.features["pooled"]
            nearest = torch.stack([region.distances(pooled.of(distinct)) for region in self.regions]).amin(0).numpy()
            for place in np.flatnonzero(((nearest > 1) & pooled.present[distinct])[index]).tolist():
                reasons[place] = "unfamiliar image"
        return reasons

    def is_familiar(self, batcher: Batcher, rows: np.ndarray) -> np.ndarray:
        """For each row, whether nothing is `unfamiliar`."""
        reasons = (reason for part in even_parts(rows) for reason in self.unfamiliar(batcher, part))
        return np.array([reason is None for reason in reasons], bool)

    def export(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """Plain JSON values and tensors, from which `restore` rebuilds it."""
        values = vars(self) | {
            "regions": len(self.regions),
            "question_words": sorted(self.question_words),
            "choice_words": sorted(self.choice_words),
        }
        numbered = enumerate(region._asdict() for region in self.regions)
        return values, {f"region.{n}.{name}": tensor for n, parts in numbered for name, tensor in parts.items()}

    @classmethod
    def restore(cls, values: Mapping[str, Any] | None, tensors: Mapping[str, Tensor]) -> "Abstention":
        """The inverse of `export`. A model of format 1 has no values."""
        if not values:
            return cls()
        regions = ([tensors[f"region.{n}.{name}"] for name in Region._fields] for n in range(values["regions"]))
        return cls(
            tuple(map(Region._make, regions)),
            frozenset(values["question_words"]),
            frozenset(values["choice_words"]),
            values["most_unknown"],
            tuple(values.get("common_questions", ())),
            tuple(map(Level._make, values["levels"])),
            values["target_accuracy"],
        )
