"""Results files in the formats of the VQA evaluation server and the Visual7W toolkit."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from lightning_vqa.files import write_json


def write_results(path: Path, results_format: str, rows: Iterable[dict[str, Any]]) -> None:
    """`rows` have an id, a question and a prediction, which for multiple choice is the choice as published."""
    write_json(path, [{"vqa": _vqa, "visual7w": _visual7w}[results_format](row) for row in rows], indent=None)


def _vqa(row: dict[str, Any]) -> dict[str, Any]:
    return {"question_id": int(row["id"]) if row["id"].isdecimal() else row["id"], "answer": row["prediction"]}


def _visual7w(row: dict[str, Any]) -> dict[str, Any]:
    return {"qa_id": int(row["id"]), "question": row["question"], "candidates": [{"answer": row["prediction"]}]}
