"""A source's questions, with what identifies their photos and the features of those photos."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from lightning_vqa.chunking import even_parts
from lightning_vqa.data import groups
from lightning_vqa.data.questions import QuestionTable
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.errors import NoImages
from lightning_vqa.features.images import EncodedImages, Survey, encode_images, survey_images
from lightning_vqa.features.rows import Features
from lightning_vqa.metrics.answers import score_tied
from lightning_vqa.sources import Source


@dataclass(frozen=True, eq=False)
class Corpus:
    """A data set as read for one task. It knows nothing of splits or networks, so every fold and probe shares it."""

    source: Source
    root: Path | None
    choices: bool  # Whether the task is multiple-choice.
    table: QuestionTable
    _encoded: dict[tuple[EncoderSpec, bytes], EncodedImages] = field(default_factory=dict, repr=False)

    @classmethod
    def read(cls, source: Source, root: Path | None, choices: bool) -> "Corpus":
        """Read a source's questions. Its images are read only when they are needed."""
        return cls(source, root, choices, QuestionTable(source.table(root, choices)))

    @cached_property
    def survey(self) -> Survey | None:
        """What identifies each image by its content, or None if the images are not at hand."""
        with suppress(NoImages):
            if self.table.image_names:
                return survey_images(self.source.images(self.root), self.table.image_names)
        return None

    @cached_property
    def image_hashes(self) -> np.ndarray:
        """A hash for each image, which it shares with its copies. It is the same whether or not a model sees them."""
        names = self.table.image_names
        if self.source.names_identify_photos(self.root) or self.survey is None:
            return groups.hashes(names)
        own = groups.hashes(key or name for key, name in zip(self.survey.digests, names, strict=True))
        return groups.merge_copies(own, self.survey.signatures)

    @cached_property
    def photos(self) -> np.ndarray:
        """The hash of each row's photo. A row with none goes by its group, or else by its question."""
        return groups.subjects(self.table, self.image_hashes)

    @cached_property
    def groups(self) -> np.ndarray:
        """The hash of each row's group. Rows of one group are never split, and are not counted as independent."""
        return groups.link_groups(self.table, self.photos)

    @cached_property
    def wordings(self) -> np.ndarray:
        """The hash of what each row asks."""
        return groups.wordings(self.table)

    def encode(self, spec: EncoderSpec, device: torch.device, rows: np.ndarray) -> EncodedImages:
        """The features of these rows' images, found by `table.image`. Other images' are not present."""
        table = self.table
        wanted = np.unique(table.image[rows[table.has_image[rows]]])
        key = spec, wanted.tobytes()
        if key not in self._encoded:
            names = [table.image_names[image] for image in wanted.tolist()]
            found = encode_images(self.source.images(self.root), names, spec, device)
            if len(found.problems) == len(names):
                name, problem = next(iter(found.problems.items()), ("these rows", "they have none"))
                raise NoImages(f"None of the {len(names):,} images can be used. Of {name}, in {self.root}: {problem}.")
            spread = {name: _placed(part, wanted, len(table.image_names) + 1) for name, part in found.features.items()}
            self._encoded[key] = self._encoded[found.spec, key[1]] = replace(found, features=spread)
        return self._encoded[key]

    def score(self, rows: np.ndarray, predictions: Sequence[Sequence[str]]) -> np.ndarray:
        """Each row's score, from 0 to 1. A prediction is all of the answers that tied for first."""
        parts = even_parts(np.arange(len(rows)))
        return np.array([score for part in parts for score in self._score(rows[part], [predictions[p] for p in part])])

    def _score(self, rows: np.ndarray, predictions: list[Sequence[str]]) -> list[float]:
        rule, table = self.source.scoring(self.choices), self.table
        if self.choices and rule == "exact" and table.has_label[rows].all():
            # By position, because the choices CO and Co are not one answer.
            pairs = zip(predictions, table.column("choices", rows), table.label[rows].tolist(), strict=True)
            return [tied.count(choices[label]) / max(len(tied), 1) for tied, choices, label in pairs]
        return [score_tied(rule, *pair) for pair in zip(predictions, table.column("answers", rows), strict=True)]


def _placed(features: Features, items: np.ndarray, count: int) -> Features:
    """The features of some items, as those of `count` items of which the others have none."""
    positions, present = np.zeros(count, np.int64), np.zeros(count, bool)
    positions[items], present[items] = features.positions, features.present
    return Features(features.rows, positions, present)
