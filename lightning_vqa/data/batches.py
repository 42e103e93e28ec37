"""Turning row numbers into batches, and a network's ranking back into answers."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from lightning_vqa.data.banks import ImageBank, TextBank
from lightning_vqa.data.ragged import Ragged
from lightning_vqa.data.vocabularies import AnswerVocabulary
from lightning_vqa.networks.batch import UNSET, Batch, Choices, Needs, Ranking, Targets

TIE = 1e-5  # Equal inputs can differ by this much in rounding alone.


@dataclass
class Questions:
    """Each row's texts and image, as indices into the banks."""

    question: np.ndarray = UNSET
    story: np.ndarray = UNSET
    image: np.ndarray = UNSET
    choices: Ragged = UNSET
    label: np.ndarray = UNSET
    answers: Ragged = UNSET  # What people answered, as indices into `answer_texts`.
    answer_texts: list[str] = UNSET


class Prediction(NamedTuple):
    tied: list[str]  # The best answer, or all that tie for best. Empty where the image was unreadable.
    confidence: float


@dataclass
class Batcher:
    questions: Questions
    texts: TextBank
    images: ImageBank | None
    vocabulary: AnswerVocabulary | None

    def batch(self, rows: np.ndarray, needs: Needs, rng: np.random.Generator | None = None) -> Batch:
        """With `rng` it is a training batch, with targets and sampled negatives."""
        batch = Batch(rows.tolist())
        if needs.question:
            batch.question = self.texts.gather(self.questions.question[rows], needs)
        if needs.story:
            batch.story = self.texts.gather(self.questions.story[rows], needs)
        if needs.image and self.images:
            batch.image = self.images.gather(self.questions.image[rows], needs)
        if needs.choices:
            self._add_choices(batch, rows, needs, rng)
        if needs.head and rng:
            batch.targets = self._targets(rows)
        return batch

    def predictions(self, batch: Batch, ranking: Ranking, temperature: float) -> dict[int, Prediction]:
        best = ranking.logits.max(1, keepdim=True).values
        questions, candidates = (ranking.logits >= best - TIE).nonzero().cpu().numpy().T
        confidences = ranking.probabilities(temperature).max(1).values.tolist()
        predictions = {row: Prediction([], confidence) for row, confidence in zip(batch.rows, confidences, strict=True)}
        for question, answer in zip(questions.tolist(), self.spell(batch, ranking, questions, candidates), strict=True):
            predictions[batch.rows[question]].tied.append(answer)
        return predictions

    def spell(self, batch: Batch, ranking: Ranking, questions: np.ndarray, candidates: np.ndarray) -> list[str]:
        """The text of each (question, candidate) of a ranking."""
        if batch.choices:
            choices = self.questions.choices
            texts = choices.values[choices.offsets[np.array(batch.rows)[questions]] + candidates]
            return [self.texts.texts[text] for text in texts.tolist()]
        assert self.vocabulary
        if ranking.written is None:
            return [self.vocabulary.entries[candidate] for candidate in candidates.tolist()]
        return [self.vocabulary.spell(ids) for ids in ranking.written.cpu().numpy()[questions, candidates].tolist()]

    def _add_choices(self, batch: Batch, rows: np.ndarray, needs: Needs, rng: np.random.Generator | None) -> None:
        choices = self.questions.choices.padded(rows)
        label = self.questions.label[rows].astype(np.int64) if rng else np.zeros(len(rows), np.int64)
        if rng and needs.negatives is not None:
            priority = rng.random(choices.shape) + (choices < 0)
            priority[np.arange(len(rows)), label] = -1
            choices = np.take_along_axis(choices, priority.argsort(1)[:, : 1 + needs.negatives], 1)
            label = np.zeros_like(label)
        batch.choices = Choices(torch.from_numpy(choices >= 0), torch.from_numpy(label))
        choices = np.where(choices < 0, choices[:, :1], choices)
        if needs.head:
            batch.choices.classes = torch.from_numpy(self._text_classes[choices])
        else:
            batch.answer = self.texts.gather(choices, needs)

    def _targets(self, rows: np.ndarray) -> Targets:
        answers, lengths = self.questions.answers.take(rows)
        sayable = self._answer_ids.offsets[answers + 1] > self._answer_ids.offsets[answers]
        answer_count = len(self.questions.answer_texts)
        keys = np.repeat(np.arange(len(rows)), lengths) * answer_count + answers
        pairs, counts = np.unique(keys[sayable], return_counts=True)
        weights = (counts / max(counts.sum(), 1)).astype(np.float32)
        arrays = pairs // answer_count, self._answer_ids.padded(pairs % answer_count), weights
        return Targets(*map(torch.from_numpy, arrays))

    @cached_property
    def _answer_ids(self) -> Ragged:
        assert self.vocabulary
        return Ragged.from_lists(map(self.vocabulary.encode, self.questions.answer_texts))

    @cached_property
    def _text_classes(self) -> np.ndarray:
        assert self.vocabulary
        return np.array([(self.vocabulary.encode(text) or [-1])[0] for text in self.texts.texts])
