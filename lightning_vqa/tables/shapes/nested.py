"""Fields inside objects, and lists of questions inside a row."""

from collections.abc import Iterator
from typing import Any

from lightning_vqa.errors import UserError
from lightning_vqa.tables.names import a_few, is_named, name_key
from lightning_vqa.tables.sheets import Record, Sheet

_DEPTH = 3


def lift_nested_fields(sheet: Sheet) -> Sheet:
    """Give each field of an object a column, named as in `meta.patient`."""
    parents = [
        column
        for column in sheet.columns
        if column not in sheet.image_columns and any(_has_fields(column, cell) for cell in sheet.sampled(column))
    ]
    if not parents:
        return sheet

    def lifted(record: Record) -> list[Record]:
        return [{name: cell for parent in parents for name, cell in _leaves(parent, record.get(parent))}]

    names = sheet.names_made(parents, lifted)
    return sheet.reshaped(parents, names, lifted, nested_columns=[name for name in names if name not in parents])


def unfold_question_lists(sheet: Sheet, question_column: str) -> Sheet:
    """Give each question in a row's list, such as one photo's `qa_pairs`, a row of its own."""

    def asks(item: Any) -> bool:
        names = {name_key(question_column), "question", "q"}
        return isinstance(item, dict) and not names.isdisjoint(map(name_key, item))

    for column in sheet.columns:
        items = [item for cell in sheet.sampled(column) if isinstance(cell, list) for item in cell]
        if items and all(map(asks, items)) and name_key(question_column) not in map(name_key, sheet.columns):
            break
    else:
        return sheet

    def questions(record: Record) -> list[Record]:
        cell = record.get(column) or []
        return [item if isinstance(item, dict) else {} for item in cell] if isinstance(cell, list) else [{}]

    return sheet.reshaped([column], sheet.names_made([column], questions), questions, unfolded=True)


def unfold_parallel_lists(sheet: Sheet, question_column: str) -> Sheet:
    """Give each of a row's `questions` a row of its own, with the item at the same place in its `answers`."""
    lists = [column for column in sheet.columns if any(isinstance(cell, list) for cell in sheet.sampled(column))]
    asking = [name for name in lists if name_key(name) in (name_key(question_column), "questions")]
    if not asking:
        return sheet
    used = [asking[0], *(name for name in lists if is_named(name, "answer", "answers", "type"))]

    def questions(record: Record) -> list[Record]:
        cells = [cell if isinstance(cell, list) else [cell] for cell in map(record.get, used)]
        if len(set(map(len, cells))) > 1:
            raise UserError(f"the lists in {a_few(used)} differ in length")
        return [dict(zip(used, items, strict=True)) for items in zip(*cells, strict=True)]

    return sheet.reshaped(used, used, questions, unfolded=True)


def _has_fields(name: str, cell: Any) -> bool:
    """Objects that are choices by letter, answers or an image are read whole."""
    if not isinstance(cell, dict) or not cell or is_named(name, "choices", "answer", "answers", "image"):
        return False
    return any(len(str(key)) > 1 for key in cell)


def _leaves(path: str, cell: Any, depth: int = _DEPTH) -> Iterator[tuple[str, Any]]:
    if depth and _has_fields(path.rpartition(".")[2], cell):
        for key, value in cell.items():
            yield from _leaves(f"{path}.{key}", value, depth - 1)
    else:
        yield path, cell
