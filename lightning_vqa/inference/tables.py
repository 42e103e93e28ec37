"""Answering a table's rows. Their photos and texts go through the feature cache, as in training."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

from lightning_vqa.chunking import even_parts
from lightning_vqa.data.inputs import ImageFeatures
from lightning_vqa.data.preprocessing import Preprocessing
from lightning_vqa.errors import UserError
from lightning_vqa.features.extraction import encode_texts
from lightning_vqa.features.images import encode_images
from lightning_vqa.features.rows import Features
from lightning_vqa.files import digest
from lightning_vqa.inference.answering import Answer, Answerer
from lightning_vqa.inference.asked import Asked, checked_row
from lightning_vqa.inference.model import VQAModel
from lightning_vqa.messages import log
from lightning_vqa.networks.batch import given
from lightning_vqa.sources import Prompt
from lightning_vqa.sources.images import FolderImages

_NAMED_PROBLEMS, _POOLED_AT_ONCE = 20, 128


def answer_table(model: VQAModel, prompts: Sequence[Prompt], skip_bad_images: bool = False) -> list[dict[str, Any]]:
    """The table's rows in their own order, each with the columns of the model's best answer."""
    asked = [_asked(model, prompt) for prompt in prompts]
    images = _TableImages(row.image for row in asked if row.image is not None)
    problems = images.encode(model.trained.preprocessing, model.device) if images.names else {}
    if problems and not skip_bad_images:
        raise UserError(_describe_problems(problems, prompts))
    usable = [row for row in range(len(asked)) if asked[row].image not in problems]
    usable.sort(key=lambda row: images.index.get(asked[row].image, 0))  # A batch then holds few photos.
    answerer = Answerer(model.trained, model.device, images.features, partial(encode_texts, device=model.device))
    answers = answerer.answers([asked[row] for row in usable]) if usable else ()
    progress = tqdm(answers, "Answering", len(usable), unit=" questions", delay=1)
    added = {row: _cells(found) for row, found in zip(usable, progress, strict=True)}

    columns = ["prediction", "confidence", "abstain"]
    if marked := sum(bool(cells["cannot_say"]) for cells in added.values()):
        columns.append("cannot_say")
        log.warning(f"{marked:,} rows have choices that this model cannot say. The column cannot_say lists them.")
    if reasons := Counter(cells["abstain"] for cells in added.values() if cells["abstain"]):
        listed = ", ".join(f"{count:,} {reason}" for reason, count in reasons.most_common())
        log.info(f"The model abstains on {reasons.total():,} of {len(added):,} questions: {listed}.")
    names = {column: f"model_{column}" if column in prompts[0].cells else column for column in columns}
    return [
        prompt.cells | {name: added.get(row, {}).get(column) for column, name in names.items()}
        for row, prompt in enumerate(prompts)
    ]


class _TableImages(FolderImages):
    """A table's distinct images, which are files or else the bytes of its cells."""

    def __init__(self, images: Iterable[Path | bytes]) -> None:
        super().__init__(Path())
        self.index = {image: position for position, image in enumerate(dict.fromkeys(images))}
        self.names = [f"cell:{digest(i).hex()}" if isinstance(i, bytes) else str(i) for i in self.index]
        self._cells = {name: i for name, i in zip(self.names, self.index, strict=True) if isinstance(i, bytes)}

    def locator(self, name: str) -> str | None:
        return name if name in self._cells else super().locator(name)

    def content(self, name: str) -> bytes:
        return self._cells[name] if name in self._cells else super().content(name)

    def encode(self, steps: Preprocessing, device: torch.device) -> dict[Path | bytes, str]:
        """Encode those that the cache lacks, and say why each unusable one is so."""
        encoded = encode_images(self, self.names, given(steps.image_encoder), device)
        features = encoded.features
        if steps.fisher and len(encoded.problems) < len(self.names):
            parts = even_parts(np.arange(len(self.names)), _POOLED_AT_ONCE)
            vectors = np.concatenate([steps.fisher(features["patches"].of(part)) for part in parts])
            features = {"pooled": Features.in_order(vectors)}
        self._features = ImageFeatures(features, given(steps.scaler))
        pairs = zip(self.index, self.names, strict=True)
        return {image: encoded.problems[name] for image, name in pairs if name in encoded.problems}

    def features(self, images: Sequence[Path | bytes]) -> tuple[ImageFeatures, np.ndarray]:
        """What `encode` found, and each of these images' index into it."""
        return self._features, np.array([self.index[image] for image in images])


def _asked(model: VQAModel, prompt: Prompt) -> Asked:
    settings = model.settings
    if settings.needs_choices and not prompt.choices:
        raise UserError(f"{prompt.place}: there are no choices.")
    if settings.reads.image and prompt.image is None:
        raise UserError(f"{prompt.place}: there is no image.")
    image = prompt.image if settings.reads.image else None
    try:
        return checked_row(settings, prompt.question, image, prompt.choices or None, prompt.story)
    except UserError as error:
        raise UserError(f"{prompt.place}: {error}") from None


def _cells(answers: list[Answer]) -> dict[str, Any]:
    """If the model can say none of the choices, it has no prediction."""
    best, unsayable = answers[0], [found["answer"] for found in answers if not found.get("sayable", True)]
    return {
        "prediction": best["answer"] if len(unsayable) < len(answers) else None,
        "confidence": round(best["score"], 4),
        "abstain": best["abstain"],
        "cannot_say": "|".join(sorted(unsayable)),
    }


def _describe_problems(problems: dict[Path | bytes, str], prompts: Sequence[Prompt]) -> str:
    places = {prompt.image: prompt.place for prompt in reversed(prompts)}
    lines = sorted(f"  {i if isinstance(i, Path) else places[i]}: {problem}" for i, problem in problems.items())
    if len(lines) > _NAMED_PROBLEMS:
        lines[_NAMED_PROBLEMS:] = [f"  and {len(lines) - _NAMED_PROBLEMS:,} more"]
    advice = "The others are cached. Mend these, or leave their rows unanswered with --skip_bad_images."
    return "\n".join([f"{len(problems):,} images cannot be used:", *lines, advice])
