"""Telling which file a table means by a wrong path, a bare name or an id."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import takewhile

from lightning_vqa.errors import UserError
from lightning_vqa.tables.image_cells import IMAGE_SUFFIXES
from lightning_vqa.tables.names import split_named

THROUGH_A_ZIP = re.compile(r"(.*?\.zip)/(.*)", re.IGNORECASE)
_IMAGE_FOLDERS = {"images", "image", "imgs", "img", "photos"}


def candidate_files(names: list[str], files: list[str], all_lost: bool) -> dict[str, list[str]]:
    """The files that each name could mean: by the whole name, else without its suffix, else by its last number."""
    index = _index(files)
    by_base = defaultdict(list)
    for name in names:
        by_base[_base(name)].append(name)
    candidates = {}
    for base, alike in by_base.items():
        found = next((index[key] for key in _keys(base) if key in index), [])
        for name in alike:
            # In a table that was moved, the folders may all be wrong. Otherwise b/1.png is not the lost a/1.png.
            if fitting := _best_paths(name, found, any_folder=all_lost and len(alike) == 1):
                candidates[name] = fitting
    return candidates


def choose_files(
    candidates: dict[str, list[str]], names: list[str], ids: list[str], splits: list[str | None]
) -> Iterator[tuple[str, str | None]]:
    """Each row's name, and its file if it has one. Of several, that is the one in a folder of its id or its split."""
    by_folder = cache(lambda name: _by_folder(candidates[name]))
    splits_of, kept_by_question = defaultdict(set), set()
    for name, id_, split in zip(names, ids, splits, strict=True):
        splits_of[name].add(split)
        if name in candidates and id_ in by_folder(name):  # As ScienceQA has an image.png in each question's folder.
            kept_by_question.add(name)
    for name, id_, split in zip(names, ids, splits, strict=True):
        if name not in candidates:
            yield name, None
            continue
        files = candidates[name]
        if name in kept_by_question and len(files) > 1:
            files = by_folder(name).get(id_, [])
        if files := _of_split(files, split, splits_of[name] - {split, None}):
            yield name, _the_one(name, files)
        else:  # Other rows have a file of this name, so the missing one needs a name of its own.
            yield f"{id_ if name in kept_by_question else split}/{name}", None


def _index(files: list[str]) -> dict[tuple[str, str], list[str]]:
    index = defaultdict(list)
    for file in files:
        base = _base(file)
        stem = base.rpartition(".")[0]
        index["name", base].append(file)
        index["stem", stem].append(file)
        if number := re.search(r"\d+$", stem):
            index["number", number[0].lstrip("0")].append(file)
    return index


def _of_split(files: list[str], split: str | None, other_splits: set[str | None]) -> list[str]:
    """Each split may have a 1.png of its own, and a missing one is not another's."""
    own = [file for file in files if split in _splits_in(file)]
    return own or [file for file in files if other_splits.isdisjoint(_splits_in(file))]


def _keys(base: str) -> list[tuple[str, str]]:
    stem = base.rpartition(".")[0] if base.endswith(IMAGE_SUFFIXES) else base.removesuffix(".0")
    keys = [("name", base), ("stem", stem)]
    return [*keys, ("number", stem.lstrip("0"))] if stem.isdigit() else keys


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
        files = [file for file in files if not THROUGH_A_ZIP.match(file)] or files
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


def _base(path: str) -> str:
    return _comparable(path.rpartition("/")[2])


def _folders(path: str) -> list[str]:
    return _comparable(path).split("/")[:-1]


def _splits_in(path: str) -> set[str | None]:
    return set(map(split_named, path.split("/")[:-1])) - {None}


def _comparable(name: str) -> str:
    """macOS and Windows tell neither case nor the forms of an accent apart."""
    return unicodedata.normalize("NFC", name).casefold()
