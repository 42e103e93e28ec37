"""easy-VQA, the starter set."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import easy_vqa

from lightning_vqa.errors import UserError
from lightning_vqa.files import read_json, stamp
from lightning_vqa.sources.base import Row, Source
from lightning_vqa.sources.images import FolderImages, Images

SPLITS = ("train", "test")


@dataclass
class EasyVQA(Source):
    """easy-VQA (Zhou 2020): one coloured shape a picture, from the `easy-vqa` package. All 13 answers are choices."""

    title = "easy-VQA"
    image_encoder = "timm/resnet18.a1_in1k,size=64"
    text_encoder = "train"
    publishes_order = False

    def rows(self, root: Path | None, choices: bool) -> Iterator[Row]:
        """The train and test questions."""
        folder = _folder(root)
        options = (folder / "answers.txt").read_text(encoding="utf-8").split()
        for split in SPLITS:
            for number, (question, answer, image) in enumerate(read_json(folder / split / "questions.json")):
                yield {
                    "split": split,
                    "id": f"{split}-{number}",
                    "image": f"{split}/images/{image}.png",
                    "question": question,
                    "choices": options,
                    "label": options.index(answer),
                    "answers": [answer],
                    "type": "yes/no" if answer in ("yes", "no") else "colour" if "color" in question else "shape",
                }

    def version(self, root: Path | None, choices: bool) -> list[str]:
        """The stamps of the question files."""
        return [stamp(_folder(root) / split / "questions.json") for split in SPLITS]

    def offers_choices(self, root: Path | None) -> bool:
        """Every answer is offered for every question."""
        return True

    def images(self, root: Path | None) -> Images:
        """The pictures beside the questions."""
        return FolderImages(_folder(root))


def _folder(root: Path | None) -> Path:
    folder = root or Path(easy_vqa.__file__).parent / "data"
    if not (folder / "answers.txt").exists():
        raise UserError(
            f"{folder} is not easy-VQA, the default data set. For your own table, give its path as the data, or set "
            "`data.source=Table`."
        )
    return folder
