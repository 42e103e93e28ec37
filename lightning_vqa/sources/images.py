"""Reading image bytes by name, from folders, zip files and table cells."""

import os
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from lightning_vqa.chunking import chunks
from lightning_vqa.errors import UserError
from lightning_vqa.files import stamp
from lightning_vqa.tables.image_cells import image_bytes

PART_SIZE = 128
_READ_ERRORS = (OSError, KeyError, zipfile.BadZipFile, zlib.error)


class Images(ABC):
    """A data set's images, by name."""

    @abstractmethod
    def locator(self, name: str) -> str | None:
        """A cheap fact that changes whenever the image does, or None if it is missing."""

    @abstractmethod
    def read(self, names: Sequence[str]) -> Iterator[tuple[str, bytes | None]]:
        """Each name with its bytes, or None if they cannot be read."""

    def parts(self, names: Sequence[str]) -> list[Sequence[str]]:
        """The names in pieces that one process reads efficiently."""
        return list(chunks(names, PART_SIZE))


class FileImages(Images):
    """Images that can be read one at a time, in any order."""

    @abstractmethod
    def content(self, name: str) -> bytes:
        """An image's bytes. Raises if they cannot be read."""

    def read(self, names: Sequence[str]) -> Iterator[tuple[str, bytes | None]]:
        """Each name with its bytes, or None if they cannot be read."""
        for name in names:
            content = None
            with suppress(*_READ_ERRORS):
                content = self.content(name)
            yield name, content


class FolderImages(FileImages):
    """Files named relative to the first of some folders that has them."""

    def __init__(self, *folders: Path) -> None:
        self.folders = folders

    def path(self, name: str) -> Path:
        """Where an image is, or else where it was first sought."""
        paths = [folder / name for folder in self.folders]
        return next((path for path in paths if path.is_file()), paths[0])

    def locator(self, name: str) -> str | None:
        """The file's path, size and times, or None if it is missing."""
        try:
            return stamp(self.path(name))
        except (OSError, ValueError):
            return None

    def content(self, name: str) -> bytes:
        """The file's bytes."""
        return self.path(name).read_bytes()


class ZipImages(FileImages):
    """The members of one zip file."""

    def __init__(self, path: Path) -> None:
        self.archive = open_zip(path)

    def locator(self, name: str) -> str | None:
        """The member's name, size and checksum, or None if it is missing."""
        member = self.archive.NameToInfo.get(name)
        return None if member is None else f"zip:{name}:{member.file_size}:{member.CRC}"

    def content(self, name: str) -> bytes:
        """The member's bytes."""
        return self.archive.read(name)


class SpreadImages(FileImages):
    """Images spread over several archives or folders, by the first part of their names. Each opens on first use."""

    def __init__(self, open_folder: Callable[[str], FileImages]) -> None:
        self._open_folder = open_folder
        self._opened: dict[str, FileImages] = {}

    def _home(self, name: str) -> FileImages:
        folder = name.partition("/")[0]
        if folder not in self._opened:
            self._opened[folder] = self._open_folder(folder)
        return self._opened[folder]

    def locator(self, name: str) -> str | None:
        """The locator that the image's own archive or folder gives."""
        return self._home(name).locator(name)

    def content(self, name: str) -> bytes:
        """The image's bytes."""
        return self._home(name).content(name)


class CellImages(Images):
    """Images held in the cells of streamed shards, named `<shard>#<row>`.

    Args:
        cells: Given a shard, yields each row's number and image.
        versions: For each shard, something that changes whenever its images do.
    """

    def __init__(self, cells: Callable[[str], Iterator[tuple[int, Any]]], versions: Mapping[str, str]) -> None:
        self.cells = cells
        self.versions = versions

    def locator(self, name: str) -> str:
        """The name, with its shard's version."""
        return f"{self.versions.get(name.rpartition('#')[0])}:{name}"

    def parts(self, names: Sequence[str]) -> list[Sequence[str]]:
        """The names by shard."""
        by_shard = defaultdict(list)
        for name in names:
            by_shard[name.rpartition("#")[0]].append(name)
        return list(by_shard.values())

    def read(self, names: Sequence[str]) -> Iterator[tuple[str, bytes | None]]:
        """Each name with its bytes, in the shards' order. A shard is read only as far as is needed."""
        for part in self.parts(names):
            shard, wanted = part[0].rpartition("#")[0], set(part)
            for number, image in self.cells(shard) if shard in self.versions else ():
                if (name := f"{shard}#{number}") in wanted:
                    wanted.remove(name)
                    yield name, image_bytes(image)
                    if not wanted:
                        break
            yield from ((name, None) for name in part if name in wanted)


def open_zip(path: Path) -> zipfile.ZipFile:
    """A zip file, which is kept open because its list of members is slow to read. Do not close it."""
    return _opened(path, stamp(path), os.getpid())  # Processes that shared one handle would move its position.


@lru_cache(maxsize=8)
def _opened(path: Path, version: str, process: int) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise UserError(f"{path} is cut off or is not a zip file. Delete it and fetch it again.") from error
