"""Questions from any table with mapped columns: in files, in memory or on the Hub."""

from abc import abstractmethod
from collections.abc import Generator, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Literal

import pyarrow as pa
import pyarrow.compute as pc

from lightning_vqa.errors import NoImages
from lightning_vqa.files import fingerprint
from lightning_vqa.sources.base import Description, Row, Source
from lightning_vqa.sources.image_search import SearchedImages
from lightning_vqa.sources.images import CellImages, Images
from lightning_vqa.sources.tasks import task_entries, task_row
from lightning_vqa.tables.columns import Columns, Layout
from lightning_vqa.tables.contents import Contents
from lightning_vqa.tables.entries import Entry, row_images
from lightning_vqa.tables.labels import Reading
from lightning_vqa.tables.names import counted
from lightning_vqa.tables.sheets import Record, Sheet

Metric = Literal["exact", "vqa"]


class Tabular(Source):
    """Checks every row as it is read, so that a mistake is named before any long work."""

    own_data = True
    extra_columns: ClassVar[tuple[str, ...]] = ()  # Those that `adjust` reads.
    columns: Columns
    answer_is: Reading | None
    metric: Metric | None

    @abstractmethod
    def sheets(self, root: Path | None, only: str | None = None) -> tuple[Iterable[Sheet], list[str]]:
        """Each file or shard, and the tables that are passed over. With `only`, sheets of other names may be absent."""

    @abstractmethod
    def image_files(self, root: Path | None) -> SearchedImages:
        """The reader of images that the table names by path."""

    def adjust(self, contents: Contents, choices: bool) -> None:
        """A data set's own changes to what was read."""

    def scoring(self, choices: bool) -> str:
        """Choices are scored exactly, and open answers by the metric."""
        return "exact" if choices else self.metric or "exact"

    def rows(self, root: Path | None, choices: bool) -> Generator[Row, None, Description]:
        """The questions that fit the task. The description counts those that do not."""
        sheets, unused_files = self.sheets(root)
        contents, scoring = Contents(sheets, self.columns, self.extra_columns), self.scoring(choices)
        for entry in self._task_entries(contents, choices):
            yield task_row(entry, choices, scoring)
        return self._describe(contents, unused_files)

    def own_rows(self, root: Path | None, choices: bool) -> list[Record]:
        """For each row of `table`, every cell that the user's files have for it, under their own column names."""
        contents = Contents(self.sheets(root)[0], self.columns, self.extra_columns, whole=True)
        columns = dict.fromkeys(name for part in contents.parts for name in part.layout.sheet.columns)
        return [{name: entry.cells.get(name) for name in columns} for entry in self._task_entries(contents, choices)]

    def table(self, root: Path | None = None, choices: bool = True) -> pa.Table:
        """Every question. Images are sought afresh each time, since they may have come or moved since it was read."""
        table, description = self._parsed(root, choices)
        if description.image_shards or description.no_images:
            return table
        try:
            return self.image_files(root).with_paths(table)
        except NoImages:
            return table

    def fewest_answers(self, root: Path | None) -> int | None:
        """The least number of answers that any answered question has."""
        return pc.min(pc.list_value_length(self._parsed(root, choices=False)[0]["answers"])).as_py()

    def images(self, root: Path | None) -> Images:
        """The reader of the images, in cells or in files."""
        description = self._any_description(root)
        if description.no_images:
            raise NoImages(description.no_images)
        if description.image_shards:
            return CellImages(partial(self.image_cells, root), description.image_shards)
        return self.image_files(root)

    def image_cells(self, root: Path | None, name: str) -> Iterator[tuple[int, Any]]:
        """The number and first image of each row of one sheet that has any."""
        sheet = next(sheet for sheet in self.sheets(root, only=name)[0] if sheet.name == name)
        layout = Layout(sheet, self.columns)
        for number, record in sheet.read(layout.images):
            yield from ((number, image) for image in row_images(layout, record)[:1])

    def names_identify_photos(self, root: Path | None) -> bool:
        """Only a column of image ids can vouch for that."""
        return bool(self.columns.image_id and self._any_description(root).image_shards)

    def _task_entries(self, contents: Contents, choices: bool) -> list[Entry]:
        contents.settle_right_choices(self.answer_is)
        self.adjust(contents, choices)
        return task_entries(contents, choices, self.scoring(choices))

    def _any_description(self, root: Path | None) -> Description:
        """Both tasks have the same images, so whichever has been read will do."""
        return self.description(root, choices=self._cache_path(root, True).exists())

    def _describe(self, contents: Contents, unused_files: list[str]) -> Description:
        layouts = [part.layout for part in contents.parts]
        fields = {field: column for part in reversed(contents.parts) for field, column in part.fields.items()}
        fields |= {field: ", ".join(names) for field in ("choices", "by") if (names := getattr(layouts[0], field))}
        unused_columns = [name for part in contents.parts for name in part.unused_columns(self.extra_columns)]
        no_images = next((layout.lacks("image") for layout in layouts if not layout.images), None)
        notes = list(dict.fromkeys(contents.notes))
        if "hint" in fields:
            notes.append(f"The text in {fields['hint']!r} is put before its question.")
        if not no_images and (count := sum(entry.image is None for entry in contents.entries)):
            notes.append(f"There is no image for {counted(count, 'question')}, so only the text is used there.")
        if count := sum(entry.image_count > 1 for entry in contents.entries):
            notes.append(f"There are several images for {counted(count, 'question')}. Only the first is used.")
        shards = {
            layout.sheet.name: fingerprint(layout.sheet.version, layout.images)
            for layout in layouts
            if layout.embeds_images
        }
        return Description(fields, list(dict.fromkeys(unused_columns)), unused_files, notes, no_images, shards)
