"""The object that answers questions. It imports neither Lightning, `datasets`, gensim nor W&B."""

import math
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import torch

from lightning_vqa.chunking import chunks
from lightning_vqa.data.banks import TextBank
from lightning_vqa.data.batches import Batcher, Questions
from lightning_vqa.data.ragged import Ragged
from lightning_vqa.errors import UserError
from lightning_vqa.files import digest
from lightning_vqa.hardware import default_device, reusing_memory
from lightning_vqa.hub import remote
from lightning_vqa.inference.folder import Trained
from lightning_vqa.inference.recent import ImageInput, RecentImages, RecentTexts
from lightning_vqa.networks.batch import Ranking
from lightning_vqa.text import check_question, fold

Answer = dict[str, Any]
_BATCH_SIZE, _FEW_QUESTIONS, _OPEN_ANSWERS = 256, 32, 5


class Asked(NamedTuple):
    image: Any
    question: str
    choices: list[str]
    story: str


def from_pretrained(
    folder_or_hub_id: str | Path,
    *,
    revision: str | None = None,
    token: str | bool | None = None,
    device: str | torch.device | None = None,
) -> "VQAModel":
    """Load a model from its folder, its run's folder or the Hugging Face Hub, onto a GPU if there is one."""
    return VQAModel(remote.load(folder_or_hub_id, revision, token), torch.device(device or default_device()))


class VQAModel:
    def __init__(self, trained: Trained, device: torch.device) -> None:
        self.trained = trained
        self.device = device
        self.network = trained.network.to(device).eval()
        self.needs = self.network.needs
        self._images = RecentImages(trained.preprocessing, device)
        self._texts = RecentTexts(device)
        self._lock = Lock()

    def answer(
        self,
        image: ImageInput | None,
        question: str,
        choices: Sequence[str] | None = None,
        *,
        story: str | None = None,
        top_k: int | None = None,
    ) -> list[Answer]:
        """Answers, best first, as `{"answer": ..., "score": ...}`: every choice or, with none, the best five.

        A score is the probability of being right, calibrated on validation data. A grounded model adds
        `"attention"`, a square grid of weights over the image.
        """
        listed = None if choices is None else [choices]
        return self.answer_batch([image], [question], listed, stories=[story] if story else None, top_k=top_k)[0]

    def answer_batch(
        self,
        images: Sequence[ImageInput | None] | None,
        questions: Sequence[str],
        choices: Sequence[Sequence[str]] | None = None,
        *,
        stories: Sequence[str] | None = None,
        top_k: int | None = None,
    ) -> list[list[Answer]]:
        """`answer` for many questions, given one image, list of choices or story for each."""
        rows = self._checked(images, questions, choices, stories)
        # Questions about one photo go together, so that it is encoded once.
        order = sorted(range(len(rows)), key=lambda row: RecentImages.identity(rows[row].image))
        answers: dict[int, list[Answer]] = {}
        with self._lock, reusing_memory() if len(rows) > _FEW_QUESTIONS else nullcontext():
            for part in chunks(order, _BATCH_SIZE):
                answers.update(zip(part, self._answer([rows[row] for row in part], top_k), strict=True))
        return [answers[row] for row in range(len(rows))]

    def save_pretrained(self, folder: str | Path) -> None:
        remote.save(self.trained, Path(folder).expanduser())

    def push_to_hub(self, repo_id: str, *, private: bool = True, token: str | None = None) -> str:
        """Upload the model and its card, and return the repo's address."""
        return remote.push(self.trained, repo_id, private, token)

    def _checked(self, images: Any, questions: Any, choices: Any, stories: Any) -> list[Asked]:
        if isinstance(questions, str):
            raise UserError("`answer_batch` takes a list of questions. For one question, use `answer`.")
        if self.needs.choices and choices is None:
            raise UserError("This model is multiple-choice: give it choices.")
        if self.needs.story and stories is None:
            raise UserError("This model answers questions about a story: give it one.")
        columns = [[None] * len(questions) if column is None else column for column in (images, choices, stories)]
        if any(not hasattr(c, "__len__") or isinstance(c, str) or len(c) != len(questions) for c in columns):
            raise UserError("Give one image, list of choices or story for each question.")
        rows = []
        for question, image, options, story in zip(questions, *columns, strict=True):
            if self.needs.image and image is None:
                raise UserError("This model needs an image.")
            if choices is not None and (isinstance(options, str) or options is None or not len(options)):
                raise UserError('Choices are a list of texts, as in ["red", "blue"].')
            question, options = str(question or "").strip(), [str(o) for o in (() if options is None else options)]
            try:
                check_question(question, options, story or "")
            except UserError as error:
                raise UserError(f"Cannot answer {question[:50]!r}: {error}.") from None
            rows.append(Asked(image, question, options, story or ""))
        return rows

    @torch.inference_mode()
    def _answer(self, rows: list[Asked], top_k: int | None) -> list[list[Answer]]:
        batcher = self._batcher(rows)
        batch = batcher.batch(np.arange(len(rows)), self.needs)
        ranking = self.network.infer(batch, self.device).to(torch.device("cpu"))
        scores = ranking.probabilities(self.trained.temperature).numpy()
        answers = []
        for position, row in enumerate(rows):
            if self.needs.choices:
                found = list(enumerate(row.choices))
            else:
                count = scores.shape[1] if row.choices else min(top_k or _OPEN_ANSWERS, scores.shape[1])
                best = ranking.logits[position].topk(count).indices.numpy()
                found = list(zip(best, batcher.spell(batch, ranking, np.full(count, position), best), strict=True))
            listed = [_describe(text, scores[position, index], ranking, position, index) for index, text in found]
            if row.choices and not self.needs.choices:
                listed = _restricted(listed, row.choices)
            # Equal scores go by a hash, or the order of the choices would leak into the answer.
            listed.sort(key=lambda found: (-round(found["score"], 6), digest(row.question + found["answer"])))
            answers.append(listed[:top_k])
        return answers

    def _batcher(self, rows: list[Asked]) -> Batcher:
        texts: dict[str, int] = {}

        def ids(column: Iterable[str]) -> list[int]:
            return [texts.setdefault(text.strip(), len(texts)) for text in column]

        questions, images, preprocessing = Questions(), None, self.trained.preprocessing
        if self.needs.question:
            questions.question = np.array(ids(row.question for row in rows))
        if self.needs.story:
            questions.story = np.array(ids(row.story for row in rows))
        if self.needs.choices:
            questions.choices = Ragged.from_lists(ids(row.choices) for row in rows)
        if self.needs.image:
            images, questions.image = self._images.bank([row.image for row in rows])
        return Batcher(questions, TextBank(list(texts), preprocessing, self._texts), images, preprocessing.answers)


def _describe(text: str, score: float, ranking: Ranking, question: int, candidate: int) -> Answer:
    answer: Answer = {"answer": text, "score": float(score)}
    if ranking.attention is not None:
        weights = ranking.attention[question, min(candidate, ranking.attention.shape[1] - 1)]
        answer["attention"] = weights.view(math.isqrt(len(weights)), -1).tolist()
    return answer


def _restricted(answers: list[Answer], choices: list[str]) -> list[Answer]:
    """An open-ended model's view of some choices. Those that it cannot say score zero."""
    known = {fold(answer["answer"]): answer for answer in answers}
    found: list[Answer] = [
        known.get(fold(choice), answers[0] | {"score": 0.0}) | {"answer": choice} for choice in choices
    ]
    total = sum(answer["score"] for answer in found) or 1
    return [answer | {"score": answer["score"] / total} for answer in found]
