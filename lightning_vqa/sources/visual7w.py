"""Visual7W Telling."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lightning_vqa.files import stamp
from lightning_vqa.sources.base import Row
from lightning_vqa.sources.images import Images
from lightning_vqa.sources.published import Published

QUESTIONS = "https://ai.stanford.edu/~yukez/papers/resources/dataset_v7w_telling.zip", "dataset_v7w_telling.json"
IMAGES = "http://vision.stanford.edu/yukezhu/visual7w_images.zip", "images"


@dataclass
class Visual7W(Published):
    """Visual7W Telling (Zhu et al. 2016): four choices a question, and labelled train, val and test splits.

    Args:
        mirror: A URL that holds the official files, to use in place of the publisher's.
    """

    mirror: str | None = None

    title = "Visual7W Telling"
    results_format = "visual7w"
    publishes_order = False

    def rows(self, root: Path | None, choices: bool) -> Iterator[Row]:
        """Each question, with its choices in an order that its id fixes."""
        for image in self.records(root, *QUESTIONS, "images"):
            for pair in image["qa_pairs"]:
                # The file keeps the right answer apart from the wrong ones, so any fixed order would leak it.
                options = [pair["answer"], *pair["multiple_choices"]]
                order = random.Random(int(pair["qa_id"])).sample(range(len(options)), len(options))
                yield {
                    "split": image["split"],
                    "id": str(int(pair["qa_id"])),
                    "image": f"images/{image['filename']}",
                    "question": pair["question"],
                    "choices": [options[index] for index in order],
                    "label": order.index(0),
                    "answers": [pair["answer"]],
                    "type": pair["type"],
                }

    def version(self, root: Path | None, choices: bool) -> str:
        """The stamp of the question file."""
        return stamp(self.locate(root, *QUESTIONS))

    def images(self, root: Path | None) -> Images:
        """The photos, zipped or unpacked."""
        return self.image_folder(root, *IMAGES)

    def offers_choices(self, root: Path | None) -> bool:
        """Every question has four."""
        return True

    def key_files(self) -> list[tuple[str, str]]:
        """The question file."""
        return [QUESTIONS]

    def downloads(self) -> dict[str, float]:
        """The questions and the photos."""
        return {QUESTIONS[0]: 0.01, IMAGES[0]: 2}
