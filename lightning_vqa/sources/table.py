"""The user's own table and folder of photos."""

from dataclasses import dataclass, field
from pathlib import Path

from lightning_vqa.errors import UserError
from lightning_vqa.sources.image_search import SearchedImages
from lightning_vqa.sources.local import LocalFiles
from lightning_vqa.sources.tabular import Metric, Tabular
from lightning_vqa.tables.columns import Columns
from lightning_vqa.tables.labels import Reading
from lightning_vqa.tables.sheets import Sheet


@dataclass
class Table(Tabular):
    """Your own questions. The root is one table, or a folder or zip with one table or with one for each split.

    Args:
        columns: Where each field is.
        answer_is: How the answer names the right choice. Needed only where the table allows several readings.
        image_folder: Where the images are. By default they are sought under the root, or the table's folder.
        metric: exact ignores only case and spacing. vqa, the default with ten answers a question, is VQA accuracy.
    """

    columns: Columns = field(default_factory=Columns)
    answer_is: Reading | None = None
    image_folder: str | None = None
    metric: Metric | None = None

    title = "Own table"
    safe_options = ("columns", "answer_is", "metric")

    def sheets(self, root: Path | None, only: str | None = None) -> tuple[list[Sheet], list[str]]:
        """The sheets of questions under the root, and the tables that are not used."""
        return _files(root).sheets(self.columns)

    def version(self, root: Path | None, choices: bool) -> list[str]:
        """The stamps of the tables."""
        return _files(root).version()

    def image_files(self, root: Path | None) -> SearchedImages:
        """The reader of the images beside the table, or in `image_folder`."""
        return _files(root).images(self.image_folder)


def _files(root: Path | None) -> LocalFiles:
    if root is None:
        raise UserError("Say where your table is with `data.root=FILE_OR_FOLDER`.")
    return LocalFiles(root)
