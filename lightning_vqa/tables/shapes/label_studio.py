"""Label Studio's exports, and other tables with numbered questions such as `q1` and `answer1` in one row."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from lightning_vqa.tables.image_cells import IMAGE_SUFFIXES
from lightning_vqa.tables.names import is_named, name_key
from lightning_vqa.tables.sheets import Record, Sheet

_TASK = ["data", "annotations"]
_QUESTION = re.compile(r"(?:q|question)(\d+)")
_ANSWER = re.compile(r"(?:a|answer)(\d+)")
_SERVED = re.compile(r"/data/(?:local-files/\?d=|(?=upload/))(.*)")


def unfold_label_studio(sheet: Sheet, question_column: str) -> Sheet:
    """Give each question of a task a row, with every annotator's answer."""
    if "annotations" in sheet.columns and any(isinstance(cell, dict) for cell in sheet.sampled("data")):
        sheet = sheet.reshaped(_TASK, sheet.names_made(_TASK, _flat_task), _flat_task, in_progress=True)
    questions, answers = _numbered(_QUESTION, sheet.columns), _numbered(_ANSWER, sheet.columns)
    if not questions or name_key(question_column) in map(name_key, sheet.columns):
        return sheet

    def pairs(record: Record) -> Iterator[Record]:
        images = {name: _as_path(cell) for name, cell in record.items() if is_named(name, "image")}
        for number, column in questions.items():
            answer = record.get(answers.get(number, ""))
            if record.get(column) or answer:
                yield images | {question_column: record.get(column), "answer": answer}

    used = [*questions.values(), *(answers[number] for number in questions if number in answers)]
    return sheet.reshaped(used, [question_column, "answer"], pairs, unfolded=True, in_progress=True)


def _flat_task(task: Record) -> list[Record]:
    """A task of the full export as the minimal export has it: its data, and each control's answers."""
    data = {name: _as_path(cell) for name, cell in _object(task.get("data")).items()}
    answers: dict[str, list[str]] = defaultdict(list)
    for annotation in _objects(task.get("annotations")):
        for result in [] if annotation.get("was_cancelled") else _objects(annotation.get("result")):
            given = _object(result.get("value")).get("choices" if result.get("type") == "choices" else "text")
            if given and result.get("type") in ("textarea", "choices"):
                asked = _QUESTION.fullmatch(name_key(str(result.get("to_name"))))
                name = f"answer{asked[1]}" if asked else str(result.get("from_name"))
                answers[name] += given if isinstance(given, list) else [given]
    return [data | answers]


def _numbered(pattern: re.Pattern[str], columns: list[str]) -> dict[str, str]:
    return {found[1]: name for name in columns if (found := pattern.fullmatch(name_key(name)))}


def _as_path(cell: Any) -> Any:
    """The file that the tool serves at a URL."""
    served = _SERVED.fullmatch(cell) if isinstance(cell, str) and cell.lower().endswith(IMAGE_SUFFIXES) else None
    return unquote(served[1]) if served else cell


def _object(cell: Any) -> Record:
    return cell if isinstance(cell, dict) else {}


def _objects(cell: Any) -> list[Record]:
    return list(map(_object, cell)) if isinstance(cell, list) else []
