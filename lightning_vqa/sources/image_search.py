"""Finding the file that a table means by a path, a bare name or an id, in folders and zip files."""

import os
import posixpath
import re
import unicodedata
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import takewhile
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from lightning_vqa.errors import UserError
from lightning_vqa.sources.images import FolderImages, ZipImages, open_zip
from lightning_vqa.tables.folders import is_hidden, walk
from lightning_vqa.tables.image_cells import IMAGE_SUFFIXES
from lightning_vqa.tables.names import split_named

_DEPTH = 5
_MOST_FOLDERS = 100_000  # A table in a home folder must not start a search of the whole disk.
_IMAGE_FOLDERS = {"images", "image", "imgs", "img", "photos"}
_THROUGH_A_ZIP = re.compile(r"(.*?\.zip)/(.*)", re.IGNORECASE)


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
        search = _Search(list(_files_under(self.under)), lost, all_lost=len(lost) == len(names))
        if not search.candidates:
            return table
        start = Path(os.path.relpath(self.under, self.folders[0])).as_posix()
        found = search.resolve(*(table[column].to_pylist() for column in ("image", "id", "split")))
        paths = [name if path is None else posixpath.normpath(f"{start}/{path}") for name, path in found]
        return table.set_column(table.schema.get_field_index("image"), "image", pa.array(paths, pa.string()))

    def _lost(self, names: list[str]) -> list[str]:
        """The names that are not paths of files. One listing of a folder is far quicker than a look for each."""

        @cache
        def listing(parent: str) -> set[str]:
            return {name for folder in self.folders for name in _file_names(folder / parent)}

        parts = (name.rpartition("/") for name in names)
        unlisted = [parent + slash + base for parent, slash, base in parts if base not in listing(parent + slash)]
        in_zip = _THROUGH_A_ZIP.match(f"{self.folders[0].as_posix()}/")
        return [name for name in unlisted if not (in_zip and any(self._members(name)))]

    def _members(self, name: str) -> Iterator[tuple[ZipImages, str]]:
        for folder in self.folders:
            through = _THROUGH_A_ZIP.fullmatch(posixpath.normpath(posixpath.join(folder.as_posix(), name)))
            if through and (archive := self._archive(through[1])) and archive.locator(through[2]):
                yield archive, through[2]

    def _archive(self, path: str) -> ZipImages | None:
        key = path, os.getpid()
        if key not in self._archives:
            self._archives[key] = ZipImages(Path(path)) if Path(path).is_file() else None
        return self._archives[key]


class _Search:
    """Matches names to files: by the whole name, then without its suffix, then by the number that ends it."""

    def __init__(self, files: list[str], names: list[str], all_lost: bool) -> None:
        index = defaultdict(list)
        for file in files:
            base = _comparable(file.rpartition("/")[2])
            stem = base.rpartition(".")[0]
            index["name", base].append(file)
            index["stem", stem].append(file)
            if number := re.search(r"\d+$", stem):
                index["number", number[0].lstrip("0")].append(file)
        bases = defaultdict(set)
        for name in names:
            bases[_comparable(name.rpartition("/")[2])].add(name)
        self.candidates: dict[str, list[str]] = {}
        for base, alike in bases.items():
            found = next(filter(None, map(index.get, _keys(base))), [])
            for name in alike:
                # In a table that was moved, the folders may all be wrong. Otherwise b/1.png is not the lost a/1.png.
                fitting = _best_paths(name, found, any_folder=all_lost and len(alike) == 1)
                self.candidates |= {name: fitting} if fitting else {}

    def resolve(self, names: list[str], ids: list[str], splits: list[str | None]) -> Iterator[tuple[str, str | None]]:
        """Each row's name with its file. Among several, that is the one in a folder named for its id or its split."""
        homes = cache(lambda name: _by_folder(self.candidates[name]))
        splits_of = defaultdict(set)
        for name, split in zip(names, splits, strict=True):
            splits_of[name].add(split)
        per_question = {
            name for name, id_ in zip(names, ids, strict=True) if name in self.candidates and id_ in homes(name)
        }
        for name, id_, split in zip(names, ids, splits, strict=True):
            if name not in self.candidates:
                yield name, None
                continue
            files = self.candidates[name]
            if name in per_question and len(files) > 1:
                files = homes(name).get(id_, [])
            # Each split may have a 1.png of its own, and a missing one is not another's.
            others = splits_of[name] - {split, None}
            own = [file for file in files if split in _splits_in(file)]
            files = own or [file for file in files if others.isdisjoint(_splits_in(file))]
            yield (name, _the_one(name, files)) if files else (f"{id_ if name in per_question else split}/{name}", None)


def _keys(base: str) -> list[tuple[str, str]]:
    stem = base.rpartition(".")[0] if base.endswith(IMAGE_SUFFIXES) else base.removesuffix(".0")
    return [("name", base), ("stem", stem), *[("number", stem.lstrip("0"))] * stem.isdigit()]


def _best_paths(name: str, files: list[str], any_folder: bool) -> list[str]:
    """The files whose folders best match those in the name, compared from the innermost."""
    wanted = [folder for folder in reversed(_folders(name)) if folder not in ("", ".", "..")]
    depths = {}
    for file in files if wanted else ():
        pairs = list(zip(wanted, reversed(_folders(file)), strict=False))
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        if any_folder or 0 < shared == len(pairs):
            depths[file] = shared
    deepest = max(depths.values(), default=0)
    return [file for file in depths if depths[file] == deepest] if wanted else files


def _the_one(name: str, files: list[str]) -> str:
    if len(files) > 1:  # A zip may lie beside its unpacked files, and masks beside the photos.
        files = [file for file in files if not _THROUGH_A_ZIP.match(file)] or files
        files = [file for file in files if not _IMAGE_FOLDERS.isdisjoint(_folders(file))] or files
    if len(files) > 1:
        raise UserError(
            f"The image {name!r} could be {files[0]} or {files[1]}. Put its whole path in the table, or say which "
            "folder holds the images with `data.source.image_folder`."
        )
    return files[0]


def _by_folder(files: list[str]) -> dict[str, list[str]]:
    by_folder = defaultdict(list)
    for file in files:
        by_folder[file.rpartition("/")[0].rpartition("/")[2]].append(file)
    return by_folder


def _folders(path: str) -> list[str]:
    return _comparable(path).split("/")[:-1]


def _splits_in(path: str) -> set[str | None]:
    return set(map(split_named, path.split("/")[:-1])) - {None}


def _comparable(name: str) -> str:
    """macOS and Windows tell neither case nor the forms of an accent apart."""
    return unicodedata.normalize("NFC", name).casefold()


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
