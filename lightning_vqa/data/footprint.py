"""The rows, photos and groups that a model has met, kept in its run's folder and never in the model."""

from dataclasses import dataclass, fields, replace
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file, save_file

from lightning_vqa.data import groups
from lightning_vqa.data.corpus import Corpus
from lightning_vqa.features.copies import SIGNATURE_WIDTH
from lightning_vqa.files import replacing

_NO_GROUP = 0


class Role(IntEnum):
    """How a model met a row."""

    TRAINED = 0
    INHERITED = 1  # The model that it was fine-tuned from was trained on it.
    VALIDATED = 2


class Overlap(NamedTuple):
    """For each of some rows, whether the model has met it."""

    trained: np.ndarray  # It was trained on this very question.
    seen_photo: np.ndarray
    seen_group: np.ndarray


@dataclass(frozen=True, eq=False)
class Footprint:
    """Hashes of some rows, and signatures of their images by which copies are known."""

    subjects: np.ndarray  # [rows]: its image's hash, or with no image that of its group or question.
    wordings: np.ndarray  # [rows]
    groups: np.ndarray  # [rows]
    roles: np.ndarray  # [rows]
    images: np.ndarray  # [images]
    signatures: np.ndarray  # [images, width]; zeros where the image was not read.
    origins: np.ndarray  # [images]: its published set, within which names identify photos; otherwise zero.
    known: np.ndarray  # For each model that it covers, whether that model's rows are known.

    @classmethod
    def unknown(cls) -> "Footprint":
        """That of a model without its run's folder."""
        none, signatures = np.zeros(0, np.int64), np.zeros((0, SIGNATURE_WIDTH), np.uint8)
        return cls(none, none, none, none.astype(np.uint8), none, signatures, none, np.array([False]))

    @property
    def is_complete(self) -> bool:
        """Whether it has all that the model has met."""
        return bool(self.known.all())

    @classmethod
    def of(cls, corpus: Corpus, reads_images: bool) -> "Footprint":
        """Every row of a corpus. A published set's images are only looked at for a model that reads them."""
        table, source = corpus.table, corpus.source
        images, origin, survey = corpus.image_hashes, 0, None
        if source.names_identify_photos(corpus.root):
            (name,) = groups.hashes([getattr(source, "repo", source.title)])
            images, origin = images ^ name, 0 if source.own_data else name
        if reads_images or not source.names_identify_photos(corpus.root):
            survey = corpus.survey
        group = np.full(len(table), _NO_GROUP)
        grouped, names = groups.named_groups(table)
        group[grouped] = names
        signatures = survey.signatures if survey else np.zeros((len(images), SIGNATURE_WIDTH), np.uint8)
        roles, origins = np.zeros(len(table), np.uint8), np.full(len(images), origin)
        subjects = groups.subjects(table, images)
        return cls(subjects, corpus.wordings, group, roles, images, signatures, origins, np.array([True]))

    @classmethod
    def load(cls, path: Path) -> "Footprint":
        """The inverse of `save`."""
        return cls(**load_file(path))

    def save(self, path: Path) -> None:
        """Write it as safetensors."""
        with replacing(path) as scratch:
            save_file({name: np.ascontiguousarray(array) for name, array in vars(self).items()}, scratch)

    def select(self, rows: np.ndarray, role: Role) -> "Footprint":
        """Some of the rows, with their images, in one role."""
        used, roles = np.isin(self.images, self.subjects[rows]), np.full(len(rows), role, np.uint8)
        per_image = self.images[used], self.signatures[used], self.origins[used]
        return Footprint(self.subjects[rows], self.wordings[rows], self.groups[rows], roles, *per_image, self.known)

    def inherited(self) -> "Footprint":
        """As a model that is fine-tuned from this one has it."""
        return replace(self, roles=np.maximum(self.roles, np.uint8(Role.INHERITED)))

    def __add__(self, other: "Footprint") -> "Footprint":
        return Footprint(*(np.concatenate([getattr(self, f.name), getattr(other, f.name)]) for f in fields(self)))

    def overlap(self, scored: "Footprint", with_validation: bool = True) -> Overlap:
        """Which of the scored rows this footprint has. Validation's photos and groups may count as seen too."""
        own_subjects, subjects = self._common_subjects(scored)
        trained = self.roles != Role.VALIDATED
        seen = trained | with_validation
        return Overlap(
            np.isin(subjects ^ scored.wordings, (own_subjects ^ self.wordings)[trained]),
            np.isin(subjects, own_subjects[seen]) & np.isin(scored.subjects, scored.images),
            np.isin(scored.groups, self.groups[seen]) & (scored.groups != _NO_GROUP),
        )

    def share_within(self, other: "Footprint") -> float:
        """The share of this model's own training rows that are among the other's."""
        own_subjects, subjects = self._common_subjects(other)
        found = np.isin((own_subjects ^ self.wordings)[self.roles == Role.TRAINED], subjects ^ other.wordings)
        return found.sum() / max(len(found), 1)

    def _common_subjects(self, other: "Footprint") -> tuple[np.ndarray, np.ndarray]:
        """Both sides' subjects, with one hash for all the copies of a photo."""
        origins = np.union1d(self.origins, other.origins)
        is_one_published_set = len(origins) == 1 and origins.all()
        if is_one_published_set or np.isin(self.images, other.images).all() or not len(other.images):
            return self.subjects, other.subjects  # Copies within one table have been merged already.
        both = self + other
        order, merged = np.argsort(both.images), groups.merge_copies(both.images, both.signatures)
        subjects, has_image = both.subjects.copy(), np.isin(both.subjects, both.images)
        subjects[has_image] = merged[order[np.searchsorted(both.images, subjects[has_image], sorter=order)]]
        return subjects[: len(self.subjects)], subjects[len(self.subjects) :]
