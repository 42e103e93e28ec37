"""Opening a table in any of the formats that people save, with every cell as it was typed."""

import math
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa
from charset_normalizer import from_path

from lightning_vqa.errors import UserError
from lightning_vqa.files import stamp
from lightning_vqa.tables.delimited import delimited_sheet
from lightning_vqa.tables.json_files import json_sheet
from lightning_vqa.tables.parquet import parquet_sheet
from lightning_vqa.tables.sheets import Sheet
from lightning_vqa.tables.workbooks import workbook_sheet

SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx")
# What Excel saves. Other code pages cannot be told apart from a few short cells, and a wrong guess garbles words.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_MOST_GARBLE = 0.2


def open_sheet(path: Path, expected_column: str = "question", name: str | None = None) -> Sheet:
    """Open a table. `expected_column` tells its header from a title, and its rows from what wraps them."""
    if path.suffix.lower() not in SUFFIXES:
        raise UserError(f"{path} is not a table in a known format. Save it as one of: {', '.join(SUFFIXES)}.")
    if not path.is_file():
        raise UserError(f"There is no file {path}.")
    if not path.stat().st_size:
        raise UserError(f"{path} is empty.")
    try:
        return replace(_open(path, expected_column, name or path.name), version=stamp(path))
    except (pa.ArrowInvalid, zipfile.BadZipFile) as error:
        raise UserError(f"{path} is cut off, or is not a {path.suffix} file: {error}") from error


def _open(path: Path, expected_column: str, name: str) -> Sheet:
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        return parquet_sheet(name, partial(pa.OSFile, str(path)))
    if suffix == ".xlsx":
        return workbook_sheet(name, path, expected_column)
    encoding = _encoding(path)
    read_text = json_sheet if "json" in suffix else delimited_sheet
    sheet = read_text(name, partial(path.open, encoding=encoding, newline=""), expected_column)
    if encoding == "cp1252":
        sheet.notes.append(f"{name} was read as Western European text. If its accents look wrong, save it as UTF-8.")
    return sheet


def _encoding(path: Path) -> str:
    # With no threshold: text that is valid UTF-8 is that, however odd its characters look.
    matches = from_path(path, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    if any("utf_8" in match.could_be_from_charset for match in matches):
        return "utf-8-sig"
    if (best := matches.best()) is None or (best.encoding == "cp1252" and best.chaos > _MOST_GARBLE):
        raise UserError(f'{path} is not UTF-8 text. Save it as UTF-8 (in Excel, "CSV UTF-8").')
    return best.encoding
