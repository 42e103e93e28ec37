"""VQA v1 and v2, from the official files."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from sys import intern
from typing import Literal

from lightning_vqa.errors import UserError
from lightning_vqa.files import stamp
from lightning_vqa.sources.base import Row
from lightning_vqa.sources.images import Images, SpreadImages
from lightning_vqa.sources.published import Published

TEXT_URL = "https://s3.amazonaws.com/cvmlp/vqa/mscoco/vqa"
IMAGES_URL = "https://s3.amazonaws.com/images.cocodataset.org/zips"  # COCO's own host fails certificate checks.
SUBSETS = {"train": "train2014", "val": "val2014", "test": "test2015", "test-dev": "test-dev2015"}
IMAGE_GB = {"train2014": 13.5, "val2014": 6.6, "test2015": 13.3}


@dataclass
class VQA(Published):
    """VQA on real images (Antol et al. 2015; Goyal et al. 2017): ten answers a question, and no test labels.

    Args:
        release: 1 has both tasks, with 18 choices a question. 2 is open-ended only.
        test: Whether to predict the test splits for the evaluation server.
        mirror: A URL that holds the official files, to use in place of the publisher's.
    """

    release: Literal[1, 2] = 1
    test: bool = True
    mirror: str | None = None

    title = "VQA"
    results_format = "vqa"
    safe_options = ("release", "test")

    def rows(self, root: Path | None, choices: bool) -> Iterator[Row]:
        """Each question, joined to its annotation by id."""
        for split in self._splits(root, choices):
            labels = None if split.startswith("test") else self._labels(root, split)
            folder = SUBSETS[split].replace("-dev", "")
            for record in self.records(root, *self._questions_file(split, choices), "questions"):
                number = int(record["question_id"])
                row = {
                    "split": split,
                    "id": str(number),
                    "image": f"{folder}/COCO_{folder}_{int(record['image_id']):012}.jpg",
                    "question": record["question"],
                    "choices": (options := record.get("multiple_choices")),
                }
                if labels is not None:
                    if number not in labels:
                        raise UserError(f"{self._annotations_file(split)[1]} lacks question {row['id']}.")
                    right, row["type"], *row["answers"] = labels[number]
                    row["label"] = options.index(right) if options and right in options else None
                yield row

    def version(self, root: Path | None, choices: bool) -> list[str]:
        """The stamps of the question and annotation files."""
        files = [self._questions_file(split, choices) for split in self._splits(root, choices)]
        return [stamp(self.locate(root, *file)) for file in [*files, *self.key_files()]]

    def images(self, root: Path | None) -> Images:
        """COCO's photos, zipped or unpacked."""
        return SpreadImages(lambda folder: self.image_folder(root, f"{IMAGES_URL}/{folder}.zip", folder))

    def offers_choices(self, root: Path | None) -> bool:
        """Only the first release has choices, in files of their own."""
        return self.release == 1 and (root is None or bool(self.find(root, *self._questions_file("train", True))))

    def scoring(self, choices: bool) -> str:
        """Both tasks use the official ten-answer accuracy."""
        return "vqa"

    def key_files(self) -> list[tuple[str, str]]:
        """The annotations of train and val."""
        return [self._annotations_file(split) for split in ("train", "val")]

    def downloads(self) -> dict[str, float]:
        """The questions, annotations and photos of each split."""
        splits = ["train", "val", "test"][: 3 if self.test else 2]
        text = [self._questions_file(split, False) for split in splits] + [*map(self._annotations_file, splits[:2])]
        images = {f"{IMAGES_URL}/{SUBSETS[split]}.zip": IMAGE_GB[SUBSETS[split]] for split in splits}
        return {url: 0.02 for url, _ in text} | images

    def _splits(self, root: Path | None, choices: bool) -> list[str]:
        if choices and self.release == 2:
            raise UserError("VQA v2 has no choices. Use an open-ended recipe, such as `recipe=conf/lstm.yaml`.")
        tests = ("test", "test-dev") if self.test else ()
        return ["train", "val", *(split for split in tests if self.find(root, *self._questions_file(split, choices)))]

    def _labels(self, root: Path | None, split: str) -> dict[int, tuple[str, ...]]:
        return {
            int(record["question_id"]): (
                intern(record["multiple_choice_answer"]),
                intern(record["answer_type"]),
                *(intern(answer["answer"]) for answer in record["answers"]),
            )
            for record in self.records(root, *self._annotations_file(split), "annotations")
        }

    @property
    def _prefix(self) -> str:
        return "v2_" if self.release == 2 else ""

    def _questions_file(self, split: str, choices: bool) -> tuple[str, str]:
        task = "MultipleChoice" if choices else "OpenEnded"
        return (
            f"{TEXT_URL}/{self._prefix}Questions_{split.removesuffix('-dev').title()}_mscoco.zip",
            f"{self._prefix}{task}_mscoco_{SUBSETS[split]}_questions.json",
        )

    def _annotations_file(self, split: str) -> tuple[str, str]:
        return (
            f"{TEXT_URL}/{self._prefix}Annotations_{split.title()}_mscoco.zip",
            f"{self._prefix}mscoco_{SUBSETS[split]}_annotations.json",
        )
