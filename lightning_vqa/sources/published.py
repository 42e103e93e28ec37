"""Data sets that come as archives from their publishers."""

from abc import abstractmethod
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

    @abstractmethod
    def key_files(self) -> list[tuple[str, str]]:
        """The URL and member of each file that the data set is known by."""

    def is_at(self, path: Path) -> bool:
        """Whether a path is this data set's folder, or one of the files that it is known by."""
        found = [self.find(path, *file) for file in self.key_files()]
        return all(found) and (path.is_dir() or path.absolute() in found)

    def find(self, root: Path | None, url: str, member: str) -> Path | None:
        """The unpacked `member` of the archive at `url`, or else the archive."""
        archive = url.rpartition("/")[2]
        if root is None:
            url = f"{self.mirror.rstrip('/')}/{archive}" if self.mirror else url
            return download(url, cache_folder("downloads") / archive)
        if root.is_file() or root.name == member:  # One of the files was given, in place of their folder.
            root = root.absolute().parent
        # Desktop tools unpack into a folder named after the archive.
        places = (root / archive.partition(".")[0] / member, root / member, root / archive)
        return next((path for path in places if path.exists()), None)

    def locate(self, root: Path | None, url: str, member: str, error: type[UserError] = UserError) -> Path:
        """As `find`, with an error that says where to get a file that is not there."""
        if path := self.find(root, url, member):
            return path
        raise error(
            f"{self.title} needs {url.rpartition('/')[2]}, or its unpacked {member}, in {root}. "
            f"Get it from {url}, or leave out `data.root` to download everything."
        )

    def records(self, root: Path | None, url: str, member: str, field: str) -> Iterator[dict[str, Any]]:
        """Stream the list under `field` of a JSON file, which may be far larger than memory when parsed."""
        path = self.locate(root, url, member)

        class Record(dict):
            def __missing__(self, key: str) -> None:
                raise UserError(f"A record in {path} has no {key!r}. Get the file again from {url}.")

        try:
            with open_zip(path).open(member) if path.suffix == ".zip" else path.open("rb") as file:
                yield from ijson.items(file, f"{field}.item", map_type=Record)
        except (KeyError, ijson.JSONError) as error:
            raise UserError(f"{path} does not hold a whole {member}. Get it again from {url}.") from error

    def image_folder(self, root: Path | None, url: str, folder: str) -> FileImages:
        """The reader of one archive of images, or of its unpacked folder."""
        path = self.locate(root, url, folder, NoImages)
        return FolderImages(path.parent) if path.is_dir() else ZipImages(path)
