"""A table's questions for a model to answer, each with the row that it came from."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from lightning_vqa.errors import UserError
from lightning_vqa.sources.base import Source
from lightning_vqa.sources.tabular import Tabular
from lightning_vqa.tables.columns import Layout
from lightning_vqa.tables.contents import SheetContents
from lightning_vqa.tables.entries import row_images
from lightning_vqa.tables.image_cells import image_bytes


@dataclass(frozen=True)
class Prompt:
    """One question to answer."""

    cells: dict[str, Any]  # The row as it was, less any images in it.
    image: Path | bytes | None  # None if the row has none. A missing file is a path that does not exist.
    question: str
    choices: list[str]
    story: str
    place: str  # The file and row, for messages.


def read_prompts(source: Source, root: Path | None, needed: tuple[str, ...] = ()) -> Iterator[Prompt]:
    """Every question of a table in its own order, with or without answers. Nothing is cached.

    Args:
        source: A table in files, in memory or on the Hub.
        root: Where its files are.
        needed: The fields, of `image`, `choices` and `story`, that it is an error for the table to lack altogether.
    """
    if not isinstance(source, Tabular):
        raise UserError(f"{source.title} is not a table of your own. To answer its questions, use evaluate.")
    parts = [SheetContents(Layout(sheet, source.columns, "columns"), whole=True) for sheet in source.sheets(root)[0]]
    if not any(part.entries for part in parts):
        raise UserError(f"{parts[0].layout.sheet.name} has no rows.")
    for part in parts:
        for field in needed:
            if field not in part.fields and not (field == "choices" and any(entry.options for entry in part.entries)):
                raise UserError(part.layout.lacks(field))
    kept = [name for part in parts for name in part.layout.sheet.columns if name not in part.layout.sheet.image_columns]
    for part in parts:
        part.settle_ids()
        images = _embedded_images(part) if part.layout.embeds_images else _image_files(source, root, part)
        for entry, image in zip(part.entries, images, strict=True):
            cells = {name: entry.cells.get(name) for name in kept}
            yield Prompt(cells, image, entry.question, entry.choices, entry.story, entry.place)


def _embedded_images(part: SheetContents) -> list[Path | bytes | None]:
    part.name_embedded_images({})
    contents: dict[str | None, Path | bytes | None] = {None: None}
    for entry in part.entries:
        if entry.image == f"{part.layout.sheet.name}#{entry.number}":
            contents[entry.image] = image_bytes(row_images(part.layout, entry.cells)[0]) or b""
    return [contents[entry.image] for entry in part.entries]


def _image_files(source: Tabular, root: Path | None, part: SheetContents) -> list[Path | bytes | None]:
    if not part.layout.images:
        return [None] * len(part.entries)
    with suppress(UserError):  # Splits only help to find images here, so any names will do.
        part.settle_splits()
    columns = {field: [getattr(entry, field) for entry in part.entries] for field in ("image", "id", "split")}
    files = source.image_files(root)
    names = files.with_paths(pa.table(columns, pa.schema(dict.fromkeys(columns, pa.string()))))["image"].to_pylist()
    images = {name: name and files.image(name) for name in set(names)}
    return [images[name] for name in names]
