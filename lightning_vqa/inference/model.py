"""The object that answers questions. It imports neither Lightning, `datasets`, gensim nor W&B."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import Any

import torch
from PIL import Image

from lightning_vqa.chunking import chunks
from lightning_vqa.errors import UserError
from lightning_vqa.files import read_json
from lightning_vqa.hardware import default_device
from lightning_vqa.hub import remote
from lightning_vqa.inference.abstention import Level
from lightning_vqa.inference.answering import Answer, Answerer
from lightning_vqa.inference.asked import FIELDS, checked, pipeline_rows
from lightning_vqa.inference.bundle import save_encoders
from lightning_vqa.inference.folder import files_of, load_model, run_of, save_model
from lightning_vqa.inference.projections import LastProjections
from lightning_vqa.inference.recent import ImageInput, RecentImages, RecentTexts
from lightning_vqa.inference.trained import Trained
from lightning_vqa.networks import Network

_MOST_SUGGESTIONS = 50
_BATCH_SIZE = 256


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
        images = RecentImages(trained.preprocessing, self.device)
        self._answerer = Answerer(trained, self.device, images.features, RecentTexts(self.device))
        self._projections = LastProjections()
        self._lock = Lock()

    def __repr__(self) -> str:
        return f"VQAModel({self.settings}, trained on {self.trained.dataset!r})"

    def __reduce__(self) -> tuple:
        return type(self), (self.trained, self.device, self.run)  # A copy loads its own encoders when first asked.

    def __call__(
        self,
        image: ImageInput | dict[str, Any] | Sequence | None = None,
        question: str | Sequence[str] | None = None,
        *,
        top_k: int | None = None,
        **more: Any,
    ) -> list[Answer] | list[list[Answer]]:
        """`answer`, called as a pipeline of transformers is.

        The first argument may be a dict with `image` and `question`, or a list of those. With a list of images or of
        questions, each question is asked of each image. Lists give a list of results.
        """
        rows, is_one = pipeline_rows(image, question, more)
        columns: list[list[Any]] = [[row.get(field) for row in rows] for field in FIELDS]
        images, questions, choices, stories = columns
        answers = self.answer_batch(images, questions, choices, stories=stories, top_k=top_k)
        return answers[0] if is_one else answers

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

        A score is the probability of being right, calibrated on validation data. `"abstain"` is None, or else why
        the answers should not be used: `"unfamiliar image"`, `"unfamiliar question"` or `"unsure"`. An open-ended
        model adds `"sayable"` to each choice, and a grounded one adds `"attention"`, a square grid over the image.
        """
        listed = None if choices is None else [choices]
        return self.answer_batch([image], [question], listed, stories=[story] if story else None, top_k=top_k)[0]

    def answer_batch(
        self,
        images: Sequence[ImageInput | None] | None,
        questions: Sequence[str],
        choices: Sequence[Sequence[str] | None] | None = None,
        *,
        stories: Sequence[str | None] | None = None,
        top_k: int | None = None,
    ) -> list[list[Answer]]:
        """`answer` for many questions, given one image, list of choices or story for each."""
        if top_k is not None and top_k < 1:
            raise UserError("`top_k` must be at least 1.")
        rows = checked(self.settings, images, questions, choices, stories)
        # Questions about one photo go together, so that it is encoded once.
        order = sorted(range(len(rows)), key=lambda row: RecentImages.identity(rows[row].image))
        answers: dict[int, list[Answer]] = {}
        with self._lock, torch.inference_mode(), self._projections if len(rows) == 1 else nullcontext():
            for part in chunks(order, _BATCH_SIZE):
                answers.update(zip(part, self._answerer.answers([rows[row] for row in part], top_k), strict=True))
        return [answers[row] for row in range(len(rows))]

    def warm_up(self) -> None:
        """Load the frozen encoders now, which otherwise happens at the first question."""
        choices = ["yes", "no"] if self.settings.needs_choices else None
        self.answer(Image.radial_gradient("L"), "Is it ready?", choices, story="It is.")

    def suggest(self, image: ImageInput, count: int = 5, *, seed: int = 0) -> list[dict[str, Any]]:
        """Up to `count` questions about an image in the style of the training data, each with its answer and score.

        It takes an open-ended language model. Nobody has checked the pairs, so each has `"written_by": "model"`.
        """
        if not 1 <= count <= _MOST_SUGGESTIONS:
            raise UserError(f"`count` must be from 1 to {_MOST_SUGGESTIONS}.")
        if self.settings.needs_choices or not self.settings.base_model:
            raise UserError(
                "Only an open-ended language model suggests questions. Train one with `recipe=conf/vlm.yaml` and "
                "`model.network.choices=false`."
            )
        (row,) = checked(self.settings, [image], ["?"], None, None)
        with self._lock, torch.inference_mode():
            questions = self._answerer.questions(row, count, seed)
        answers = self.answer_batch([image] * len(questions), questions)
        pairs = zip(questions, answers, strict=True)
        return [{"question": question, **best, "written_by": "model"} for question, (best, *_) in pairs]

    def set_target_accuracy(self, accuracy: float | None) -> Level | None:
        """Mark answers as unsure, so that this share of the others is right. The target is saved with the model.

        Returns:
            The least score that this takes, with the `share` of validation questions that are still answered and
            their `accuracy`. With None as the target, no score is too low.
        """
        abstention = replace(self.trained.abstention, target_accuracy=accuracy)
        level = abstention.level  # Refuses a target that is out of reach, before anything changes.
        self.trained = replace(self.trained, abstention=abstention)
        self._answerer = replace(self._answerer, trained=self.trained)
        return level

    def save_pretrained(self, folder: str | Path, *, with_encoders: bool = False, overwrite: bool = False) -> None:
        """Write the model and its card.

        Args:
            folder: Where to write.
            with_encoders: Save the frozen encoders too, so that the folder answers with no network.
            overwrite: Replace another model, or an edited card.
        """
        save_model(self.trained, Path(folder).expanduser(), overwrite)
        if with_encoders:
            save_encoders(self.trained.preprocessing, Path(folder).expanduser(), self.settings.base_model)

    def push_to_hub(self, repo_id: str, *, private: bool = True, token: str | None = None) -> str:
        """Upload the model and its card, and return the repo's address."""
        if self.settings.holds_examples:
            raise UserError("This network holds a vector of every training photo, so it is not uploaded.")
        return remote.push(lambda full_id: files_of(self.trained, full_id), repo_id, private, token)
