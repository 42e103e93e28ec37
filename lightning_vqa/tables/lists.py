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
_STARTS_WITH_TEXT = re.compile(r"""\[\s*['"{]""")


def as_list(cell: Any) -> list[str]:
    """A list of texts, from a list, an object, a JSON or Python list in text, or texts joined by `|`."""
    if isinstance(cell, dict):
        if all(len(key) == 1 for key in cell):  # Keyed by letter.
            return as_list([cell[key] for key in sorted(cell)])
        if not (key := next((key for key in ("answer", "text") if key in cell), None)):
            raise UserError(f"a list was expected, not an object with the fields {a_few(cell)}")
        return as_list(cell[key] if isinstance(cell[key], list) else [cell[key]])
    if isinstance(cell, list):
        if len(cell) == 1 and isinstance(cell[0], list):  # Wrapped once too often.
            return as_list(cell[0])
        return [text for item in cell for text in (as_list(item) if isinstance(item, dict) else [as_text(item)])]
    text = as_text(cell)
    if text[:1] + text[-1:] in ("[]", "{}"):
        if (parsed := _parsed(text)) is not None:
            return as_list(parsed)
        text = text[1:-1].replace(",", "|") if text[0] == "[" else text
    return [part.strip() for part in text.split("|")] if text else []


def quoted_list(text: str) -> list[str] | None:
    """The texts in a written list of them. `[0, 1]` is not one: it may well be an interval or a box."""
    parsed = _parsed(text) if _STARTS_WITH_TEXT.match(text) else None
    return None if parsed is None else as_list(parsed)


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
