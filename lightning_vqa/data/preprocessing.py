"""Everything between raw inputs and a network: frozen encoders, and the steps fitted on the training split."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lightning_vqa.data.free_text import answer_vocabulary
from lightning_vqa.data.vocabularies import AnswerVocabulary
from lightning_vqa.encoders.kcnn import FisherPooling
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.encoders.words import WordVectors, restore_vectors

Scaling = Literal["unit", "centred", "standard"]
TextEncoder = WordVectors | EncoderSpec


@dataclass(frozen=True, eq=False)
class ImageScaler:
    """Subtracts, divides, and scales to unit length."""

    shift: Tensor
    spread: Tensor

    @classmethod
    def fit(cls, features: np.ndarray, scaling: Scaling) -> "ImageScaler":
        """From the features of training images, of which a small fold may have none."""
        sample = torch.from_numpy(features).float()
        shift, spread = torch.zeros(sample.shape[1]), torch.ones(sample.shape[1])
        if scaling == "standard" and len(sample) > 1:
            # The floor keeps a feature that hardly varies in training from swamping the rest later.
            spread = sample.std(0) + 0.1 * sample.std(0).mean() + 1e-6
        return cls(shift if scaling == "unit" or not len(sample) else sample.mean(0), spread)

    def __call__(self, features: np.ndarray) -> Tensor:
        return F.normalize(torch.from_numpy(features).float().sub_(self.shift).div_(self.spread))


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """A model's encoders and fitted steps. It is saved with the model, and holds nothing about any one photo."""

    image_encoder: EncoderSpec | None = None
    fisher: FisherPooling | None = None
    scaler: ImageScaler | None = None
    text_encoders: tuple[TextEncoder, ...] = ()
    vocabulary: tuple[str, ...] = ()
    answers: AnswerVocabulary | None = None

    @cached_property
    def word_ids(self) -> dict[str, int]:
        """Each word's place in the vocabulary."""
        return {word: position for position, word in enumerate(self.vocabulary)}

    @property
    def text_encoder_names(self) -> list[str]:
        """The text encoders as a recipe names them. A file of vectors is only called `file`."""
        return [str(e) if isinstance(e, EncoderSpec) else e.source for e in self.text_encoders]

    def export(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """Plain JSON values and tensors, from which `restore` rebuilds it."""
        steps = {"fisher": self.fisher, "scaler": self.scaler}
        tensors = {f"{name}.{key}": value for name, step in steps.items() if step for key, value in vars(step).items()}
        encoders: list[dict[str, Any]] = []
        for position, encoder in enumerate(self.text_encoders):
            described, arrays = ({"spec": str(encoder)}, {}) if isinstance(encoder, EncoderSpec) else encoder.export()
            tensors |= {f"words.{position}.{key}": torch.from_numpy(array) for key, array in arrays.items()}
            encoders.append(described)
        values = {
            "image_encoder": self.image_encoder and str(self.image_encoder),
            "text_encoders": encoders,
            "vocabulary": self.vocabulary,
            "answers": self.answers and {"head": self.answers.head, "entries": self.answers.entries},
        }
        return values, tensors

    @classmethod
    def restore(cls, values: dict[str, Any], tensors: dict[str, Tensor]) -> "Preprocessing":
        """The inverse of `export`."""

        def under(prefix: str) -> dict[str, Tensor]:
            return {key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)}

        def text_encoder(position: int, described: dict[str, Any]) -> TextEncoder:
            if "spec" in described:
                return EncoderSpec.parse(described["spec"])
            return restore_vectors(described, {key: part.numpy() for key, part in under(f"words.{position}.").items()})

        spec = values["image_encoder"] and EncoderSpec.parse(values["image_encoder"])
        return cls(
            image_encoder=spec,
            fisher=FisherPooling(**under("fisher.")) if spec and spec.kcnn else None,
            scaler=ImageScaler(**under("scaler.")) if spec else None,
            text_encoders=tuple(text_encoder(*numbered) for numbered in enumerate(values["text_encoders"])),
            vocabulary=tuple(values["vocabulary"]),
            answers=values["answers"] and answer_vocabulary(**values["answers"]),
        )
