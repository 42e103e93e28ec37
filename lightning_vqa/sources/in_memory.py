"""Questions in a DataFrame, a `Dataset` or a `DatasetDict`."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from lightning_vqa.errors import UserError
from lightning_vqa.files import digest, fingerprint
from lightning_vqa.sources.base import Description, read_rows, write_rows
from lightning_vqa.sources.image_search import SearchedImages
from lightning_vqa.sources.images import CellImages, Images
from lightning_vqa.sources.tabular import Metric, Tabular
from lightning_vqa.tables.columns import Columns
from lightning_vqa.tables.frames import frame_sheet
from lightning_vqa.tables.image_cells import image_bytes
from lightning_vqa.tables.labels import Reading
from lightning_vqa.tables.names import a_few, split_named
from lightning_vqa.tables.shapes import one_question_a_row
from lightning_vqa.tables.sheets import Sheet


@dataclass(eq=False)
class InMemory(Tabular):
    """Your own questions, from memory. It takes no root, and writes no copy of them to the cache.

    It reads the questions once. Each run works on a copy of this object, and so sees the data as it then is.

    Args:
        data: A DataFrame or a `Dataset`, or a dict of them by split. Images are paths, bytes or PIL images.
        columns: Where each field is.
        answer_is: How the answer names the right choice. Needed only where the table allows several readings.
        image_folder: Where image paths start. By default the working folder.
        metric: exact ignores only case and spacing. vqa, the default with ten answers a question, is VQA accuracy.
    """

    data: Any = field(repr=False)
    columns: Columns = field(default_factory=Columns)
    answer_is: Reading | None = None
    image_folder: str | None = None
    metric: Metric | None = None

    title = "Own table"
    safe_options = ("columns", "answer_is", "metric")

    @property
    def public_name(self) -> str:
        """Whoever repeats the run will have the data in a file."""
        return "Table"

    def sheets(self, root: Path | None, only: str | None = None) -> tuple[list[Sheet], list[str]]:
        """Each frame, with its split. A lone one has none."""
        frames = self.data if isinstance(self.data, Mapping) else {"data": self.data}
        question = self.columns.question or "question"
        sheets = [one_question_a_row(frame_sheet(str(name), frame), question) for name, frame in frames.items()]
        if len(sheets) == 1:
            return sheets, []
        if not sheets or not all(split_named(sheet.name) for sheet in sheets):
            raise UserError(f"The splits must be named train, val and test, not: {a_few(map(str, frames))}.")
        return [replace(sheet, split=split_named(sheet.name)) for sheet in sheets], []

    def version(self, root: Path | None, choices: bool) -> str:
        """A hash of the questions, and of the images in cells."""
        written = self._written(choices)
        return fingerprint(digest(written.to_pybytes()), [*map(self._images_hash, read_rows(written)[1].image_shards)])

    def images(self, root: Path | None) -> Images:
        """The reader of the images. Those in cells are known by their content as it is now."""
        images = super().images(root)
        if not isinstance(images, CellImages):
            return images
        return CellImages(partial(self.image_cells, None), {name: self._images_hash(name) for name in images.versions})

    def image_files(self, root: Path | None) -> SearchedImages:
        """The reader of images that are named by path. Only a folder that is given for them is searched."""
        folder = Path(self.image_folder or ".").expanduser().absolute()
        return SearchedImages(folder, under=folder if self.image_folder else None)

    def _parsed(self, root: Path | None, choices: bool) -> tuple[pa.Table, Description]:
        return read_rows(self._written(choices))

    def _any_description(self, root: Path | None) -> Description:
        return self.description(root, choices=False)

    def _written(self, choices: bool) -> pa.Buffer:
        if choices not in self._by_task:
            write_rows(stream := pa.BufferOutputStream(), self.rows(None, choices))
            self._by_task[choices] = stream.getvalue()
        return self._by_task[choices]

    @cached_property
    def _by_task(self) -> dict[bool, pa.Buffer]:
        return {}

    def _images_hash(self, sheet: str) -> str:
        hashed = hashlib.sha256()
        for number, image in self.image_cells(None, sheet):
            hashed.update(b"%d:%b" % (number, digest(image_bytes(image) or b"")))
        return hashed.hexdigest()
