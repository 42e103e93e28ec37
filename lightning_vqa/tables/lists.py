"""Lists in cells, in the forms that people and programs write them."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

from lightning_vqa.errors import UserError
from lightning_vqa.tables.names import a_few
from lightning_vqa.tables.sheets import as_text

_QUOTED = re.compile(r"'(?:[^'\\]|\\.)*'" r'|"(?:[^"\\]|\\.)*"')
_MARK = re.compile("[A-Za-z0-9]")
_STARTS_WITH_TEXT = re.compile(r"""\[\s*['"{]""")


def as_list(cell: Any) -> list[str]:
    """A list of texts, from a list, an object, a JSON or Python list in text, or texts joined by `|`."""
    cell = _unwritten(cell)
    if isinstance(cell, dict) and cell:
        if not (key := next((key for key in ("answer", "text") if key in cell), None)):
            raise UserError(f"a list was expected, not an object with the fields {a_few(cell)}")
        return as_list(cell[key] if isinstance(cell[key], list) else [cell[key]])
    if isinstance(cell, list):
        if len(cell) == 1 and isinstance(cell[0], list):  # Wrapped once too often.
            return as_list(cell[0])
        return [text for item in cell for text in (as_list(item) if isinstance(item, dict) else [as_text(item)])]
    text = "" if cell == {} else as_text(cell)
    if text.startswith("[") and text.endswith("]"):  # A list with no quotes.
        text = text[1:-1].replace(",", "|")
    return [part.strip() for part in text.split("|")] if text else []


def as_options(cell: Any) -> list[str]:
    """As `as_list`, or from an object keyed by letter or digit. A letter that it skips is a blank option."""
    cell = _unwritten(cell)
    if not (isinstance(cell, dict) and cell and all(map(_MARK.fullmatch, cell))):
        return as_list(cell)
    by_code = {ord(key.upper()): value for key, value in cell.items()}
    return as_list([by_code.get(code) for code in range(min(*by_code, ord("A")), max(by_code) + 1)])


def quoted_list(text: str) -> list[str] | None:
    """The texts in a written list of them. `[0, 1]` is not one: it may well be an interval or a box."""
    parsed = _parsed(text) if _STARTS_WITH_TEXT.match(text) else None
    return None if parsed is None else as_list(parsed)


def _unwritten(cell: Any) -> Any:
    """The list or object that a text spells out, or else the cell as it is."""
    text = cell.strip() if isinstance(cell, str) else ""
    parsed = _parsed(text) if text[:1] + text[-1:] in ("[]", "{}") else None
    return cell if parsed is None else parsed


def _parsed(text: str) -> list[Any] | dict[str, Any] | None:
    with suppress(ValueError):
        return json.loads(text, parse_int=str, parse_float=str)
    with suppress(ValueError, SyntaxError, TypeError, MemoryError):
        if not _QUOTED.sub("", text[1:-1]).strip():  # NumPy prints a list with no commas.
            return [ast.literal_eval(item) for item in _QUOTED.findall(text)]
        parsed = ast.literal_eval(text)
        if isinstance(parsed, dict):
            return {str(key): value for key, value in parsed.items()}
        return parsed if isinstance(parsed, list) else None
    return None
