"""Excel workbooks, with each cell as it is shown."""

import datetime
import re
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from lightning_vqa.errors import UserError
from lightning_vqa.tables.grids import Lines, first_rows, grid_sheet, header_rank
from lightning_vqa.tables.names import a_few
from lightning_vqa.tables.sheets import Sheet, as_text

_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')


def workbook_sheet(name: str, path: Path, expected_column: str) -> Sheet:
    """The table in whichever visible tab has one."""
    import openpyxl

    with path.open("rb") as file:
        try:
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
            tabs = {tab.title: _filled_rows(tab) for tab in workbook.worksheets if tab.sheet_state == "visible"}
        except (KeyError, ParseError) as error:
            raise UserError(f"{path} is damaged, or is not an Excel workbook: {error}") from error
    readings: dict[str, Lines] = {title: partial(iter, rows.items()) for title, rows in tabs.items() if rows}
    ranks = {
        title: max(header_rank(cells, expected_column) for _, cells in first_rows(lines))
        for title, lines in readings.items()
    }
    if len(rivals := [title for title, (has_expected, *_) in ranks.items() if has_expected]) > 1:
        raise UserError(
            f"Several tabs of {path} have a column {expected_column!r}: {a_few(rivals)}. Save each as its own file."
        )
    best_first = sorted(ranks, key=ranks.__getitem__, reverse=True)
    sheet = grid_sheet(name, [readings[title] for title in best_first[:1]], expected_column)
    if best_first[1:]:
        sheet.notes.append(f"Of {name}, the tab {best_first[0]} was read, and not: {a_few(best_first[1:])}.")
    return sheet


def _filled_rows(tab: Any) -> dict[int, list[str]]:
    from openpyxl.utils import range_boundaries

    tab.reset_dimensions()  # One formatted cell in a far corner would pad every row out to it.
    rows = {}
    for number, cells in enumerate(tab.iter_rows(), 1):
        if filled := [cell for cell in cells if cell.value is not None and as_text(cell.value)]:
            rows[number] = [as_text(_as_shown(cell)) for cell in cells[: filled[-1].column]]
    # A cell that is merged down several rows, such as a photo's beside its questions, belongs to each of them.
    with tab._get_source() as xml:
        merged = [range_boundaries(found.decode()) for found in _MERGED.findall(xml.read())]
    for column, top, _, bottom in merged:
        for number in range(top + 1, bottom + 1):
            if number in rows and len(rows.get(top, ())) >= column:
                rows[number] += [""] * (column - len(rows[number]))
                rows[number][column - 1] = rows[top][column - 1]
    return rows


def _as_shown(cell: Any) -> Any:
    """Undo what a spreadsheet does to TRUE, 1.50, 007, 5%, 10:30 and dates as they are typed."""
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and (shape := re.fullmatch(r"(0+)(?:\.(0+))?(%?)", cell.number_format)):
        decimals = len(shape[2] or "")
        width = len(shape[1]) + decimals + bool(decimals)
        return f"{value * (100 if shape[3] else 1):0{width}.{decimals}f}{shape[3]}"
    if isinstance(value, datetime.time):
        return f"{value.hour}:{value:%M:%S}".removesuffix(":00")
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime.datetime) else value
