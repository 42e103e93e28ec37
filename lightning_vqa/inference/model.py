"""The object that answers questions. It imports neither Lightning, `datasets`, gensim nor W&B."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import torch

from lightning_vqa.chunking import chunks
from lightning_vqa.data.batches import Batcher, Questions
from lightning_vqa.data.inputs import TextFeatures
from lightning_vqa.data.ragged import Ragged
from lightning_vqa.errors import UserError
from lightning_vqa.files import digest, read_json
from lightning_vqa.hardware import default_device
from lightning_vqa.hub import remote
from lightning_vqa.inference.asked import Asked, checked
from lightning_vqa.inference.folder import files_of, load_model, run_of, save_model
from lightning_vqa.inference.projections import LastProjections
from lightning_vqa.inference.ranked import Ranked
from lightning_vqa.inference.recent import ImageInput, RecentImages, RecentTexts
from lightning_vqa.inference.trained import Trained
from lightning_vqa.networks import Network
from lightning_vqa.text import MAX_CHOICES

Answer = dict[str, Any]
_BATCH_SIZE, _OPEN_ANSWERS = 256, 5


def from_pretrained(
    folder_or_hub_id: str | Path,
    *,
    revision: str | None = None,
    token: str | bool | None = None,
    device: str | torch.device | None = None,
    network: type[Network] | None = None,
) -> "VQAModel":
    """Load a model from its folder, its run's folder or the Hugging Face Hub, onto a GPU if there is one.

    Args:
        folder_or_hub_id: Where the model is.
        revision: A commit, tag or branch on the Hub.
        token: For a private repo. By default your login.
        device: Where the model computes.
        network: The class of your own network. No code is ever run from a model's files.
    """
    return VQAModel(load_model(folder_or_hub_id, network, revision, token), device, run_of(folder_or_hub_id))


class VQAModel:
    """A trained model, with the frozen encoders that it needs. `train` and `from_pretrained` return one.

    Attributes:
        settings: Its network's settings, which say what it `reads` and whether it `needs_choices`.
        run: The folder of the run that made it, if that is at hand.
        metrics: That run's scores or, with no run, the main ones, which are saved with the model.
    """

    def __init__(self, trained: Trained, device: str | torch.device | None = None, run: Path | None = None) -> None:
        self.trained, self.settings, self.run = trained, trained.settings, run
        self.device = torch.device(device or default_device())
        self.network = trained.network.to(self.device).eval()
        has_metrics = run and (run / "metrics.json").exists()
        self.metrics: dict[str, float] = read_json(run / "metrics.json") if run and has_metrics else trained.metrics
        self._images = RecentImages(trained.preprocessing, self.device)
        self._texts = RecentTexts(self.device)
        self._projections = LastProjections()
        self._lock = Lock()

    def __repr__(self) -> str:
        return f"VQAModel({self.settings}, trained on {self.trained.dataset!r})"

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

        A score is the probability of being right, calibrated on validation data. An open-ended model adds
        `"sayable"` to each choice, and a grounded model adds `"attention"`, a square grid of weights over the image.
        """
        listed = None if choices is None else [choices]
        return self.answer_batch([image], [question], listed, stories=[story] if story else None, top_k=top_k)[0]

    def answer_batch(
        self,
        images: Sequence[ImageInput | None] | None,
        questions: Sequence[str],
        choices: Sequence[Sequence[str] | None] | None = None,
        *,
        stories: Sequence[str] | None = None,
        top_k: int | None = None,
    ) -> list[list[Answer]]:
        """`answer` for many questions, given one image, list of choices or story for each."""
        rows = checked(self.settings, images, questions, choices, stories)
        # Questions about one photo go together, so that it is encoded once.
        order = sorted(range(len(rows)), key=lambda row: RecentImages.identity(rows[row].image))
        answers: dict[int, list[Answer]] = {}
        with self._lock:
            for part in chunks(order, min(_BATCH_SIZE, self.settings.questions_at_once)):
                answers.update(zip(part, self._answer([rows[row] for row in part], top_k), strict=True))
        return [answers[row] for row in range(len(rows))]

    def save_pretrained(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write the model and its card. Another model, or an edited card, is replaced only with `overwrite`."""
        save_model(self.trained, Path(folder).expanduser(), overwrite)

    def push_to_hub(self, repo_id: str, *, private: bool = True, token: str | None = None) -> str:
        """Upload the model and its card, and return the repo's address."""
        if self.settings.holds_examples:
            raise UserError("This network holds a vector of every training photo, so it is not uploaded.")
        return remote.push(lambda full_id: files_of(self.trained, full_id), repo_id, private, token)

    @torch.inference_mode()
    def _answer(self, rows: list[Asked], top_k: int | None) -> list[list[Answer]]:
        batcher = self._batcher(rows)
        with self._projections if len(rows) == 1 else nullcontext():
            ranked = Ranked.of(self.trained, batcher, np.arange(len(rows)), self.device)
        answers = []
        for question, (row, found) in enumerate(zip(rows, self._candidates(ranked, rows, top_k), strict=True)):
            for place, answer in found:
                if attention := ranked.attention(question, place):
                    answer["attention"] = attention
            answers.append(_best_first([answer for _, answer in found], row.question)[:top_k])
        return answers

    def _candidates(self, ranked: Ranked, rows: list[Asked], top_k: int | None) -> list[list[tuple[int, Answer]]]:
        """Each question's answers, with their places in the ranking."""
        if self.settings.needs_choices:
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

    def _batcher(self, rows: list[Asked]) -> Batcher:
        reads, texts = self.settings.reads, dict[str, int]()

        def ids(column: Iterable[str]) -> list[int]:
            return [texts.setdefault(text.strip(), len(texts)) for text in column]

        images, image_index = self._images.features([row.image for row in rows]) if reads.image else (None, None)
        questions = Questions(
            question=np.array(ids(row.question for row in rows)) if reads.question else None,
            story=np.array(ids(row.story for row in rows)) if reads.story else None,
            image=image_index,
            choices=Ragged.from_lists(ids(row.choices) for row in rows) if self.settings.needs_choices else None,
        )
        features = TextFeatures(list(texts), self.trained.preprocessing, self._texts)
        return Batcher(self.settings, questions, features.encoded(), images)


def _choice(text: str, probability: float | None) -> Answer:
    return {"answer": text, "score": probability or 0.0, "sayable": probability is not None}


def _best_first(answers: list[Answer], question: str) -> list[Answer]:
    """Equal scores go by a hash, or the order of the choices would leak into the answer."""

    def rank(answer: Answer) -> tuple[float, bytes]:
        return -float(f"{answer['score']:.5e}"), digest(question + answer["answer"])

    return sorted(answers, key=rank)
