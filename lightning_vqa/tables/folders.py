"""Finding the tables of questions in a folder, and the split that each is named for."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from lightning_vqa.errors import UserError
from lightning_vqa.files import cache_folder
from lightning_vqa.tables.columns import Columns, Layout, NoQuestions
from lightning_vqa.tables.entries import read_entry
from lightning_vqa.tables.names import a_few, split_named
from lightning_vqa.tables.opening import SUFFIXES, open_sheet
from lightning_vqa.tables.shapes import one_question_a_row
from lightning_vqa.tables.shapes.annotations import annotates, with_annotations
from lightning_vqa.tables.sheets import Sheet

_TABLE_DEPTH = 3
_MOST_TABLES = 2_000
_SHARD_NUMBER = re.compile(r"\d+-of-\d+[^/.]*(?=\.\w+$)|(?<![^/])(?:part-?|data_)?\d+(?=\.\w+$)")


def is_hidden(name: str) -> bool:
    """Whether a file or folder is one of the companions that Office, macOS and Python leave."""
    return name.startswith((".", "~$", "__MACOSX", "__pycache__"))


def walk(folder: Path, depth: int) -> Iterator[tuple[str, list[str]]]:
    """Each folder's path from `folder`, ending in a slash, and its files: nearest first, less runs and our cache."""
    level, cache = [""], cache_folder().absolute()
    for _ in range(depth + 1):
        below = []
        for prefix in level:
            with suppress(OSError), os.scandir(folder / prefix) as listing:
                found = {entry.name: entry.is_dir() for entry in listing if not is_hidden(entry.name)}
                is_run = "config.yaml" in found and not found.keys().isdisjoint(("metrics.json", "last.ckpt"))
                if not prefix or not (is_run or (folder / prefix).absolute() == cache):
                    below += sorted(f"{prefix}{name}/" for name in found if found[name] and name != "runs")
                    yield prefix, [name for name in found if not found[name]]
        level = below


def table_files(folder: Path) -> list[str]:
    """The paths from `folder` of the files that could be tables, nearest first."""
    return [
        prefix + name
        for prefix, names in walk(folder, _TABLE_DEPTH)
        for name in sorted(name for name in names if name.lower().endswith(SUFFIXES))
    ]


def question_sheets(folder: Path, files: list[str], columns: Columns) -> tuple[list[Sheet], list[str]]:
    """The sheets of the nearest files that hold questions, and the files that are not used."""
    refusals: dict[str, UserError] = {}
    for _, level in groupby(files, key=lambda name: name.count("/")):
        names = [name for name in level if not Path(name).stem.endswith("-predictions") or len(files) == 1]
        if len(names) > _MOST_TABLES:
            raise UserError(f"{folder} has {len(names):,} tables side by side. Join them, or give the one to read.")
        asking, others = _open_all(folder, names, columns, refusals)
        if asking:
            break
    else:
        likeliest = min(refusals, key=lambda name: name.lower().endswith(".txt"), default=None)
        raise refusals[likeliest] if likeliest else UserError(f"{folder} has no table ({', '.join(SUFFIXES)}).")
    partners = {sheet.name: [other for other in others if annotates(other, sheet)] for sheet in asking}
    chosen = _choose(folder, [_annotated(sheet, partners[sheet.name]) for sheet in asking], columns)
    used = {part.name for sheet in chosen for part in (sheet, *partners[sheet.name])}
    splits, suffixes = {sheet.split for sheet in chosen}, {Path(sheet.name).suffix for sheet in chosen}
    for name in sorted(refusals.keys() - used):
        # A damaged shard must not be passed over, nor a table such as test_set.csv, which was surely meant as a split.
        is_split = _split_of(name) not in (None, *splits) and Path(name).suffix in suffixes
        if is_split or _table_of(name) in map(_table_of, used):
            raise refusals[name]
    if len(splits) == 1:
        chosen = [replace(sheet, split=None) for sheet in chosen]
    return chosen, [name for name in files if name not in used]


def _open_all(
    folder: Path, names: list[str], columns: Columns, refusals: dict[str, UserError]
) -> tuple[list[Sheet], list[Sheet]]:
    """The sheets that hold questions and those that do not. Why each file does not is added to `refusals`."""
    asking, others = [], []
    for name in names:
        question = columns.question or "question"
        try:
            sheet = one_question_a_row(open_sheet(folder / name, question, name), question)
        except UserError as error:
            refusals[name] = error
            continue
        sheet = replace(sheet, split=_split_of(name))
        try:
            Layout(sheet, Columns(question=columns.question, image="none", answer="none", choices="none"))
            asking.append(sheet)
        except NoQuestions as error:
            refusals[name] = error
            others.append(sheet)
    return asking, others


def _table_of(name: str) -> str:
    """What the shards of one table have in common, as in `train-00001-of-00004.parquet` or `train/0001.parquet`."""
    return _SHARD_NUMBER.sub("*", name)


def _split_of(name: str) -> str | None:
    return next(filter(None, map(split_named, reversed(Path(name).with_suffix("").parts))), None)


def _annotated(sheet: Sheet, partners: list[Sheet]) -> Sheet:
    if len(partners) > 1:
        names = " or ".join(partner.name for partner in partners[:2])
        raise UserError(f"The answers to {sheet.name} could be in {names}. Move the other out of the folder.")
    return with_annotations(sheet, partners[0]) if partners else sheet


def _choose(folder: Path, sheets: list[Sheet], columns: Columns) -> list[Sheet]:
    """One table, or one for each split. A table may be in shards, and may have been exported twice."""
    by_split = defaultdict(list)
    for sheet in sheets:
        by_split[sheet.split].append(sheet)
    if "train" in by_split and len(by_split.keys() - {None}) > 1:
        by_split.pop(None, None)  # The whole that the splits were cut from.
    if None in by_split:
        by_split = defaultdict(list, {None: sheets})
    chosen = []
    for split in filter(by_split.__contains__, (None, "train", "val", "test", "test-dev")):
        first, *rest = by_split[split]
        if all(_table_of(other.name) == _table_of(first.name) for other in rest):
            chosen += [first, *rest]
        elif all(_content(first, columns) == _content(other, columns) for other in rest):
            chosen.append(first)
        else:
            raise UserError(
                f"The {f'{split} ' if split else ''}questions in {folder} could be those of any of these: "
                f"{a_few(sheet.name for sheet in [first, *rest])}. Give the one file to read, or keep one table each "
                "for train, val and test in the folder."
            )
    return chosen


def _content(sheet: Sheet, columns: Columns) -> list[tuple[object, ...]]:
    layout = Layout(sheet, columns)
    entries = (read_entry(layout, number, record) for number, record in sheet.skim(sheet.columns))
    return [(entry.question, entry.options, entry.answer, entry.answers, entry.image) for entry in entries]
