"""JSON and JSON Lines, in the shapes that hold a table."""

import json
from collections.abc import Callable, Iterator
from typing import IO, Any

from lightning_vqa.errors import UserError
from lightning_vqa.tables.names import a_few, is_named, name_key
from lightning_vqa.tables.sheets import Record, Records, Sheet

_PEEK = 100
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str)  # 1.50 stays "1.50".


def json_sheet(name: str, open_text: Callable[[], IO[str]], expected_column: str) -> Sheet:
    """The table in a document, or in one object a line, which `datasets` saves as .json too."""
    notes: list[str] = []
    rows = None
    with open_text() as file:
        start = file.read(_PEEK)
        is_document = name.lower().endswith(".json") or start.lstrip().startswith("[")
        text = (start + file.read()).strip() if is_document else ""
    if is_document:
        document, end = _decoded(name, text)
        if end == len(text):
            rows, passed_over = _rows_in(document, expected_column)
            notes = [f"These lists in {name} were not used: {a_few(passed_over)}."] if passed_over else []

    def read(_: list[str]) -> Records:
        for number, record in _lines(name, open_text) if rows is None else enumerate(rows, 1):
            if not isinstance(record, dict):
                raise UserError(f"{name}, row {number}: expected an object with named fields.")
            yield number, record

    return Sheet(name, list(dict.fromkeys(key for _, record in read([]) for key in record)), read, notes=notes)


def _lines(name: str, open_text: Callable[[], IO[str]]) -> Iterator[tuple[int, Any]]:
    with open_text() as file:
        for number, line in enumerate(map(str.strip, file), 1):
            if line:
                record, end = _decoded(name, line, number)
                if end < len(line):
                    raise UserError(f"{name}, line {number}: not valid JSON (there is more after the object).")
                yield number, record


def _decoded(name: str, text: str, line: int | None = None) -> tuple[Any, int]:
    try:
        return _DECODER.raw_decode(text)
    except json.JSONDecodeError as error:
        raise UserError(f"{name}, line {line or error.lineno}: not valid JSON ({error.msg}).") from error
    except RecursionError:
        raise UserError(f"{name} is nested too deeply to be a table.") from None


def _rows_in(document: Any, expected_column: str) -> tuple[list[Any], list[str]]:
    """A document's rows, and the names of its other lists of objects."""

    def asks(record: Record) -> bool:
        return any(name_key(key) == name_key(expected_column) or is_named(key, "question") for key in record)

    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document], []
    if isinstance(document.get("columns"), list) and _is_list_of(list, document.get("data")):  # pandas' "split".
        return [dict(zip(map(str, document["columns"]), cells, strict=False)) for cells in document["data"]], []
    if asks({key: value for key, value in document.items() if isinstance(value, str)}):
        return [document], []
    lists = {key: value for key, value in document.items() if _is_list_of(dict, value)}
    asking = [key for key in lists if asks(lists[key][0])]
    if len(asking) > 1:  # Keyed by split, or by photo.
        return [_keyed(key, row, "key") for key in asking for row in lists[key]], sorted(lists.keys() - asking)
    if asking or (lists and not asks(document)):
        chosen = max(asking or lists, key=lambda key: len(lists[key]))
        return lists[chosen], [key for key in lists if key != chosen]
    values = list(document.values())
    if _is_list_of(dict, values) and not asks(document) and (asks(values[0]) or len(values) > len(values[0])):
        return [_keyed(key, row, "id") for key, row in document.items()], []
    return _rows_of_columns(document) or [document], []


def _keyed(key: str, row: Any, name: str) -> Any:
    return {"key" if name in row else name: key} | row if isinstance(row, dict) else row


def _rows_of_columns(document: Record) -> list[Record]:
    """The rows of an object of columns, as pandas writes by default."""
    columns = list(document.values())
    if all(isinstance(column, dict) for column in columns):
        labels = dict.fromkeys(label for column in columns for label in column)
        return [{name: column.get(label) for name, column in document.items()} for label in labels]
    if all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        return [dict(zip(document, cells, strict=True)) for cells in zip(*columns, strict=True)]
    return []


def _is_list_of(kind: type, value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], kind)
