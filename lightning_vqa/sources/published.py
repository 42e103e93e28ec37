"""Data sets that come as archives from their publishers."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ijson

from lightning_vqa.errors import NoImages, UserError
from lightning_vqa.files import cache_folder
from lightning_vqa.sources.base import Source
from lightning_vqa.sources.download import download
from lightning_vqa.sources.images import FileImages, FolderImages, ZipImages, open_zip


class Published(Source):
    """Finds each official file under `root`, zipped or unpacked, or downloads it when there is no root."""

    image_encoder = "torchvision/resnet101,crop"
    text_encoder = "google-news"
    mirror: str | None

    def find(self, root: Path | None, url: str, member: str) -> Path | None:
        """The unpacked `member` of the archive at `url`, or else the archive."""
        archive = url.rpartition("/")[2]
        if root is None:
            url = f"{self.mirror.rstrip('/')}/{archive}" if self.mirror else url
            return download(url, cache_folder("downloads") / archive)
        # Desktop tools unpack into a folder named after the archive.
        places = (root / archive.partition(".")[0] / member, root / member, root / archive)
        return next((path for path in places if path.exists()), None)

    def locate(self, root: Path | None, url: str, member: str, error: type[UserError] = UserError) -> Path:
        if path := self.find(root, url, member):
            return path
        raise error(
            f"{self.title} needs {url.rpartition('/')[2]}, or its unpacked {member}, in {root}. "
            f"Get it from {url}, or leave out --data.root to download everything."
        )

    def records(self, root: Path | None, url: str, member: str, field: str) -> Iterator[dict[str, Any]]:
        """Stream the list under `field` of a JSON file, which may be far larger than memory when parsed."""
        path = self.locate(root, url, member)
        try:
            with open_zip(path).open(member) if path.suffix == ".zip" else path.open("rb") as file:
                yield from ijson.items(file, f"{field}.item")
        except (KeyError, ijson.JSONError) as error:
            raise UserError(f"{path} does not hold a whole {member}. Get it again from {url}.") from error

    def image_folder(self, root: Path | None, url: str, folder: str) -> FileImages:
        path = self.locate(root, url, folder, NoImages)
        return FolderImages(path.parent) if path.is_dir() else ZipImages(path)
