"""Questions in a DataFrame, a `Dataset` or a `DatasetDict`."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
from PIL import Image

from lightning_vqa.errors import UserError
from lightning_vqa.files import digest, fingerprint
from lightning_vqa.sources.base import SCHEMA
from lightning_vqa.sources.images import FileImages, FolderImages, Images, cell_bytes
from lightning_vqa.sources.tabular import SPLIT_NAMES, Tabular
from lightning_vqa.tables.columns import Columns, Layout
from lightning_vqa.tables.frames import frame_sheet
from lightning_vqa.tables.labels import Reading
from lightning_vqa.tables.sheets import Sheet, column_key


@dataclass(eq=False)
class InMemory(Tabular):
    """Your own questions, from memory. It takes no root, and writes no copy of them to the cache.

    Args:
        data: A DataFrame or a `Dataset`, or a dict of them by split. Images are paths, bytes or PIL images.
        columns: Where each field is.
        answer_is: How the answer names the right choice. Needed only where the table allows several readings.
        image_folder: Where image paths start. By default the working folder.
        metric: exact ignores only case and spacing; vqa is the official ten-answer accuracy.
    """

    data: Any = field(repr=False)
    columns: Columns = field(default_factory=Columns)
    answer_is: Reading | None = None
    image_folder: str | None = None
    metric: Literal["exact", "vqa"] = "exact"

    title = "Own table"
    safe_options = ("columns", "answer_is", "metric")

    @property
    def public_name(self) -> str:
        """Whoever repeats the run will have the data in a file."""
        return "Table"

    def sheets(self, root: Path | None) -> list[tuple[str | None, Sheet]]:
        """Each frame, with its split. A lone one has none."""
        if not isinstance(self.data, Mapping):
            return [(None, frame_sheet("data", self.data))]
        sheets = [frame_sheet(str(name), frame) for name, frame in self.data.items()]
        if len(sheets) == 1:
            return [(None, sheets[0])]
        if not sheets or any(column_key(name) not in SPLIT_NAMES for name in self.data):
            raise UserError(f"The splits must be named train, val and test, not {list(self.data)}.")
        return [(SPLIT_NAMES[column_key(sheet.name)], sheet) for sheet in sheets]

    def table(self, root: Path | None = None, choices: bool = True) -> pa.Table:
        """Every question, as the data stands now."""
        return pa.Table.from_pylist(list(self.rows(root, choices)), SCHEMA)

    def version(self, root: Path | None, choices: bool) -> str:
        """A hash of the questions."""
        return fingerprint(self.table(root, choices).to_pydict())

    def images(self, root: Path | None) -> Images:
        """The reader of the images, which knows those in cells by their content."""
        layouts = [Layout(sheet, self.columns) for _, sheet in self.sheets(root)]
        if not layouts[0].embeds_images:
            return super().images(root)
        return HeldImages(
            {
                f"{layout.sheet.name}#{number}": record[layout.fields["image"]]
                for layout in layouts
                for number, record in layout.sheet.read([layout.fields["image"]])
            }
        )

    def image_files(self, root: Path | None) -> FolderImages:
        """The reader of images that are named by path."""
        return FolderImages(Path(self.image_folder or ".").expanduser().absolute())

    def scoring(self, choices: bool) -> str:
        """The name of the rule that scores an answer."""
        return "exact" if choices else self.metric


class HeldImages(FileImages):
    """Images that are in memory, by name."""

    def __init__(self, cells: dict[str, Any]) -> None:
        self.cells = cells

    def locator(self, name: str) -> str:
        """A hash of the image."""
        return digest(self.content(name)).hex()

    def content(self, name: str) -> bytes:
        """The image as a file's bytes."""
        if not isinstance(cell := self.cells[name], Image.Image):
            return cell_bytes(cell) or b""
        cell.save(file := io.BytesIO(), "PNG", compress_level=0, exif=cell.getexif())
        return file.getvalue()
