"""Results files in the formats of the VQA evaluation server, the Visual7W toolkit and A-OKVQA's leaderboard."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from lightning_vqa.files import write_json

Row = dict[str, Any]


def write_results(
    path: Path, results_format: str, rows: Iterable[Row], choices: bool = False, also_ids: Iterable[str] = ()
) -> None:
    """Write `rows`, which have an id, a question and a prediction, as "vqa", "visual7w" or "aokvqa".

    `choices` says that the task is multiple choice, where a prediction is the choice as published. Any of `also_ids`
    that has no row gets an empty answer: VQA v2's server wants all of test's ids in a test-dev file too.
    """
    rows = _padded(rows, also_ids)
    if results_format == "aokvqa":
        task = "multiple_choice" if choices else "direct_answer"
        write_json(path, {row["id"]: {task: row["prediction"]} for row in rows}, indent=None)
    else:
        write_json(path, list(map({"vqa": _vqa, "visual7w": _visual7w}[results_format], rows)), indent=None)


def _padded(rows: Iterable[Row], ids: Iterable[str]) -> Iterable[Row]:
    unanswered = dict.fromkeys(ids)
    for row in rows:
        unanswered.pop(row["id"], None)
        yield row
    yield from ({"id": identifier, "question": "", "prediction": ""} for identifier in unanswered)


def _vqa(row: Row) -> Row:
    return {"question_id": int(row["id"]) if row["id"].isdecimal() else row["id"], "answer": row["prediction"]}


def _visual7w(row: Row) -> Row:
    return {"qa_id": int(row["id"]), "question": row["question"], "candidates": [{"answer": row["prediction"]}]}
