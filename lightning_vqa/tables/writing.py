"""Writing tables, with text that stays text when a spreadsheet opens it."""

import csv
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from lightning_vqa.errors import UserError
from lightning_vqa.files import replacing, write_json
from lightning_vqa.tables.delimited import FORMULA
from lightning_vqa.tables.opening import SUFFIXES


def check_table_name(path: Path) -> None:
    """Refuse a name whose suffix is not that of a table, before the work that it is to hold."""
    if path.suffix.lower() not in SUFFIXES:
        raise UserError(f"Cannot write {path}. End its name with one of: {', '.join(SUFFIXES)}.")


def write_table(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    """Write rows that share their columns, in the format that the suffix names."""
    suffix = path.suffix.lower()
    with replacing(path) as scratch:
        if suffix in (".jsonl", ".ndjson"):
            with scratch.open("w", encoding="utf-8") as file:
                file.writelines(json.dumps(row, ensure_ascii=False, default=str) + "\n" for row in rows)
        elif suffix == ".json":
            write_json(scratch, list(rows))
        elif suffix == ".parquet":
            pq.write_table(pa.Table.from_pylist(list(rows)), scratch)
        elif suffix == ".xlsx":
            _write_workbook(scratch, _lines(rows))
        else:
            with scratch.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the mark to read UTF-8.
                writer = csv.writer(file, delimiter="," if suffix == ".csv" else "\t")
                writer.writerows(map(_defused, line) for line in _lines(rows))


def _lines(rows: Iterable[dict[str, Any]]) -> Iterable[list[Any]]:
    for number, row in enumerate(rows):
        if number == 0:
            yield list(row)
        yield [json.dumps(v, ensure_ascii=False) if isinstance(v, list | dict) else v for v in row.values()]


def _defused(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def _write_workbook(path: Path, lines: Iterable[list[Any]]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    workbook = Workbook(write_only=True)
    tab = workbook.create_sheet()

    def literal(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        cell = WriteOnlyCell(tab, re.sub(ILLEGAL_CHARACTERS_RE, " ", value))
        cell.data_type = "s"
        return cell

    for line in lines:
        tab.append([literal(value) for value in line])
    workbook.save(path)
