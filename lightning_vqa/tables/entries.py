"""One row of a table as a question."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from sys import intern
from typing import Any

from lightning_vqa.errors import UserError
from lightning_vqa.files import digest
from lightning_vqa.tables.columns import Layout
from lightning_vqa.tables.image_cells import image_path, images_in, is_image
from lightning_vqa.tables.labels import READINGS, read_label
from lightning_vqa.tables.lists import as_list, as_options, quoted_list
from lightning_vqa.tables.options import inline_options, without_letters
from lightning_vqa.tables.sheets import Record, as_text
from lightning_vqa.text import check_question

_LONGEST_PATH = 2_000
_NO_CELLS: Mapping[str, Any] = {}


@dataclass(slots=True)
class Entry:
    """A question as its row gives it. The fields after `story` are settled once the whole table is read."""

    layout: Layout
    number: int
    question: str  # With any hint before it.
    options: Sequence[str]  # Blanks included, so that letters and positions keep their meaning.
    answer: str
    answers: Sequence[str]
    image: Any  # Its path. For one in the table: what identifies it, until it is given a name.
    image_count: int
    story: str
    id: str = ""
    split: str | None = None
    type: str | None = None
    group: str | None = None
    by: dict[str, str] | None = None
    position: int | None = None  # Of the right option.
    cells: Mapping[str, Any] = field(default_factory=lambda: _NO_CELLS)  # The whole row, where it is asked for.

    @property
    def choices(self) -> list[str]:
        """The options that are not blank."""
        return [option for option in self.options if option]

    @property
    def place(self) -> str:
        """The file and row, for messages."""
        return f"{self.layout.sheet.name}, row {self.number}"

    def error(self, problem: str) -> UserError:
        """An error that names this row."""
        return UserError(f"{self.place}: {problem.rstrip('.')}.")


def read_entry(layout: Layout, number: int, record: Record) -> Entry:
    """The question in a row. Any mistake in it is named with its file and row."""
    try:
        return _entry(layout, number, record)
    except (UserError, RecursionError) as error:
        problem = "a cell is nested too deeply" if isinstance(error, RecursionError) else str(error).rstrip(".")
        raise UserError(f"{layout.sheet.name}, row {number}: {problem}.") from None


def row_images(layout: Layout, record: Mapping[str, Any]) -> list[Any]:
    """The images of a row, or their paths."""
    return [image for column in layout.images for image in images_in(record.get(column))]


def _entry(layout: Layout, number: int, record: Record) -> Entry:
    fields = layout.fields
    question = _text(record, fields, "question")
    answer, answers = _answers(record, fields)
    options = _options(record, layout.choices) if layout.choices else ()
    if not options and (inline := inline_options(question)) and (not answer or _names_one(answer, inline[1])):
        question, options = inline
    if "hint" in fields and (hint := _text(record, fields, "hint")) and hint not in question:
        question = f"{hint}\n{question}".strip()
    story = _text(record, fields, "story") if "story" in fields else ""
    check_question(question, list(options), answer, story, *answers)
    images = row_images(layout, record)
    image = None if not images else _identity(images[0]) if layout.embeds_images else _path(images[0])
    return Entry(layout, number, question, options, answer, answers, image, len(images), story)


def _text(record: Record, fields: dict[str, str], field: str) -> str:
    cell = record.get(fields[field])
    if isinstance(cell, list | dict):
        raise UserError(f"the {field} is a list or an object, where text was expected")
    return as_text(cell).replace("\N{NO-BREAK SPACE}", " ")


def _answers(record: Record, fields: dict[str, str]) -> tuple[str, Sequence[str]]:
    """The right answer and everyone's answers. Either column may turn out to hold the other kind."""
    cell = record.get(fields["answer"]) if "answer" in fields else None
    several = as_list(record.get(fields["answers"])) if "answers" in fields else []
    if isinstance(cell, list | dict):
        answer, several = "", several or as_list(cell)
    elif (answer := as_text(cell)).startswith("[") and (listed := quoted_list(answer)):
        answer, several = "", several or listed
    if not several:
        return answer, ()
    several = [intern(text) for text in several if text]  # A few answers recur millions of times.
    return (several[0], ()) if len(several) == 1 and not answer else (answer, several)


def _options(record: Record, columns: list[str]) -> Sequence[str]:
    cells = [record.get(name) for name in columns]
    options = as_options(cells[0]) if len(cells) == 1 else list(map(as_text, cells))
    if len(options) == 1 and (inline := inline_options(f"Which? {options[0]}")):  # As in "A. red B. blue".
        return inline[1]
    return without_letters(options) if any(options) else ()


def _names_one(answer: str, options: list[str]) -> bool:
    return any(read_label(answer, options, reading) is not None for reading in READINGS)


def _path(image: Any) -> str:
    path = image_path(image)
    if len(path) > _LONGEST_PATH:
        raise UserError(f"the image has {len(path):,} characters, which is neither a path nor an image in base64")
    return intern(path)


def _identity(image: Any) -> str | bytes | bool:
    """The hash of an image in base64, the id of the row that a short cell points to, or else just True."""
    if not isinstance(image, str):
        return True
    return digest(image) if is_image(image) or len(image) > _LONGEST_PATH else image
