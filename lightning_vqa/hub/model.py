"""The object that answers questions. It imports neither Lightning, `datasets`, gensim nor W&B."""

from collections.abc import Sequence
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import torch

from lightning_vqa.data.banks import TextBank
from lightning_vqa.data.batches import Batcher, Questions
from lightning_vqa.data.ragged import Ragged
from lightning_vqa.errors import UserError
from lightning_vqa.files import digest
from lightning_vqa.hardware import default_device
from lightning_vqa.hub import remote
from lightning_vqa.hub.folder import Trained
from lightning_vqa.hub.recent import ImageInput, RecentImages, RecentTexts
from lightning_vqa.text import check_question

Answer = dict[str, Any]
_BATCH_SIZE = 256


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
        """Answers, best first, as `{"answer": ..., "score": ...}`: every choice, or an open-ended model's best five.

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
        order = sorted(range(len(rows)), key=lambda row: RecentImages.identity(rows[row][0]))
        answers: dict[int, list[Answer]] = {}
        with self._lock:
            for start in range(0, len(rows), _BATCH_SIZE):
                part = order[start : start + _BATCH_SIZE]
                answers |= zip(
                    part, self._answer(*zip(*(rows[row] for row in part), strict=True), top_k=top_k), strict=True
                )
        return [answers[row] for row in range(len(rows))]

    def save_pretrained(self, folder: str | Path) -> None:
        remote.save(self.trained, Path(folder).expanduser())

    def push_to_hub(self, repo_id: str, *, private: bool = True, token: str | None = None) -> str:
        """Upload the model and its card, and return the repo's address."""
        return remote.push(self.trained, repo_id, private, token)

    def _checked(self, images: Any, questions: Any, choices: Any, stories: Any) -> list[tuple]:
        if isinstance(questions, str):
            raise UserError("`answer_batch` takes a list of questions. For one question, use `answer`.")
        if self.needs.choices != (choices is not None):
            kind = "multiple-choice: give it choices" if self.needs.choices else "open-ended: it takes no choices"
            raise UserError(f"This model is {kind}.")
        if self.needs.story and stories is None:
            raise UserError("This model answers questions about a story: give it one.")
        columns = [[None] * len(questions) if column is None else column for column in (images, choices, stories)]
        if any(not hasattr(c, "__len__") or isinstance(c, str) or len(c) != len(questions) for c in columns):
            raise UserError("Give one image, list of choices or story for each question.")
        rows = []
        for question, image, options, story in zip(questions, *columns, strict=True):
            if self.needs.image and image is None:
                raise UserError("This model needs an image.")
            if self.needs.choices and (isinstance(options, str) or options is None or not len(options)):
                raise UserError('Choices are a list of texts, as in ["red", "blue"].')
            question, options = str(question or "").strip(), [str(o) for o in (() if options is None else options)]
            try:
                check_question(question, options, story or "")
            except UserError as error:
                raise UserError(f"Cannot answer {question[:50]!r}: {error}.") from None
            rows.append((image if self.needs.image else None, question, options, story))
        return rows

    @torch.inference_mode()
    def _answer(self, images: Any, questions: Any, choices: Any, stories: Any, top_k: int | None) -> list[list[Answer]]:
        texts: dict[str, int] = {}

        def ids(column: Sequence[str]) -> list[int]:
            return [texts.setdefault(text.strip(), len(texts)) for text in column]

        indexed = Questions(choices=Ragged.from_lists(map(ids, choices)))
        indexed.question = np.array(ids(questions if self.needs.question else ()))
        indexed.story = np.array(ids(stories if self.needs.story else ()))
        image_bank, indexed.image = self._images.bank(images) if self.needs.image else (None, np.empty(0))
        preprocessing = self.trained.preprocessing
        batcher = Batcher(indexed, TextBank(list(texts), preprocessing, self._texts), image_bank, preprocessing.answers)
        batch = batcher.batch(np.arange(len(questions)), self.needs)
        ranking = self.network(batch.to(self.device)).to(torch.device("cpu"))

        scores = ranking.probabilities(self.trained.temperature).numpy()
        count = min(top_k or (scores.shape[1] if self.needs.choices else 5), scores.shape[1])
        best = ranking.logits.topk(count).indices.numpy()
        rows, places = np.nonzero(np.take_along_axis(ranking.logits.numpy(), best, 1) > -np.inf)
        candidates = best[rows, places]
        answers: list[list[Answer]] = [[] for _ in questions]
        for row, candidate, text in zip(rows, candidates, batcher.spell(batch, ranking, rows, candidates), strict=True):
            answer = {
                "answer": choices[row][candidate] if self.needs.choices else text,
                "score": float(scores[row, candidate]),
            }
            if ranking.attention is not None:
                weights = ranking.attention[row, candidate if self.needs.choices else 0]
                answer["attention"] = weights.view(round(len(weights) ** 0.5), -1).tolist()
            answers[row].append(answer)
        # Equal scores go by a hash, or the order of the choices would leak into the answer.
        return [
            sorted(found, key=lambda a: (-round(a["score"], 6), digest(question + a["answer"])))
            for found, question in zip(answers, questions, strict=True)
        ]
