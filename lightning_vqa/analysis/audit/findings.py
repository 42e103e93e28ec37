"""An audit in plain words, and the files that it leaves."""

from pathlib import Path
from typing import Any

from lightning_vqa.analysis.audit import CHANCE, FULL, Audit
from lightning_vqa.data.batches import Prediction
from lightning_vqa.errors import UserError
from lightning_vqa.files import write_json
from lightning_vqa.tables.labels import infer_reading, read_label
from lightning_vqa.tables.opening import open_sheet
from lightning_vqa.tables.sheets import as_text, column_key
from lightning_vqa.tables.writing import write_table
from lightning_vqa.training.outputs import records
from lightning_vqa.training.scoring import score_rows

MODEL = "model"
_MEANINGS = {
    "frequency": "Picking the choice that was most often right in training",
    "longest": "Picking the longest choice",
    "position": "Picking the most common position",
    "A": "A model that sees only the choices, with no question and no image,",
    "A+Q": "A model that never sees the image",
    "A+I": "A model that never sees the question",
}
_CAVEAT = "These probes are small. A clean result does not rule out that a large language model knows the answers."


def write_audit(folder: Path, audit: Audit, model_predictions: dict[str, str] | None) -> list[str]:
    figures, corpus = audit.figures(), audit.data.corpus
    if model_predictions is not None:
        figures[MODEL] = _score_model(audit, model_predictions)
    findings = explain(figures) + audit.notes
    write_json(folder / "audit.json", figures)
    write_json(folder / "findings.json", findings)
    write_json(folder / "history.json", audit.histories)
    ids, questions = corpus.column("id", audit.rows), corpus.column("question", audit.rows)
    table = (
        {"id": ids[row], "question": questions[row], "shortcut_free": bool(audit.shortcut_free[row])}
        | {name: bool(solved[row]) for name, solved in audit.solved.items()}
        for row in range(len(ids))
    )
    write_table(folder / "shortcuts.csv", table)
    *_, strongest = audit.predictions
    shown = records(audit.data, audit.rows, audit.predictions[strongest], audit.scores[strongest])
    solvers = ([name for name, solved in audit.solved.items() if solved[row]] for row in range(len(ids)))
    rows = (record | {"shortcuts": names} for record, names in zip(shown, solvers, strict=True))
    write_table(folder / "predictions" / "test.jsonl", rows)
    return findings


def explain(figures: dict[str, dict[str, Any]]) -> list[str]:
    def score(name: str) -> str:
        return f"{figures[name]['accuracy']:.1%} ({figures[name]['low']:.1%} to {figures[name]['high']:.1%})"

    chance = figures[CHANCE]
    shortcuts = [name for name in _MEANINGS if figures.get(name, {}).get("shortcut")]
    total, free = chance["questions"], chance["shortcut_free_questions"]
    if shortcuts:
        findings = [f"This benchmark has shortcuts. Guessing scores {chance['accuracy']:.1%}."]
        findings += [f"{_MEANINGS[name]} scores {score(name)}." for name in shortcuts]
        findings += [
            f"At least one shortcut solves {total - free:,} of {total:,} questions; {free:,} are shortcut-free."
        ]
    else:
        findings = [f"No shortcut was found: on {total:,} questions, no probe beat chance ({chance['accuracy']:.1%})."]
    if FULL in figures:
        gain = 100 * (figures[FULL]["accuracy"] - figures["A+Q"]["accuracy"])
        findings.append(f"A model that sees everything scores {score(FULL)}: the image adds {gain:.1f} points.")
    if model := figures.get(MODEL):
        on_free = f", and {model['shortcut_free_accuracy']:.1%} on the shortcut-free questions" if free else ""
        missing = f" Its {model['missing']:,} missing predictions count as wrong." if model["missing"] else ""
        findings.append(f"The given model scores {score(MODEL)}{on_free}.{missing}")
    return [*findings, _CAVEAT]


def read_predictions(path: Path) -> dict[str, str]:
    """Another model's answers by question id, from any table or from a VQA or Visual7W results file."""
    sheet = open_sheet(path, "prediction")
    columns = {column_key(name): name for name in sheet.columns}
    id_column = next((columns[name] for name in ("id", "question_id", "qa_id") if name in columns), None)
    answer_column = next((columns[name] for name in ("prediction", "candidates", "answer") if name in columns), None)
    if not (id_column and answer_column):
        raise UserError(f"{path} needs the columns id and prediction. It has: {', '.join(sheet.columns)}.")
    predictions: dict[str, str] = {}
    for number, record in sheet.read([id_column, answer_column]):
        key, answer = as_text(record.get(id_column)), record.get(answer_column)
        if key in predictions:
            raise UserError(f"{path}, row {number}: the id {key!r} is used twice.")
        predictions[key] = as_text(answer[0]["answer"] if answer and answer_column == "candidates" else answer)
    return predictions


def _score_model(audit: Audit, answers: dict[str, str]) -> dict[str, Any]:
    columns = (audit.data.corpus.column(name, audit.rows) for name in ("id", "choices"))
    given = {
        row: (answer, choices)
        for row, key, choices in zip(audit.rows.tolist(), *columns, strict=True)
        if (answer := answers.get(key, answers.get(f"{key}.0"))) is not None  # pandas may have made the ids floats.
    }
    # Letters and positions mean nothing where the source has no order of its own.
    reading = (
        infer_reading(given.values(), "the predictions", "Write each as its choice's text.")
        if audit.data.source.publishes_order
        else "text"
    )
    predictions = {}
    for row, (answer, choices) in given.items():
        label = read_label(answer, choices, reading)
        predictions[row] = Prediction([answer if label is None else choices[label]], 0)
    scores = score_rows(audit.data, audit.rows, predictions)
    return audit.summarise(scores) | {"missing": len(audit.rows) - len(given)}
