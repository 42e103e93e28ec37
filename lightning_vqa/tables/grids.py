"""Finding the header in rows of cells, or doing without one."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

from lightning_vqa.errors import UserError
from lightning_vqa.tables.names import a_few, is_named, name_key
from lightning_vqa.tables.sheets import Records, Sheet

Lines = Callable[[], Iterator[tuple[int, list[str]]]]
_HEADER_DEPTH = 50
_LONGEST_NAME = 100
_QUESTION_MARKS = ("?", "\uff1f", "\u061f")
_BETWEEN_ANSWERS = re.compile(r"(?<=\S)#(?=\S)")


class BadRow(UserError):
    """A row that cannot be parsed. Before the header is found, this may only mean that the delimiter was wrong."""


def grid_sheet(name: str, readings: list[Lines], expected_column: str) -> Sheet:
    """The table in one of several readings of a file: the one with the likeliest header."""
    tops = {lines: first_rows(lines) for lines in readings}
    rows = [(lines, number, cells) for lines, top in tops.items() for number, cells in top]
    if not rows:
        raise UserError(f"{name} has no row that can be read.")
    lines, number, names = max(rows, key=lambda row: header_rank(row[2], expected_column))
    has_expected, usual_names, _ = header_rank(names, expected_column)
    if not has_expected and usual_names < 2:
        for reading, top in tops.items():
            if roles := _roles_by_content([cells for _, cells in top]):
                return _without_header(name, reading, roles)
    columns = [column for column in names if column]
    if has_expected and len(set(map(name_key, columns))) < len(columns):
        raise UserError(f"{name}, row {number}: two columns have the same name: {a_few(columns)}.")
    return Sheet(name, columns, lambda _: _records(name, lines, number, names))


def first_rows(lines: Lines) -> list[tuple[int, list[str]]]:
    """The rows that could be the header."""
    rows: list[tuple[int, list[str]]] = []
    with suppress(BadRow):
        rows.extend(islice((row for row in lines() if any(row[1])), _HEADER_DEPTH))
    return rows


def header_rank(cells: list[str], expected_column: str) -> tuple[bool, int, int]:
    """How like a header a row is: whether it has the expected name, how many usual names, and how many cells."""
    names = {name_key(cell) for cell in cells if len(cell) <= _LONGEST_NAME}
    return name_key(expected_column) in names, sum(map(is_named, names)), sum(map(bool, cells))


def _records(name: str, lines: Lines, header_number: int, names: list[str]) -> Records:
    for number, cells in lines():
        if number <= header_number or not any(cells) or cells == names:
            continue
        if len(cells) > len(names) and any(cells[len(names) :]):
            raise UserError(f"{name}, row {number}: more cells than columns. Put quotes around text with commas.")
        yield number, dict(zip(names, cells, strict=False))


def _roles_by_content(rows: list[list[str]]) -> list[str] | None:
    """Names for the columns of rows that are all data: an image, then a question, then its answer."""
    if len({len(cells) for cells in rows}) != 1:
        return None
    columns = [column for column in zip(*rows, strict=True) if any(column)]
    asking = [position for position, column in enumerate(columns) if _holds_questions(column)]
    if len(asking) != 1 or len(columns) < 2:
        return None
    question, names = asking[0], [f"column {position + 1}" for position in range(len(columns))]
    names[question] = "question"
    if question == len(columns) - 2:
        names[-1] = "answer"
    if question:  # What else comes before the question is a row number or a category, which has few values.
        before = [position for position in range(question) if not "".join(columns[position]).isdigit()]
        names[max(before or [question - 1], key=lambda position: len(set(columns[position])))] = "image"
    unused = iter(names)
    return [next(unused) if any(column) else "" for column in zip(*rows, strict=True)]


def _holds_questions(column: tuple[str, ...]) -> bool:
    marked = sum(cell.endswith(_QUESTION_MARKS) for cell in column)
    return 2 * marked > len(column) and (column[0].endswith(_QUESTION_MARKS) or len(column[0].split()) > 3)


def _without_header(name: str, lines: Lines, names: list[str]) -> Sheet:
    def read(_: list[str]) -> Records:
        for number, record in _records(name, lines, 0, names):
            if len(answers := _BETWEEN_ANSWERS.split(record.get("answer", ""))) > 1:  # As VQA-Med writes them.
                record["answer"] = answers
            yield number, record

    columns = [column for column in names if column]
    note = f"{name} has no header, so its columns were taken as: {a_few(columns)}. A # separates several answers."
    return Sheet(name, columns, read, notes=[note])
