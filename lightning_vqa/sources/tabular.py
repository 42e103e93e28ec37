"""Questions from any table with mapped columns, local or on the Hub."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from lightning_vqa.errors import NoImages, UserError
from lightning_vqa.files import fingerprint
from lightning_vqa.sources.base import Row, Source
from lightning_vqa.sources.images import CellImages, Images
from lightning_vqa.tables.columns import Columns, Layout, as_list
from lightning_vqa.tables.labels import Reading, infer_reading, read_label
from lightning_vqa.tables.sheets import Sheet, as_text, column_key
from lightning_vqa.text import check_question

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("testdev", "test_dev"), "test-dev"),
}


class Tabular(Source):
    """Checks every row as it is read, so that a mistake is named before any long work."""

    own_data = True
    extra_columns: ClassVar[tuple[str, ...]] = ()
    columns: Columns
    answer_is: Reading | None

    @abstractmethod
    def sheets(self, root: Path | None) -> list[tuple[str | None, Sheet]]:
        """Each file or shard, with its split if it has one."""

    @abstractmethod
    def image_files(self, root: Path | None) -> Images:
        """The reader of images that the table names by path."""

    def names_identify_photos(self, root: Path | None) -> bool:
        return bool(self.columns.image_id) and Layout(self.sheets(root)[0][1], self.columns).embeds_images

    def rows(self, root: Path | None, choices: bool) -> Iterator[Row]:
        layouts = [(split, Layout(sheet, self.columns)) for split, sheet in self.sheets(root)]
        reading = self.answer_is or infer_reading(self._answers_with_options(layouts), layouts[0][1].sheet.name)
        first_seen: dict[tuple[str | None, str], str] = {}
        photo_names: dict[str, str] = {}
        labelled: dict[str | None, bool] = {}
        for split, layout in layouts:
            for number, record in layout.sheet.read([*layout.text_columns, *self.extra_columns]):
                place = f"{layout.sheet.name}, row {number}"
                try:
                    for row in self.parse(layout, record, reading, choices):
                        row["split"] = split or _split_of(layout, record)
                        row["id"] = row.get("id") or f"{layout.sheet.name}:{number}{row.pop('part', '')}"
                        if layout.embeds_images:
                            row["image"] = f"{layout.sheet.name}#{number}"
                            if photo := self.columns.image_id and layout.text(record, "image_id"):
                                row["image"] = photo_names.setdefault(photo, row["image"])
                        if (earlier := first_seen.setdefault((row["split"], row["id"]), place)) is not place:
                            raise UserError(f"the id {row['id']!r} was already used at {earlier}")
                        _check_labelled(row, layout, labelled)
                        yield row
                except UserError as error:
                    raise UserError(f"{place}: {str(error).rstrip('.')}.") from None

    def parse(self, layout: Layout, record: dict[str, Any], reading: Reading, choices: bool) -> Iterator[Row]:
        """The questions in one record."""
        row: Row = {field: layout.text(record, field) or None for field in ("id", "group", "story", "type")}
        question, answer, options = (
            layout.text(record, "question"),
            layout.text(record, "answer"),
            layout.options(record),
        )
        answers = [text for text in as_list(record.get(layout.fields.get("answers", ""))) if text]
        offered = [option for option in options if option]
        check_question(question, offered, answer, row["story"] or "", *answers)
        if choices and not layout.choices:
            raise UserError(f"this recipe needs choices; with none, use conf/lstm.yaml. {layout.lacks('choices')}")
        if (choices or offered) and len(offered) < 2:
            raise UserError('there must be two or more choices, as in ["red", "blue"] or red|blue')
        if offered and answer:
            if (position := read_label(answer, options, reading)) is None:
                raise UserError(f"the answer {answer!r}, read as {reading}, is not among the choices {offered}")
            answer, row["label"] = options[position], sum(map(bool, options[:position]))
        if "image" in layout.fields and not layout.embeds_images:
            row["image"] = layout.text(record, "image").replace("\\", "/")
            if not row["image"]:
                raise UserError("the image is empty")
        if "group" in layout.fields and not row["group"]:
            raise UserError("the group is empty")
        if self.scoring(choices) == "vqa" and (answer or answers) and len(answers) < 4:
            raise UserError("VQA accuracy needs several people's answers. Set --data.source.metric exact")
        answers = [] if choices else answers
        if not all(options[: len(offered)]):
            row["letters"] = "".join(chr(ord("A") + position) for position, option in enumerate(options) if option)
        row["by"] = {name: as_text(record.get(name)) for name in layout.by} or None
        yield row | {"question": question, "choices": offered, "answers": answers or ([answer] if answer else None)}

    def images(self, root: Path | None) -> Images:
        layouts = [Layout(sheet, self.columns) for _, sheet in self.sheets(root)]
        for layout in layouts:
            if "image" not in layout.fields:
                raise NoImages(layout.lacks("image"))
        if not layouts[0].embeds_images:
            return self.image_files(root)
        shards = {layout.sheet.name: partial(_image_cells, layout) for layout in layouts}
        return CellImages(shards, fingerprint(self.version(root, False), layouts[0].fields["image"]))

    def _answers_with_options(self, layouts: list[tuple[str | None, Layout]]) -> Iterator[tuple[str, list[str]]]:
        for _, layout in layouts:
            if layout.choices and "answer" in layout.fields:
                for _, record in layout.sheet.read(layout.text_columns):
                    with suppress(UserError):  # The second pass names the row.
                        yield layout.text(record, "answer"), layout.options(record)


def _image_cells(layout: Layout) -> Iterator[tuple[int, Any]]:
    column = layout.fields["image"]
    return ((number, record[column]) for number, record in layout.sheet.read([column]))


def _split_of(layout: Layout, record: dict[str, Any]) -> str | None:
    if "split" not in layout.fields:
        return None
    name = layout.text(record, "split")
    if column_key(name) not in SPLIT_NAMES:
        raise UserError(f"the split is {name!r}, not train, val or test")
    return SPLIT_NAMES[column_key(name)]


def _check_labelled(row: Row, layout: Layout, labelled: dict[str | None, bool]) -> None:
    """A test split may withhold all of its answers. Any other gap would change a score unseen."""
    has_answer = row["answers"] is not None
    is_test = row["split"] in ("test", "test-dev")
    if labelled.setdefault(row["split"], has_answer or not is_test) == has_answer:
        return
    if not has_answer and "answer" not in layout.fields:
        raise UserError(layout.lacks("answer"))
    raise UserError("earlier rows of this split have no answer, but this has" if has_answer else "the answer is empty")
