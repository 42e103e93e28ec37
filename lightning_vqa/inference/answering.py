"""From checked questions to their answers, wherever the features come from."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from lightning_vqa.data.batches import Batcher, Questions
from lightning_vqa.data.inputs import EncodeTexts, ImageFeatures, TextFeatures
from lightning_vqa.data.ragged import Ragged
from lightning_vqa.files import digest
from lightning_vqa.inference.abstention import Level, Reason
from lightning_vqa.inference.asked import Asked
from lightning_vqa.inference.ranked import Ranked
from lightning_vqa.inference.trained import Trained
from lightning_vqa.text import MAX_CHOICES

Answer = dict[str, Any]
EncodeImages = Callable[[Sequence[Any]], tuple[ImageFeatures, np.ndarray]]  # The features, and each image's index.
_Placed = tuple[int, Answer]  # With its place in the ranking.
_OPEN_ANSWERS = 5


@dataclass(frozen=True, eq=False)
class Answerer:
    """A network on its device, and the sources of its features."""

    trained: Trained
    device: torch.device
    encode_images: EncodeImages
    encode_texts: EncodeTexts

    def answers(self, rows: Sequence[Asked], top_k: int | None = None) -> Iterator[list[Answer]]:
        """Each row's answers, best first. All of the rows are encoded first, and then ranked a batch at a time."""
        batcher, size = self._batcher(rows), self.trained.settings.questions_at_once
        level = self.trained.abstention.level
        for start in range(0, len(rows), size):
            part = rows[start : start + size]
            numbers = start + np.arange(len(part))
            ranked = Ranked.of(self.trained, batcher, numbers, self.device)
            unfamiliar = self.trained.abstention.unfamiliar(batcher, numbers)
            for question, (row, found) in enumerate(zip(part, self._candidates(ranked, part, top_k), strict=True)):
                best = _best_first(found, row.question)[:top_k]
                reason = unfamiliar[question] or _doubt(best[0][1], level)
                for place, answer in best:
                    answer["abstain"] = reason
                    if attention := ranked.attention(question, place):
                        answer["attention"] = attention
                yield [answer for _, answer in best]

    def questions(self, row: Asked, count: int, seed: int) -> list[str]:
        """Up to `count` different questions that the network writes about a row's image."""
        batch = self._batcher([row]).batch(np.arange(1)).to(self.device)
        with torch.autocast(self.device.type, enabled=False):
            # More than are wanted, because likely questions come up again and again.
            written = self.trained.network.write_questions(batch, 3 * count, torch.Generator().manual_seed(seed))
        return list(dict.fromkeys(filter(None, written)))[:count]

    def _candidates(self, ranked: Ranked, rows: Sequence[Asked], top_k: int | None) -> list[list[_Placed]]:
        if self.trained.settings.needs_choices:
            return [
                [(place, {"answer": row.choices[place], "score": score}) for place, _, score in top]
                for row, top in zip(rows, ranked.top(MAX_CHOICES), strict=True)
            ]
        of_choices, tops = ranked.probabilities_of([row.choices for row in rows]), ranked.top(top_k or _OPEN_ANSWERS)
        return [
            [(0, _choice(*pair)) for pair in zip(row.choices, scores, strict=True)]
            or [(place, {"answer": text, "score": score}) for place, text, score in top]
            for row, scores, top in zip(rows, of_choices, tops, strict=True)
        ]

    def _batcher(self, rows: Sequence[Asked]) -> Batcher:
        settings, texts = self.trained.settings, dict[str, int]()
        reads = settings.reads

        def ids(column: Iterable[str]) -> list[int]:
            return [texts.setdefault(text.strip(), len(texts)) for text in column]

        images, image_index = self.encode_images([row.image for row in rows]) if reads.image else (None, None)
        questions = Questions(
            question=np.array(ids(row.question for row in rows)) if reads.question else None,
            story=np.array(ids(row.story for row in rows)) if reads.story else None,
            image=image_index,
            choices=Ragged.from_lists(ids(row.choices) for row in rows) if settings.needs_choices else None,
        )
        features = TextFeatures(list(texts), self.trained.preprocessing, self.encode_texts)
        return Batcher(settings, questions, features.encoded(), images)


def _choice(text: str, probability: float | None) -> Answer:
    return {"answer": text, "score": probability or 0.0, "sayable": probability is not None}


def _doubt(best: Answer, level: Level | None) -> Reason | None:
    return "unsure" if not best.get("sayable", True) or (level and best["score"] < level.least_score) else None


def _best_first(answers: list[_Placed], question: str) -> list[_Placed]:
    """Equal scores go by a hash, or the order of the choices would leak into the answer."""

    def rank(placed: _Placed) -> tuple[float, bool, bytes]:
        _, answer = placed
        return -float(f"{answer['score']:.5e}"), not answer.get("sayable", True), digest(question + answer["answer"])

    return sorted(answers, key=rank)
