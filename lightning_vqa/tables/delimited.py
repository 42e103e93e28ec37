"""CSV, and its relatives with other delimiters."""

import csv
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO

from lightning_vqa.tables.grids import BadRow, grid_sheet
from lightning_vqa.tables.sheets import Sheet

FORMULA = re.compile(r"(?![+-]?[\d.]+$)\s*[=+@-].", re.DOTALL)  # Written to CSV behind an apostrophe.
_LONGEST_CELL = 2**30


def delimited_sheet(name: str, open_text: Callable[[], IO[str]], expected_column: str) -> Sheet:
    """The table, under whichever delimiter gives it a header."""
    return grid_sheet(name, [partial(_lines, name, open_text, mark) for mark in ",;\t|"], expected_column)


def _lines(name: str, open_text: Callable[[], IO[str]], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    number = 0
    with open_text() as file:
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            for number, cells in enumerate(iter(partial(_next_row, reader), None), 1):
                yield number, [(cell[1:] if "'" in cell and _is_defused(cell) else cell).strip() for cell in cells]
        except csv.Error as error:
            raise BadRow(f"{name}, row {number + 1}: a quote is unbalanced ({error}).") from error


def _next_row(reader: Iterator[list[str]]) -> list[str] | None:
    # An image in base64 passes the module's limit on a cell. The limit is the whole process's, so it is put back.
    limit = csv.field_size_limit(_LONGEST_CELL)
    try:
        return next(reader, None)
    finally:
        csv.field_size_limit(limit)


def _is_defused(cell: str) -> bool:
    return cell[0] == "'" and bool(FORMULA.match(cell, 1))
