"""Reading image bytes by name, from folders, zip files and table cells."""

import zipfile
import zlib
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from lightning_vqa.chunking import chunks
from lightning_vqa.errors import UserError
from lightning_vqa.files import stamp

PART_SIZE = 128
_READ_ERRORS = (OSError, KeyError, zipfile.BadZipFile, zlib.error)


class Images(ABC):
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
    def content(self, name: str) -> bytes: ...

    def read(self, names: Sequence[str]) -> Iterator[tuple[str, bytes | None]]:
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
        paths = [folder / name for folder in self.folders]
        return next((path for path in paths if path.is_file()), paths[0])

    def locator(self, name: str) -> str | None:
        try:
            return stamp(self.path(name))
        except (OSError, ValueError):
            return None

    def content(self, name: str) -> bytes:
        return self.path(name).read_bytes()


class ZipImages(FileImages):
    def __init__(self, path: Path) -> None:
        self.archive = open_zip(path)

    def locator(self, name: str) -> str | None:
        member = self.archive.NameToInfo.get(name)
        return None if member is None else f"zip:{name}:{member.file_size}:{member.CRC}"

    def content(self, name: str) -> bytes:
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
        return self._home(name).locator(name)

    def content(self, name: str) -> bytes:
        return self._home(name).content(name)


class CellImages(Images):
    """Images held in the cells of streamed shards, named `<shard>#<row>`."""

    def __init__(self, shards: Mapping[str, Callable[[], Iterator[tuple[int, Any]]]], version: str) -> None:
        self.shards = shards
        self.version = version

    def locator(self, name: str) -> str:
        return f"{self.version}:{name}"

    def parts(self, names: Sequence[str]) -> list[Sequence[str]]:
        by_shard = defaultdict(list)
        for name in names:
            by_shard[name.rpartition("#")[0]].append(name)
        return list(by_shard.values())

    def read(self, names: Sequence[str]) -> Iterator[tuple[str, bytes | None]]:
        for part in self.parts(names):
            shard, wanted = part[0].rpartition("#")[0], set(part)
            for number, cell in self.shards[shard]():
                if (name := f"{shard}#{number}") in wanted:
                    wanted.remove(name)
                    yield name, cell_bytes(cell)
                    if not wanted:
                        break


def cell_bytes(cell: Any) -> bytes | None:
    if isinstance(cell, list):
        return cell_bytes(cell[0]) if len(cell) == 1 else None
    if not isinstance(cell, dict):
        return cell
    if cell.get("bytes") is None and cell.get("path"):
        from datasets.utils.file_utils import xopen

        with suppress(*_READ_ERRORS), xopen(cell["path"], "rb") as file:
            return file.read()
    return cell.get("bytes")


def open_zip(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise UserError(f"{path} is cut off or is not a zip file. Delete it and fetch it again.") from error
