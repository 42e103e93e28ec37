"""Mapping a table's columns to the fields of a question."""

import ast
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from string import ascii_lowercase
from typing import Any

from lightning_vqa.errors import UserError
from lightning_vqa.tables.sheets import Sheet, as_text, column_key

_QUOTED = re.compile(r"'(?:[^'\\]|\\.)*'" r'|"(?:[^"\\]|\\.)*"')


@dataclass
class Columns:
    """Where each field is. One left unset is looked for under its own name, ignoring case and spacing.

    Args:
        question: The question.
        image: The image's path, relative to the table, or its bytes.
        answer: The right answer. With choices: its text, letter or position.
        answers: A list of several people's answers.
        choices: One column that holds a list, or several columns. By default `choices`, or columns A, B, C...
        id: A unique id (also found as `question_id`). By default the file and row.
        image_id: What identifies the photo, where rows repeat its bytes.
        group: Rows that share it, such as a patient's, stay in one split.
        split: train, val or test.
        type: A category to report scores by.
        story: A text that the question is about.
        by: More columns to break scores down by.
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


class Layout:
    """The columns of one sheet that hold each field."""

    def __init__(self, sheet: Sheet, columns: Columns, option: str = "--data.source.columns") -> None:
        self.sheet = sheet
        self._option = option
        self._by_key = {column_key(name): name for name in sheet.columns}
        self.choices = self._choice_columns(columns.choices)
        by = columns.by.split(",") if isinstance(columns.by, str) else columns.by
        self.by = [self._named("by", name) for name in by or []]
        self.fields: dict[str, str] = {}
        for field, given in vars(columns).items():
            if field in ("choices", "by"):
                continue
            if given:
                self.fields[field] = self._named(field, given)
                continue
            found = self._by_key.get(field) or (field == "id" and self._by_key.get("question_id"))
            if found and found not in self.choices:
                self.fields[field] = found
        if "question" not in self.fields:
            raise UserError(self.lacks("question"))

    def lacks(self, field: str, name: str | None = None) -> str:
        return (
            f"{self.sheet.name} has no column {name or field!r}. Its columns are: {', '.join(self.sheet.columns)}. "
            f"Name the right one with {self._option}.{field} NAME."
        )

    @property
    def embeds_images(self) -> bool:
        return self.fields.get("image") in self.sheet.image_columns

    @property
    def text_columns(self) -> list[str]:
        used = dict.fromkeys([*self.fields.values(), *self.choices, *self.by])
        return [name for name in used if name not in self.sheet.image_columns]

    def text(self, record: dict[str, Any], field: str) -> str:
        cell = record.get(self.fields.get(field, ""))
        if isinstance(cell, list | dict):
            hint = f" For several answers, set {self._option}.answers." if field == "answer" else ""
            raise UserError(f"the {field} is a list or an object, where text was expected.{hint}".rstrip("."))
        return as_text(cell)

    def options(self, record: dict[str, Any]) -> list[str]:
        """The choices in their columns' order, blanks included."""
        if len(self.choices) == 1:
            return as_list(record.get(self.choices[0]))
        return [as_text(record.get(name)) for name in self.choices]

    def _named(self, field: str, name: str) -> str:
        if column_key(name) not in self._by_key:
            raise UserError(self.lacks(field, name))
        return self._by_key[column_key(name)]

    def _choice_columns(self, given: list[str] | str | None) -> list[str]:
        if given:
            return [self._named("choices", name) for name in (given.split(",") if isinstance(given, str) else given)]
        if "choices" in self._by_key:
            return [self._by_key["choices"]]
        letters = [self._by_key[letter] for letter in takewhile(self._by_key.__contains__, ascii_lowercase)]
        return letters if len(letters) > 1 else []


def as_list(cell: Any) -> list[str]:
    """A list of texts, from a list, a JSON or Python list in text, or texts joined by `|`."""
    if isinstance(cell, dict):
        if all(len(key) == 1 for key in cell):  # Keyed by letter.
            return as_list([cell[key] for key in sorted(cell)])
        if not (key := next((key for key in ("answer", "text") if key in cell), None)):
            raise UserError(f"a list was expected, not an object with the fields {', '.join(cell)}")
        return as_list(cell[key] if isinstance(cell[key], list) else [cell[key]])
    if isinstance(cell, list):
        return [text for item in cell for text in (as_list(item) if isinstance(item, dict) else [as_text(item)])]
    text = as_text(cell)
    if text.startswith("[") and text.endswith("]"):
        with suppress(ValueError, RecursionError):
            return as_list(json.loads(text, parse_int=str, parse_float=str))
        with suppress(ValueError, SyntaxError, RecursionError):
            if not _QUOTED.sub("", text[1:-1]).strip():  # NumPy prints a list with no commas.
                return as_list([ast.literal_eval(item) for item in _QUOTED.findall(text)])
            return as_list(ast.literal_eval(text))
        text = text[1:-1].replace(",", "|")
    return [part.strip() for part in text.split("|")] if text else []
