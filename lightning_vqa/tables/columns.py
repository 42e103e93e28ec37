"""Mapping a table's columns to the fields of a question."""

import re
from dataclasses import dataclass
from itertools import takewhile
from string import ascii_lowercase

from lightning_vqa.errors import UserError
from lightning_vqa.tables.groups import group_rank
from lightning_vqa.tables.image_cells import IMAGE_SUFFIXES
from lightning_vqa.tables.names import USUAL_NAMES, VAGUE_ANSWER_NAMES, a_few, name_key
from lightning_vqa.tables.sheets import Sheet

NO_COLUMN = "none"
_SINGLE_FIELDS = ("question", "image", "answer", "answers", "hint", "story", "id", "image_id", "split", "type", "group")
_CHOICE_PREFIXES = ("", "choice", "option", "opt", "op")
_FURTHER_IMAGE = re.compile(r"(?:image|img)\d+")


@dataclass
class Columns:
    """Where each field is. One left unset is looked for under its usual names, and `none` says that it is absent.

    Args:
        question: The question.
        image: The image's path, name or id, or the image itself.
        answer: The right answer, or a list of them. With choices: its text, letter or position.
        answers: A list of several people's answers.
        choices: One column that holds a list, or several columns. By default `choices`, or columns A, B, C...
        id: A unique id. By default the file and row.
        image_id: What identifies the photo, where rows repeat its bytes.
        group: Rows that share it stay in one split. By default a column named for a patient, case or video.
        split: train, val or test.
        type: A category to report scores by.
        story: A text that the question is about.
        by: More columns to break scores down by.
        hint: A text to put before the question.
        split_values: The split that each value of the split column stands for, as in {"0": "train", "1": "test"}.
    """

    question: str | None = None
    image: str | None = None
    answer: str | None = None
    answers: str | None = None
    choices: list[str] | str | None = None
    id: str | None = None
    image_id: str | None = None
    group: str | None = None
    split: str | None = None
    type: str | None = None
    story: str | None = None
    by: list[str] | str | None = None
    hint: str | None = None
    split_values: dict[str, str] | None = None


class NoQuestions(UserError):
    """A table has no column of questions, which is no mistake if another in its folder has."""


class Layout:
    """The columns of one sheet that hold each field.

    Attributes:
        fields: The column of each field that is certain.
        choices: The one column with a list of choices, or a column for each.
        images: The columns of a row's first image and any further ones.
        by: The columns to break scores down by.
        guesses: For the id, split, type and group, columns with a fitting name, whose values must bear it out.
    """

    def __init__(self, sheet: Sheet, columns: Columns, option: str = "data.source.columns") -> None:
        self.sheet, self.columns, self._option = sheet, columns, option
        # A field inside an object also goes by its own name, unless a column has that.
        self._by_key = {name_key(name.rpartition(".")[2]): name for name in sheet.nested_columns}
        self._by_key |= {name_key(name): name for name in reversed(sheet.columns)}
        self.fields = {field: name for field in _SINGLE_FIELDS for name in self._named(field)}
        self.choices = self._named("choices")
        self.by = self._named("by")
        self._find_the_unset()
        if "question" not in self.fields:
            raise NoQuestions(self.lacks("question"))
        further = [name for key, name in sorted(self._by_key.items()) if _FURTHER_IMAGE.fullmatch(key)]
        first = [self.fields["image"]] if "image" in self.fields else []
        self.images = first + self._free(further) if first and not columns.image else first
        self.guesses = {field: self._guesses(field) for field in ("id", "split", "type", "group")}

    def lacks(self, field: str, name: str | None = None) -> str:
        """The message for a field whose column is not there."""
        return (
            f"{self.sheet.name} has no column {name or field!r}. Its columns are: {a_few(self.sheet.columns)}. "
            f"Name the right one with `{self._option}.{field}=NAME`."
        )

    @property
    def embeds_images(self) -> bool:
        """Whether the images are in the table, rather than named by it."""
        return self.fields.get("image") in self.sheet.image_columns

    def _named(self, field: str) -> list[str]:
        """The columns that the user gave for a field."""
        given = getattr(self.columns, field) or []
        if isinstance(given, str):
            given = given.split(",") if field in ("choices", "by") and given not in self.sheet.columns else [given]
        withheld = field in ("answer", "answers") and self.sheet.split in ("test", "test-dev")
        optional = withheld or (field == "split" and self.sheet.split)
        found = []
        for name in given:
            if name in self.sheet.columns or name_key(name) in self._by_key:
                found.append(name if name in self.sheet.columns else self._by_key[name_key(name)])
            elif name.lower() != NO_COLUMN and not optional:
                raise (NoQuestions if field == "question" else UserError)(self.lacks(field, name))
        return found

    def _find_the_unset(self) -> None:
        if not self.columns.choices:
            self.choices = self._only("choices", self._usual("choices")) or self._choice_series()
        for field in ("question", "answer", "answers", "hint", "story"):
            self._take(field, self._usual(field))
        self._take("image", self._image_column())
        if not self.fields.keys() & {"answer", "answers"}:
            self._take("answer", self._present(VAGUE_ANSWER_NAMES))
        self._take("id", self._present(["id", "questionid"])[:1] if not self.sheet.unfolded else [])
        for field in ("split", "type"):
            self._take(field, self._present([field]))

    def _take(self, field: str, found: list[str]) -> None:
        if found and not getattr(self.columns, field):
            self.fields[field] = self._only(field, found)[0]

    def _only(self, field: str, found: list[str]) -> list[str]:
        if len(found) > 1:
            raise UserError(
                f"In {self.sheet.name}, the {field} could be the column {' or '.join(map(repr, found))}. "
                f"Say which with `{self._option}.{field}=NAME`."
            )
        return found

    def _usual(self, field: str) -> list[str]:
        """The columns with the best of a field's usual names."""
        return next(filter(None, map(self._present, USUAL_NAMES[field])), [])

    def _image_column(self) -> list[str]:
        named, embedded = self._usual("image"), self._free(list(self.sheet.image_columns))
        if len(embedded) == 1 and not self._present(["image"]):
            return embedded
        return named or sorted(embedded) or [name for name in self._free(self.sheet.columns) if self._has_paths(name)]

    def _has_paths(self, column: str) -> bool:
        cells = [] if group_rank(column) else self.sheet.sampled(column)
        return bool(cells) and all(isinstance(cell, str) and cell.lower().endswith(IMAGE_SUFFIXES) for cell in cells)

    def _choice_series(self) -> list[str]:
        """Columns such as A, B, C, or `Choice A`..., or `option1`..."""
        numbers = [str(number) for number in range(len(self._by_key) + 1)]
        for prefix in _CHOICE_PREFIXES:
            for marks in (ascii_lowercase, numbers, numbers[1:]) if prefix else (ascii_lowercase,):
                series = self._present(list(takewhile(self._by_key.__contains__, (prefix + mark for mark in marks))))
                if len(series) > 1:
                    return series
        return []

    def _guesses(self, field: str) -> list[str]:
        if getattr(self.columns, field) or field in self.fields:
            return []
        if field == "group":
            return sorted((name for name in self._free(self.sheet.columns) if group_rank(name)), key=group_rank)
        return self._present([key for rank in USUAL_NAMES[field] for key in rank])

    def _present(self, keys: list[str]) -> list[str]:
        return self._free([self._by_key[key] for key in keys if key in self._by_key])

    def _free(self, names: list[str]) -> list[str]:
        return [name for name in names if name not in self.fields.values() and name not in self.choices]
