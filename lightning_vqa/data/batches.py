"""Turning row numbers into batches, and a network's candidates back into text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from lightning_vqa.data.inputs import ImageFeatures, TextFeatures
from lightning_vqa.data.ragged import Ragged
from lightning_vqa.networks import MultipleChoice, Network
from lightning_vqa.networks.batch import Batch, Choices, Ranking, Targets, given

TIE = 1e-5  # Equal inputs can differ by this much in rounding alone.


@dataclass(frozen=True, eq=False)
class Questions:
    """Each row's texts and image, as indices into a batcher's features. What no network needs is None."""

    question: np.ndarray | None = None
    story: np.ndarray | None = None
    image: np.ndarray | None = None
    choices: Ragged | None = None
    label: np.ndarray | None = None
    answers: Ragged | None = None  # What people answered, as indices into `answer_texts`.
    answer_texts: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Batcher:
    """Makes the batches that one network takes from some questions."""

    network: Network
    questions: Questions
    texts: TextFeatures
    images: ImageFeatures | None

    def batch(self, rows: np.ndarray, rng: np.random.Generator | None = None) -> Batch:
        """The rows as tensors. With `rng` it is a training batch, with targets and sampled negatives."""
        reads, task, batch = self.network.reads, self.network.task, Batch(rows.tolist())
        if reads.question:
            batch.question = self.texts.gather(given(self.questions.question)[rows], reads)
        if reads.story:
            batch.story = self.texts.gather(given(self.questions.story)[rows], reads, most_words=None)
        if reads.image:
            batch.image = given(self.images).gather(given(self.questions.image)[rows], reads)
        if isinstance(task, MultipleChoice):
            self._add_choices(batch, rows, task, rng)
        if task.head and rng:
            batch.targets = self._targets(rows)
        return batch

    def best(self, batch: Batch, ranking: Ranking) -> list[list[str]]:
        """Each question's best answer, or all that tie for best."""
        highest = ranking.logits.amax(1, keepdim=True)
        questions, candidates = (ranking.logits >= highest - TIE).nonzero().cpu().numpy().T
        tied: list[list[str]] = [[] for _ in batch.rows]
        for question, text in zip(questions.tolist(), self.spell(batch, ranking, questions, candidates), strict=True):
            tied[question].append(text)
        return tied

    def spell(self, batch: Batch, ranking: Ranking, questions: np.ndarray, candidates: np.ndarray) -> list[str]:
        """The text of each (question, candidate) of a ranking."""
        if choices := self.questions.choices:
            texts = choices.values[choices.offsets[np.array(batch.rows)[questions]] + candidates]
            return [self.texts.texts[text] for text in texts.tolist()]
        vocabulary = given(self.texts.preprocessing.answers)
        if ranking.written is None:
            return [vocabulary.entries[candidate] for candidate in candidates.tolist()]
        return [vocabulary.spell(ids) for ids in ranking.written.cpu().numpy()[questions, candidates].tolist()]

    def _add_choices(
        self, batch: Batch, rows: np.ndarray, task: MultipleChoice, rng: np.random.Generator | None
    ) -> None:
        choices, label = given(self.questions.choices).padded(rows), None  # [questions, choices]
        if rng:
            label = given(self.questions.label)[rows].astype(np.int64)
            if task.negatives is not None:
                choices, label = _sampled(choices, label, task.negatives, rng), np.zeros_like(label)
        offered = choices >= 0
        choices = np.where(offered, choices, choices[:, :1])  # Padding repeats the first choice.
        batch.choices = Choices(torch.from_numpy(offered), None if label is None else torch.from_numpy(label))
        if task.head:
            classes = self._text_classes.padded(choices.ravel()).reshape(choices.shape)
            batch.choices.classes, batch.choices.in_head = torch.from_numpy(classes.clip(0)), torch.tensor(classes >= 0)
        else:
            batch.answer = self.texts.gather(choices, self.network.reads)

    def _targets(self, rows: np.ndarray) -> Targets:
        """Each distinct (question, answer) that the head can express, weighted by how many people gave it."""
        answers, lengths = given(self.questions.answers).take(rows)
        sayable = self._answer_ids.offsets[answers + 1] > self._answer_ids.offsets[answers]
        answer_count = len(self.questions.answer_texts)
        keys = np.repeat(np.arange(len(rows)), lengths) * answer_count + answers
        pairs, counts = np.unique(keys[sayable], return_counts=True)
        weights = (counts / max(counts.sum(), 1)).astype(np.float32)
        arrays = pairs // answer_count, self._answer_ids.padded(pairs % answer_count), weights
        return Targets(*map(torch.from_numpy, arrays))

    @cached_property
    def _answer_ids(self) -> Ragged:
        return Ragged.from_lists(map(given(self.texts.preprocessing.answers).encode, self.questions.answer_texts))

    @cached_property
    def _text_classes(self) -> Ragged:
        return Ragged.from_lists(map(given(self.texts.preprocessing.answers).encode, self.texts.texts))


def _sampled(choices: np.ndarray, label: np.ndarray, negatives: int, rng: np.random.Generator) -> np.ndarray:
    """The right choice, then some wrong ones at random, then padding."""
    priority = rng.random(choices.shape) + (choices < 0)
    priority[np.arange(len(choices)), label] = -1
    return np.take_along_axis(choices, priority.argsort(1)[:, : 1 + negatives], 1)
