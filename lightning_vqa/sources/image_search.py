"""Reading the images that a table names, from folders and zip files, and searching for those that are elsewhere."""

import os
import posixpath
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from lightning_vqa.sources.image_matching import THROUGH_A_ZIP, candidate_files, choose_files
from lightning_vqa.sources.images import FolderImages, ZipImages, open_zip
from lightning_vqa.tables.folders import is_hidden, walk
from lightning_vqa.tables.image_cells import IMAGE_SUFFIXES

_DEPTH = 5
_MOST_FOLDERS = 100_000  # A table in a home folder must not start a search of the whole disk.


class SearchedImages(FolderImages):
    """Files named from the first of some folders that has them. A path may lead through a zip file.

    Args:
        folders: Where paths start.
        under: The folder or zip to search for images that are not at their paths.
    """

    def __init__(self, *folders: Path, under: Path | None = None) -> None:
        super().__init__(*folders)
        self.under = under
        self._archives: dict[tuple[str, int], ZipImages | None] = {}

    def locator(self, name: str) -> str | None:
        """What changes whenever the file or the zip's member does, or None if it is missing."""
        for archive, member in self._members(name):
            return archive.locator(member)
        return super().locator(name)

    def content(self, name: str) -> bytes:
        """The image's bytes."""
        for archive, member in self._members(name):
            return archive.content(member)
        return super().content(name)

    def image(self, name: str) -> Path | bytes:
        """The image's path, or its bytes if it is in a zip."""
        return self.content(name) if any(self._members(name)) else self.path(name)

    def with_paths(self, table: pa.Table) -> pa.Table:
        """The table, with the path of each image that had to be searched for. Missing ones keep their names."""
        names = pc.unique(table["image"]).drop_null().to_pylist()
        lost = self._lost(names)
        if not lost or self.under is None:
            return table
        candidates = candidate_files(lost, list(_files_under(self.under)), all_lost=len(lost) == len(names))
        if not candidates:
            return table
        start = Path(os.path.relpath(self.under, self.folders[0])).as_posix()
        found = choose_files(candidates, *(table[column].to_pylist() for column in ("image", "id", "split")))
        paths = [name if path is None else posixpath.normpath(f"{start}/{path}") for name, path in found]
        return table.set_column(table.schema.get_field_index("image"), "image", pa.array(paths, pa.string()))

    def _lost(self, names: list[str]) -> list[str]:
        """The names that are not paths of files. One listing of a folder is far quicker than a look for each."""

        @cache
        def listing(parent: str) -> set[str]:
            return {name for folder in self.folders for name in _file_names(folder / parent)}

        parts = (name.rpartition("/") for name in names)
        unlisted = [parent + slash + base for parent, slash, base in parts if base not in listing(parent + slash)]
        in_zip = THROUGH_A_ZIP.match(f"{self.folders[0].as_posix()}/")
        return [name for name in unlisted if not (in_zip and any(self._members(name)))]

    def _members(self, name: str) -> Iterator[tuple[ZipImages, str]]:
        for folder in self.folders:
            through = THROUGH_A_ZIP.fullmatch(posixpath.normpath(posixpath.join(folder.as_posix(), name)))
            if through and (archive := self._archive(through[1])) and archive.locator(through[2]):
                yield archive, through[2]

    def _archive(self, path: str) -> ZipImages | None:
        key = path, os.getpid()
        if key not in self._archives:
            self._archives[key] = ZipImages(Path(path)) if Path(path).is_file() else None
        return self._archives[key]


def _file_names(folder: Path) -> list[str]:
    with suppress(OSError, ValueError), os.scandir(folder) as listing:
        return [entry.name for entry in listing if not entry.is_dir()]
    return []


def _files_under(root: Path) -> Iterator[str]:
    """The images in a folder and the zips at its top, or in one zip."""
    if root.is_file():
        yield from _zipped_images(root)
        return
    for _, (prefix, names) in zip(range(_MOST_FOLDERS), walk(root, _DEPTH), strict=False):
        yield from (prefix + name for name in _images_among(sorted(names)))
        for name in sorted(name for name in names if not prefix and name.lower().endswith(".zip")):
            if zipfile.is_zipfile(root / name):
                yield from (f"{name}/{member}" for member in _zipped_images(root / name))


def _zipped_images(path: Path) -> list[str]:
    members = _images_among(open_zip(path).namelist())
    return [member for member in members if not any(map(is_hidden, member.split("/")))]


def _images_among(names: Iterable[str]) -> list[str]:
    return [name for name in names if name.lower().endswith(IMAGE_SUFFIXES)]
