"""VQA's layout: one file of questions, and another of annotations that holds their answers."""

from dataclasses import replace

from lightning_vqa.errors import UserError
from lightning_vqa.tables.names import is_named, name_key
from lightning_vqa.tables.sheets import Record, Sheet, as_text

_ID_NAMES = ("questionid", "qid", "id")


def annotates(annotations: Sheet, questions: Sheet) -> bool:
    """Whether a sheet holds the answers that a sheet of questions lacks, by their ids."""
    same_split = annotations.split == questions.split
    return (
        same_split and _has_answers(annotations) and not _has_answers(questions) and bool(_ids(annotations, questions))
    )


def with_annotations(questions: Sheet, annotations: Sheet) -> Sheet:
    """The questions, each with the fields of its annotation."""
    annotation_id, question_id = _ids(annotations, questions)
    added = [name for name in annotations.columns if name not in questions.columns and name != annotation_id]
    by_id: dict[str, Record] = {}
    for number, record in annotations.read(annotations.columns):
        if (key := as_text(record.get(annotation_id))) in by_id:
            raise UserError(f"{annotations.name}, row {number}: the id {key!r} is used twice.")
        by_id[key] = {name: record.get(name) for name in added}

    def annotated(record: Record) -> list[Record]:
        if (key := as_text(record.get(question_id))) not in by_id:
            raise UserError(f"{annotations.name} has no answer to the question {key!r}")
        return [by_id[key]]

    joined = questions.reshaped([question_id], [question_id, *added], annotated)
    note = f"The answers to {questions.name} come from {annotations.name}."
    return replace(joined, notes=[*questions.notes, *annotations.notes, note])


def _has_answers(sheet: Sheet) -> bool:
    return any(is_named(name, "answer", "answers") for name in sheet.columns)


def _ids(*sheets: Sheet) -> list[str]:
    """Each sheet's column for the id that they share, if they do."""
    by_key = [{name_key(name): name for name in sheet.columns} for sheet in sheets]
    return next(([columns[key] for columns in by_key] for key in _ID_NAMES if all(key in c for c in by_key)), [])
