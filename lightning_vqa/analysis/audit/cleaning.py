"""The shortcut-free questions as a benchmark of their own."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from lightning_vqa.data.corpus import Corpus
from lightning_vqa.errors import NoImages
from lightning_vqa.files import digest
from lightning_vqa.sources import InMemory, Table
from lightning_vqa.tables.image_cells import image_bytes, is_image
from lightning_vqa.tables.sheets import Record
from lightning_vqa.tables.writing import write_table

_USUAL_COLUMNS = ("id", "split", "image", "group", "type", "story", "question", "choices", "answers")


def write_clean(corpus: Corpus, rows: np.ndarray, folder: Path) -> Path:
    """Write the rows as a table: the user's own in its format, with its columns and images, or else a plain one."""
    if isinstance(corpus.source, Table | InMemory):
        records, suffix = _own_table(corpus.source, corpus, rows, folder)
    else:  # A published set's photos stay with their publisher.
        columns = {name: corpus.table.column(name, rows) for name in _USUAL_COLUMNS if corpus.table.has(name)}
        records = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
        suffix = ".jsonl"
    write_table(path := folder / f"questions{suffix}", records)
    return path


def image_contents(corpus: Corpus, rows: np.ndarray) -> Iterator[tuple[str, bytes]]:
    """The name and the bytes of each of these rows' images that is at hand."""
    table = corpus.table
    names = [table.image_names[image] for image in np.unique(table.image[rows[table.has_image[rows]]])]
    with suppress(NoImages):
        found = tqdm(corpus.source.images(corpus.root).read(names), "Copying images", len(names), delay=2, leave=False)
        yield from ((name, content) for name, content in found if content is not None)


def save_image(folder: Path, content: bytes, name: str | None = None) -> str:
    """Write an image under `folder`, and give its path from there. By default it is named by its content."""
    suffix = ".png" if content.startswith(b"\x89PNG") else ".jpg" if content.startswith(b"\xff\xd8") else ""
    name = name or f"images/{digest(content).hex()}{suffix}"
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content)
    return name


def _own_table(source: Table | InMemory, corpus: Corpus, rows: np.ndarray, folder: Path) -> tuple[list[Record], str]:
    """The rows' own cells, and the suffix of a format that holds them."""
    everything, description = (
        source.own_rows(corpus.root, corpus.choices),
        source.description(corpus.root, corpus.choices),
    )
    names = corpus.table.column("image", np.arange(len(everything)))
    column = description.fields.get("image", "")
    cells: dict[str, Any] = {}  # By image, where a row's own cell would not do.
    if description.image_shards:
        # A row may only point to another row's image, and that row may be dropped.
        cells = {name: own[column] for name, own in zip(names, everything, strict=True) if is_image(own.get(column))}
    else:
        for name, content in image_contents(corpus, rows):
            if _stays_inside(name):
                save_image(folder, content, name)
            else:
                cells[name] = save_image(folder, content)
    records = [everything[row] | ({column: cells[names[row]]} if names[row] in cells else {}) for row in rows.tolist()]
    if any(map(_is_binary, (cell for record in records for cell in record.values()))):
        return [{name: _as_bytes(cell) for name, cell in record.items()} for record in records], ".parquet"
    suffix = Path(next(iter(source.sheets(corpus.root)[0])).name).suffix.lower()
    return records, {"": ".jsonl", ".txt": ".tsv"}.get(suffix, suffix)


def _stays_inside(name: str) -> bool:
    path = PureWindowsPath(name)  # It knows both kinds of separator.
    return not path.anchor and ".." not in path.parts


def _is_binary(cell: Any) -> bool:
    return not isinstance(cell, str) and is_image(cell)


def _as_bytes(cell: Any) -> Any:
    """An image in the form that `datasets` keeps in Parquet."""
    if not _is_binary(cell):
        return cell
    return [*map(_as_bytes, cell)] if isinstance(cell, list) else {"bytes": image_bytes(cell), "path": None}
