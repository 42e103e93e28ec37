"""The user's own table and folder of photos."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from lightning_vqa.errors import UserError
from lightning_vqa.files import stamp
from lightning_vqa.sources.images import FolderImages
from lightning_vqa.sources.tabular import SPLIT_NAMES, Tabular
from lightning_vqa.tables.columns import Columns
from lightning_vqa.tables.labels import Reading
from lightning_vqa.tables.sheets import SUFFIXES, Sheet, column_key, open_sheet


@dataclass
class Table(Tabular):
    """Your own questions. The root is one table, or a folder with one table or with train, val and test tables.

    Args:
        columns: Where each field is.
        answer_is: How the answer names the right choice. Needed only where the table allows several readings.
        image_folder: Where image paths start. By default the table's folder, then its `images` folder.
        metric: exact ignores only case and spacing; vqa is the official ten-answer accuracy.
    """

    columns: Columns = field(default_factory=Columns)
    answer_is: Reading | None = None
    image_folder: str | None = None
    metric: Literal["exact", "vqa"] = "exact"

    title = "Own table"
    safe_options = ("columns", "answer_is", "metric")

    def sheets(self, root: Path | None) -> list[tuple[str | None, Sheet]]:
        return [(split, open_sheet(path, self.columns.question or "question")) for split, path in _files(root).items()]

    def version(self, root: Path | None, choices: bool) -> list[str]:
        return [stamp(path) for path in _files(root).values()]

    def image_files(self, root: Path | None) -> FolderImages:
        return images_beside(next(iter(_files(root).values())), self.image_folder)

    def scoring(self, choices: bool) -> str:
        return "exact" if choices else self.metric


def images_beside(table: Path, image_folder: str | None) -> FolderImages:
    if image_folder:
        return FolderImages(Path(image_folder).expanduser())
    return FolderImages(table.parent, table.parent / "images")


def _files(root: Path | None) -> dict[str | None, Path]:
    if root is None:
        raise UserError("Say where your table is with --data.root FILE_OR_FOLDER.")
    if root.is_file():
        return {None: root}
    # Office and macOS leave hidden companions of open or copied files.
    tables = sorted(p for p in root.iterdir() if p.suffix.lower() in SUFFIXES and not p.name.startswith((".", "~$")))
    if len(tables) == 1:
        return {None: tables[0]}
    named = [(SPLIT_NAMES[key], path) for path in tables if (key := column_key(path.stem)) in SPLIT_NAMES]
    # A table such as test_set.csv was surely meant as a split, and must not be passed over.
    meant = [path for path in tables if set(re.split(r"[\W\d_]+", path.stem.lower())) & set(SPLIT_NAMES)]
    if named and len(dict(named)) == len([path for path in meant if not path.stem.endswith("-predictions")]):
        return dict(named)
    raise UserError(
        f"{root} must hold one table, or one each named train, val and test. Its tables: "
        f"{', '.join(path.name for path in tables) or 'none'}. Pass the file itself as --data.root, or rename them."
    )
