"""DAQUAR."""

import re
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from zipfile import ZipFile

from lightning_vqa.errors import NoImages, UserError
from lightning_vqa.files import cache_folder, cached, fingerprint, stamp
from lightning_vqa.sources.base import Row, Source
from lightning_vqa.sources.images import FolderImages, Images, ZipImages
from lightning_vqa.sources.published import Published

_HOME = "https://datasets.d2.mpi-inf.mpg.de/mateusz14visual-turing"
QUESTIONS = {split: (f"{_HOME}/qa.894.raw.{split}.txt", f"qa.894.raw.{split}.txt") for split in ("train", "test")}
IMAGES = f"{_HOME}/nyu_depth_images.tar", "nyu_depth_images"
# Most questions end "in the image3 ?", and the rest word it otherwise.
_PHOTO = re.compile(r"(?:\b(?:in|on|of) )?(?:\b(?:the|this) )?(image\d+)")


@dataclass
class DAQUAR(Published):
    """DAQUAR (Malinowski and Fritz 2014): open-ended questions on indoor photos, with train and test splits.

    Args:
        mirror: A URL that holds the official files, to use in place of the publisher's.
    """

    mirror: str | None = None

    title = "DAQUAR"
    image_encoder = Source.image_encoder
    text_encoder = Source.text_encoder

    def rows(self, root: Path | None, choices: bool) -> Iterator[Row]:
        """Each question, less the name of its photo. A list of objects stays one answer."""
        if choices:
            raise UserError("DAQUAR is open-ended. Use `recipe=conf/best_open.yaml`.")
        for split, file in QUESTIONS.items():
            path = self.locate(root, *file)
            lines = [" ".join(line.split()) for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
            if not lines or len(lines) % 2 or not all(map(_PHOTO.search, lines[::2])):
                raise UserError(f"{path} does not alternate questions and answers. Get it again from {file[0]}.")
            for number, (question, answer) in enumerate(zip(lines[::2], lines[1::2], strict=True)):
                yield {
                    "split": split,
                    "id": f"{split}-{number}",
                    "image": f"{_PHOTO.findall(question)[0]}.png",
                    "question": " ".join(_PHOTO.sub("", question).replace("_", " ").split()).replace(" ?", "?"),
                    "answers": [", ".join(part.strip() for part in answer.replace("_", " ").split(","))],
                }

    def version(self, root: Path | None, choices: bool) -> list[str]:
        """The stamps of the question files."""
        return [stamp(self.locate(root, *file)) for file in QUESTIONS.values()]

    def images(self, root: Path | None) -> Images:
        """The photos, in their archive or unpacked."""
        path = self.locate(root, *IMAGES, NoImages)
        if path.is_dir():
            return FolderImages(path)
        copy = cache_folder("unpacked") / f"{fingerprint(stamp(path))}.zip"
        return cached(copy, lambda scratch: _as_zip(path, scratch), ZipImages)

    def offers_choices(self, root: Path | None) -> bool:
        """No question has any."""
        return False

    def key_files(self) -> list[tuple[str, str]]:
        """The two question files."""
        return list(QUESTIONS.values())

    def downloads(self) -> dict[str, float]:
        """The questions and the photos."""
        return {url: 0.001 for url, _ in QUESTIONS.values()} | {IMAGES[0]: 0.5}


def _as_zip(tar: Path, path: Path) -> None:
    """A tar file can only be read from its start, and a zip in any order."""
    try:
        with tarfile.open(tar) as archive, ZipFile(path, "w") as copy:
            for member in archive:
                if member.isfile() and (content := archive.extractfile(member)):
                    copy.writestr(PurePosixPath(member.name).name, content.read())
    except (tarfile.TarError, EOFError) as error:
        raise UserError(f"{tar} is cut off or damaged. Get it again from {IMAGES[0]}.") from error
