"""Tables and images on this machine: one file, a folder or a zip."""

import os
import shutil
import zipfile
import zlib
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from lightning_vqa.errors import UserError
from lightning_vqa.files import cache_folder, cached, fingerprint, stamp
from lightning_vqa.sources.image_search import SearchedImages
from lightning_vqa.sources.images import open_zip
from lightning_vqa.tables.columns import Columns
from lightning_vqa.tables.folders import is_hidden, question_sheets, table_files
from lightning_vqa.tables.opening import SUFFIXES
from lightning_vqa.tables.sheets import Sheet


@dataclass(frozen=True)
class LocalFiles:
    """What a root holds.

    Args:
        root: A table, a folder or a zip.
        pattern: The names of the tables to read, where a data set's publisher has fixed them.
    """

    root: Path
    pattern: str = "*"

    def tables(self) -> list[str]:
        """The files that could be tables, nearest first, by their paths from the root or its folder."""
        if not self.root.exists():
            raise UserError(f"There is no file or folder {self.root}.")
        if self._is_zip:
            names = [name for name in open_zip(self.root).namelist() if name.lower().endswith(SUFFIXES)]
            names = [name for name in names if not any(is_hidden(part) or not part for part in name.split("/"))]
            names.sort(key=lambda name: (name.count("/"), name))
        else:
            names = [self.root.name] if self.root.is_file() else table_files(self.root)
        return [name for name in names if fnmatch(name.rpartition("/")[2], self.pattern)]

    def version(self) -> list[str]:
        """Changes whenever a table does."""
        return [stamp(self.root)] if self.root.is_file() else [stamp(self.root / name) for name in self.tables()]

    def sheets(self, columns: Columns) -> tuple[list[Sheet], list[str]]:
        """The sheets of questions, and the tables that are not used."""
        folder = self._unpacked_tables() if self._is_zip else self._folder
        return question_sheets(folder, self.tables(), columns)

    def images(self, image_folder: str | None = None) -> SearchedImages:
        """The reader of images, whose paths start from the tables' folder or from its `images` folder."""
        if image_folder:
            folder = Path(image_folder).expanduser()
            return SearchedImages(folder, under=folder)
        names = [name for name in self.tables() if not name.endswith(".txt")] or self.tables()
        nearest = [Path(name).parent for name in names if name.count("/") == names[0].count("/")]
        start = self._folder / os.path.commonpath(nearest or [Path()])
        return SearchedImages(start, start / "images", under=self._folder)

    @property
    def _is_zip(self) -> bool:
        return self.root.suffix.lower() == ".zip" and self.root.is_file()

    @property
    def _folder(self) -> Path:
        return self.root.parent if self.root.is_file() and not self._is_zip else self.root

    def _unpacked_tables(self) -> Path:
        """The cache's copy of a zip's tables. Its images are read from where they are."""
        folder = cache_folder("unpacked", fingerprint(stamp(self.root)), self.root.name)
        for name in self.tables():
            if folder.resolve() in (folder / name).resolve().parents:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                cached(folder / name, partial(self._unpack, name), Path.stat)
        return folder

    def _unpack(self, name: str, path: Path) -> None:
        try:
            with open_zip(self.root).open(name) as member, path.open("wb") as file:
                shutil.copyfileobj(member, file)
        except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
            raise UserError(f"Could not unpack {self.root} ({error}). Unpack it, and give the folder.") from error
