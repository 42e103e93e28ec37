"""The bAbI tasks: questions about short stories, with no images."""

import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lightning_vqa.errors import NoImages, UserError
from lightning_vqa.files import stamp
from lightning_vqa.sources.base import Row
from lightning_vqa.sources.images import Images
from lightning_vqa.sources.published import Published

ARCHIVE = "https://s3.amazonaws.com/text-datasets/babi_tasks_1-20_v1-2.tar.gz", "tasks_1-20_v1-2"


@dataclass
class Babi(Published):
    """bAbI v1.2 (Weston et al. 2015), with train and test splits.

    Args:
        task: The task's number, 1 to 20.
        variant: 1,000 or 10,000 training questions.
        mirror: A URL that holds the official files, to use in place of the publisher's.
    """

    task: int = 1
    variant: Literal["en", "en-10k"] = "en-10k"
    mirror: str | None = None

    title = "bAbI"
    text_encoder = "train"
    safe_options = ("task", "variant")

    def rows(self, root: Path | None, choices: bool) -> Iterator[Row]:
        """Each question with the story so far. The questions of one story are a group."""
        for split in ("train", "test"):
            story: list[str] = []
            for position, line in enumerate(self._read(self.locate(root, *ARCHIVE), split).splitlines()):
                number, _, text = line.partition(" ")
                if number == "1":
                    story, group = [], f"{split}-{position}"
                if "\t" not in text:
                    story.append(text)
                    continue
                question, answer, _ = text.split("\t")
                yield {
                    "split": split,
                    "id": f"{split}-{position}",
                    "group": group,
                    "story": " ".join(story),
                    "question": question.strip(),
                    "answers": [answer],
                }

    def version(self, root: Path | None, choices: bool) -> list[str]:
        """The stamps of the archive or its unpacked files."""
        path = self.locate(root, *ARCHIVE)
        return [stamp(file) for file in (path, *sorted(path.glob("*/*.txt")))]

    def images(self, root: Path | None) -> Images:
        """There are none."""
        raise NoImages("bAbI has stories and no images. Use `recipe=conf/paper/masuda/story.yaml`.")

    def key_files(self) -> list[tuple[str, str]]:
        """The one archive."""
        return [ARCHIVE]

    def offers_choices(self, root: Path | None) -> bool:
        """No task has any."""
        return False

    def downloads(self) -> dict[str, float]:
        """The one archive."""
        return {ARCHIVE[0]: 0.01}

    def _read(self, path: Path, split: str) -> str:
        pattern = f"{self.variant}/qa{self.task}_*_{split}.txt"
        if path.is_dir():
            for file in path.glob(pattern):
                return file.read_text(encoding="utf-8")
        else:
            try:
                with tarfile.open(path) as archive:
                    for member in archive:
                        if Path(member.name).match(pattern) and (content := archive.extractfile(member)):
                            return content.read().decode()
            except (tarfile.TarError, EOFError) as error:
                raise UserError(f"{path} is cut off or damaged. Get it again from {ARCHIVE[0]}.") from error
        raise UserError(f"{path} has no file {pattern}.")
