"""Reading tables in the formats that people save, with every cell as it was typed."""

import csv
import datetime
import json
import re
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from lightning_vqa.errors import UserError

SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx")
Records = Iterator[tuple[int, dict[str, Any]]]
Lines = Callable[[], Iterator[tuple[int, Sequence[Any]]]]
FORMULA = re.compile(r"(?![+-]?[\d.]+$)\s*[=+@-].", re.DOTALL)  # Written to CSV behind an apostrophe.
_HEADER_DEPTH = 50


@dataclass
class Sheet:
    """One file or shard of a table."""

    name: str
    columns: list[str]
    read: Callable[[list[str]], Records]
    """Given the columns needed, yields each row's number and cells."""
    image_columns: Collection[str] = ()
    """The columns that hold image bytes rather than paths."""


def column_key(name: object) -> str:
    return re.sub(r"[\s_-]+", "_", as_text(name).casefold())


def as_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if cell is None or cell != cell:
        return ""
    return json.dumps(cell) if isinstance(cell, bool) else str(cell)


def open_sheet(path: Path, expected_column: str) -> Sheet:
    """Open a table. In CSV and xlsx, the header is the first row that names `expected_column`."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise UserError(f"{path} is not a table in a known format. Save it as one of: {', '.join(SUFFIXES)}.")
    if not path.is_file():
        raise UserError(f"There is no file {path}.")
    if not path.stat().st_size:
        raise UserError(f"{path} is empty.")
    try:
        if suffix == ".parquet":
            return _parquet_sheet(path)
        if "json" in suffix:
            return _json_sheet(path)
        readings = _workbook_tabs(path) if suffix == ".xlsx" else [_delimited(path, mark) for mark in ",;\t|"]
        return _sheet_under_header(path, readings, column_key(expected_column))
    except (pa.ArrowInvalid, zipfile.BadZipFile) as error:
        raise UserError(f"{path} is cut off, or is not a {suffix} file: {error}") from error


def _text_lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield from file
    except UnicodeDecodeError as error:
        raise UserError(f'{path} is not UTF-8 text. Save it as UTF-8 (in Excel, "CSV UTF-8").') from error


def _delimited(path: Path, delimiter: str) -> Lines:
    def lines() -> Iterator[tuple[int, Sequence[Any]]]:
        number = 0
        try:
            reader = csv.reader(_text_lines(path), delimiter=delimiter, skipinitialspace=True, strict=True)
            for number, cells in enumerate(reader, 1):
                yield number, [cell[1:] if cell[:1] == "'" and FORMULA.match(cell, 1) else cell for cell in cells]
        except csv.Error as error:
            raise _BadRow(f"{path}, row {number + 1}: a quote is unbalanced or a cell too long ({error}).") from error

    return lines


class _BadRow(UserError):
    """Before the header is found, this may only mean that the delimiter was the wrong one."""


def _workbook_tabs(path: Path) -> list[Lines]:
    import openpyxl

    with path.open("rb") as file:
        tabs = [
            [[_as_shown(cell.value, cell.number_format) for cell in row] for row in tab.iter_rows()]
            for tab in openpyxl.load_workbook(file, data_only=True).worksheets
            if tab.sheet_state == "visible"
        ]
    return [lambda tab=tab: enumerate(tab, 1) for tab in tabs]  # type: ignore[misc]


def _as_shown(value: Any, number_format: str) -> Any:
    """Undo what a spreadsheet does to TRUE, 1.50, 007, 5%, 10:30 and dates as they are typed."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and (shape := re.fullmatch(r"(0+)(?:\.(0+))?(%?)", number_format)):
        decimals = len(shape[2] or "")
        width = len(shape[1]) + decimals + bool(decimals)
        return f"{value * (100 if shape[3] else 1):0{width}.{decimals}f}{shape[3]}"
    if isinstance(value, datetime.time):
        return f"{value.hour}:{value:%M:%S}".removesuffix(":00")
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime.datetime) else value


def _sheet_under_header(path: Path, readings: list[Lines], expected: str) -> Sheet:
    candidates = [(lines, number, names) for lines in readings for number, names in _first_rows(lines)]
    if not candidates:
        raise UserError(f"{path} is empty.")
    headers = [found for found in candidates if expected in map(column_key, found[2])]
    if path.suffix.lower() == ".xlsx" and len({lines for lines, _, _ in headers}) > 1:
        raise UserError(f"Several tabs of {path} have a column {expected!r}. Save each as a file of its own.")
    # Failing that, the widest row is the likeliest header, and the error about columns can list it.
    lines, header_number, names = max(headers or candidates, key=lambda found: sum(map(bool, found[2])))
    columns = [name for name in names if name]
    if headers and len(set(map(column_key, columns))) < len(columns):
        raise UserError(f"{path}, row {header_number}: two columns have the same name: {', '.join(columns)}.")

    def read(_: list[str]) -> Records:
        for number, cells in lines():
            texts = [as_text(cell) for cell in cells]
            if number <= header_number or not any(texts) or texts == names:
                continue
            if any(texts[len(names) :]):
                raise UserError(f"{path}, row {number}: more cells than columns. Put quotes around text with commas.")
            yield number, {name: text for name, text in zip(names, texts, strict=False) if name}

    return Sheet(path.name, columns, read)


def _first_rows(lines: Lines) -> Iterator[tuple[int, list[str]]]:
    try:
        for number, cells in islice(lines(), _HEADER_DEPTH):
            if any(names := [as_text(cell) for cell in cells]):
                yield number, names
    except _BadRow:
        return


def _parquet_sheet(path: Path) -> Sheet:
    schema = pq.read_schema(path)

    def read(columns: list[str]) -> Records:
        batches = pq.ParquetFile(path).iter_batches(256, columns=columns)
        return enumerate((row for batch in batches for row in batch.to_pylist()), 1)

    return Sheet(path.name, schema.names, read, [field.name for field in schema if "binary" in str(field.type)])


def _json_sheet(path: Path) -> Sheet:
    def read(_: list[str]) -> Records:
        for number, record in _json_records(path):
            if not isinstance(record, dict):
                raise UserError(f"{path}, row {number}: expected an object with named fields.")
            yield number, record

    return Sheet(path.name, list(dict.fromkeys(name for _, record in read([]) for name in record)), read)


def _json_records(path: Path) -> Iterator[tuple[int, Any]]:
    decoder = json.JSONDecoder(parse_int=str, parse_float=str)  # 1.50 stays "1.50".
    number = 0
    try:
        if path.suffix.lower() == ".json":
            text = "".join(_text_lines(path)).strip()
            document, end = decoder.raw_decode(text)
            if end == len(text):  # Otherwise it is JSON Lines, which `datasets` saves under this suffix too.
                yield from enumerate(_records_in(document), 1)
                return
        for number, line in enumerate(_text_lines(path), 1):
            if line.strip():
                yield number, decoder.decode(line)
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {number or error.lineno}: not valid JSON ({error.msg}).") from error


def _records_in(document: Any) -> list[Any]:
    """The rows of a list, of an object that wraps one, or of an object of columns, as pandas writes by default."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    wrapped = [value for value in document.values() if value and isinstance(value, list) and isinstance(value[0], dict)]
    if len(wrapped) == 1:
        return wrapped[0]
    columns = [list(value.values()) if isinstance(value, dict) else value for value in document.values()]
    if all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        return [dict(zip(document, cells, strict=True)) for cells in zip(*columns, strict=True)]
    return [document]
