"""Everything between raw inputs and a network: frozen encoders, and the steps fitted on the training split."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lightning_vqa.data.vocabularies import AnswerVocabulary
from lightning_vqa.encoders.kcnn import FisherPooling
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.encoders.words import WordVectors

Scaling = Literal["unit", "centred", "standard"]
TextEncoder = WordVectors | EncoderSpec


@dataclass
class ImageScaler:
    """Subtracts, divides, and scales to unit length."""

    shift: Tensor
    spread: Tensor

    @classmethod
    def fit(cls, features: np.ndarray, scaling: Scaling) -> "ImageScaler":
        sample = torch.from_numpy(features).float()
        shift, spread = torch.zeros(sample.shape[1]), torch.ones(sample.shape[1])
        if scaling == "standard" and len(sample) > 1:
            # The floor keeps a feature that hardly varies in training from swamping the rest later.
            spread = sample.std(0) + 0.1 * sample.std(0).mean() + 1e-6
        return cls(shift if scaling == "unit" else sample.mean(0), spread)

    def __call__(self, features: np.ndarray) -> Tensor:
        return F.normalize(torch.from_numpy(features).float().sub_(self.shift).div_(self.spread))


@dataclass
class Preprocessing:
    image_encoder: EncoderSpec | None = None
    fisher: FisherPooling | None = None
    scaler: ImageScaler | None = None
    text_encoders: list[TextEncoder] = field(default_factory=list)
    vocabulary: list[str] = field(default_factory=list)
    answers: AnswerVocabulary | None = None
    witnesses: list[int] = field(default_factory=list)  # Hashes of some training photos, to know that table again.

    @cached_property
    def word_ids(self) -> dict[str, int]:
        return {word: position for position, word in enumerate(self.vocabulary)}

    @property
    def reads_words(self) -> bool:
        return bool(self.vocabulary) or any(isinstance(encoder, WordVectors) for encoder in self.text_encoders)

    @property
    def text_encoder_names(self) -> list[str]:
        return [e.source if isinstance(e, WordVectors) else str(e) for e in self.text_encoders]

    def export(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """Plain JSON values and tensors, from which `restore` rebuilds it."""
        steps = {"fisher": self.fisher, "scaler": self.scaler}
        tensors = {f"{name}.{key}": value for name, step in steps.items() if step for key, value in vars(step).items()}
        encoders: list[dict[str, Any]] = []
        for position, encoder in enumerate(self.text_encoders):
            if isinstance(encoder, WordVectors):
                tensors[f"words.{position}"] = torch.from_numpy(encoder.vectors)
                encoders.append({"source": encoder.source, "words": encoder.words})
            else:
                encoders.append({"spec": str(encoder)})
        values = {
            "image_encoder": self.image_encoder and str(self.image_encoder),
            "text_encoders": encoders,
            "vocabulary": self.vocabulary,
            "witnesses": self.witnesses,
            "answers": self.answers and {"head": self.answers.head, "entries": self.answers.entries},
        }
        return values, tensors

    @classmethod
    def restore(cls, values: dict[str, Any], tensors: dict[str, Tensor]) -> "Preprocessing":
        def step(name: str) -> dict[str, Tensor]:
            return {key.removeprefix(f"{name}."): value for key, value in tensors.items() if key.startswith(name)}

        spec = values["image_encoder"] and EncoderSpec.parse(values["image_encoder"])
        return cls(
            spec,
            FisherPooling(**step("fisher")) if spec and spec.kcnn else None,
            ImageScaler(**step("scaler")) if spec else None,
            [
                EncoderSpec.parse(encoder["spec"])
                if "spec" in encoder
                else WordVectors(**encoder, vectors=tensors[f"words.{position}"].numpy())
                for position, encoder in enumerate(values["text_encoders"])
            ],
            values["vocabulary"],
            values["answers"] and AnswerVocabulary(**values["answers"]),
            values["witnesses"],
        )
