"""Other models' replies, in the files that evaluation tools save, matched to a benchmark's questions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import numpy as np

from lightning_vqa.analysis.audit.free_text import read_choice, read_short_answer
from lightning_vqa.data.corpus import Corpus
from lightning_vqa.errors import UserError
from lightning_vqa.metrics.answers import loose_form
from lightning_vqa.tables.labels import READINGS, Reading, infer_reading, read_label
from lightning_vqa.tables.lists import as_options
from lightning_vqa.tables.names import a_few, is_named, name_key
from lightning_vqa.tables.opening import open_sheet
from lightning_vqa.tables.options import without_letters
from lightning_vqa.tables.sheets import Record, as_text

# Best first. Beside any of these, `answer` is the gold.
_REPLY_NAMES = """
    prediction predictions pred predicted_answer pred_answer model_answer response responses model_response reply
    filtered_resps resps model_output output completion generation generated_text parsed_pred candidates
    multiple_choice direct_answer text
"""
_BESIDE_A_MODELS_ANSWER = {"confidence", "score", "probability", "model", "modelid"}
_FEWEST_TO_CHECK = 10


@dataclass(frozen=True, eq=False)
class Replies:
    """One model's answers to the audited questions."""

    answers: list[str | None]  # None where there is no reply, or none that can be read.
    scores: np.ndarray
    missing: int
    unread: int


@dataclass(frozen=True, eq=False)
class ReplyFile:
    """The records of a file, and the column that holds the replies."""

    path: Path
    records: list[Record]
    column: str

    @classmethod
    def open(cls, path: Path) -> "ReplyFile":
        """Read a table of replies, or a JSON object of them by id."""
        sheet = open_sheet(path, "prediction")
        records = [record for _, record in sheet.read(sheet.columns)]
        if len(records) == 1 and not any(is_named(name, "id") for name in sheet.columns):
            records = [_record_of(key, value) for key, value in records[0].items()]
        if not records:
            raise UserError(f"{path} has no replies.")
        return cls(path, records, _reply_column(path, list(dict.fromkeys(name for row in records for name in row))))

    def score(self, corpus: Corpus, rows: np.ndarray) -> Replies:
        """Read and score the replies to these rows. One that is missing or unreadable is wrong."""
        records = self._matched(corpus, rows)
        places = [place for place, record in enumerate(records) if record is not None]
        given, replied = [records[place] or {} for place in places], rows[places]
        self._check_questions(given, corpus.table.column("question", replied))
        texts = [_reply_text(record.get(self.column)) for record in given]
        read = self._choices(texts, given, corpus, replied) if corpus.choices else _answers(texts, corpus, replied)
        by_place = dict(zip(places, read, strict=True))
        answers = [by_place.get(place) for place in range(len(rows))]
        scores = corpus.score(rows, [[] if answer is None else [answer] for answer in answers])
        if name_key(self.column) == "answer" and len(given[0]) > 2 and (scores[places] == 1).all():
            raise UserError(_gold_only(self.path, list(given[0])))
        return Replies(answers, scores, len(rows) - len(places), read.count(None))

    def _matched(self, corpus: Corpus, rows: np.ndarray) -> list[Record | None]:
        """Each row's record."""
        ids = [_plain_id(key) for key in corpus.table.column("id", rows)]
        if len(known := set(ids)) < len(ids):
            raise UserError("The audited splits share ids, so replies cannot be matched. Audit one file at a time.")
        candidates = self._id_columns()
        keys = max(candidates, key=lambda keys: len(known.intersection(keys)), default=[])
        # The file may cover more than is audited, or less, but not mostly other questions.
        if 2 * len(known.intersection(keys)) > min(len(known), len(self.records)):
            if twice := [key for key, count in Counter(keys).items() if count > 1 and key in known]:
                raise UserError(f"{self.path}: the id {twice[0]!r} is used twice.")
            by_id = dict(zip(keys, self.records, strict=True))
            return [by_id.get(key) for key in ids]
        # lmms-eval numbers its records. That serves where one side has no ids, so that ours are a file and a row.
        numbered = {as_text(record.get("doc_id")): record for record in self.records}
        has_no_ids = not keys or "id" not in corpus.source.description(corpus.root, corpus.choices).fields
        if has_no_ids and set(numbered) == set(map(str, range(len(rows)))):
            return [numbered[str(place)] for place in range(len(rows))]
        if not keys:
            raise UserError(f"{self.path} needs a column of ids. It has: {a_few(self.records[0])}.")
        raise UserError(
            f"The ids in {self.path} ({a_few(keys[:3])}) do not match the audited questions' ({a_few(ids[:3])}). "
            "Check that it is for this benchmark and split, or name the id column with `data.source.columns.id`."
        )

    def _id_columns(self) -> list[list[str]]:
        """Every column that may hold the ids, inside objects too."""
        flat = [_flattened(record) for record in self.records]
        names = [name for name in flat[0] if is_named(name.rpartition(".")[2], "id")]
        return [[_plain_id(record.get(name)) for record in flat] for name in names]

    def _check_questions(self, records: Sequence[Record], questions: Sequence[str]) -> None:
        """Ids that are row numbers match by accident, as when one side counts from 0 and the other from 1."""
        pairs = [(as_text(_field(record, "question")), own) for record, own in zip(records, questions, strict=True)]
        forms = [(loose_form(theirs), loose_form(own)) for theirs, own in pairs if theirs]
        self._check_agreement([theirs in own or own in theirs for theirs, own in forms], "questions")

    def _check_agreement(self, agreements: Sequence[bool], what: str) -> None:
        if len(agreements) >= _FEWEST_TO_CHECK and 2 * sum(agreements) <= len(agreements):
            raise UserError(
                f"The ids in {self.path} do not match the benchmark's: {agreements.count(False):,} of "
                f"{len(agreements):,} have other {what} there. Check that it is for this benchmark and split."
            )

    def _choices(self, texts: list[str], records: list[Record], corpus: Corpus, rows: np.ndarray) -> list[str | None]:
        """The choice that each reply names."""
        columns = (corpus.table.column(name, rows) for name in ("choices", "letters"))
        shown = [_shown_options(*row) for row in zip(records, *columns, strict=True)]
        # Letters and positions mean nothing where neither the source nor the file gives the choices an order.
        ordered = [theirs or corpus.source.publishes_order for _, theirs in shown]
        options = [own for own, _ in shown]
        reading = self._reading(list(zip(texts, options, strict=True)))

        def choice(text: str, own: list[str], has_order: bool, reading: Reading) -> str | None:
            position = read_label(text, own, reading if has_order else "text")
            position = read_choice(text, own) if position is None else position
            if position is None or not (has_order or loose_form(own[position]).strip(".") in loose_form(text)):
                return None
            return own[position]

        golds = [as_text(record.get("target", record.get("answer"))) for record in records]
        if name_key(self.column) != "answer" and all(len(gold) == 1 and gold.isupper() for gold in golds):
            theirs = [choice(*row, "letter") for row in zip(golds, options, ordered, strict=True)]
            pairs = zip(theirs, corpus.table.column("answers", rows), strict=True)
            self._check_agreement([gold in right for gold, right in pairs if gold], "right answers")
        return [choice(*row, reading) for row in zip(texts, options, ordered, strict=True)]

    def _reading(self, replies: list[tuple[str, list[str]]]) -> Reading:
        """How the file names choices, where most of its replies are no more than a name."""
        bare = [reply for reply in replies if any(read_label(*reply, reading) is not None for reading in READINGS)]
        if 2 * len(bare) <= len(replies):
            return "letter"
        return infer_reading(bare, str(self.path), 'Write each as its letter and its text, as in "B. red".')


def name_files(paths: Sequence[Path]) -> dict[str, Path]:
    """A name for each file's model: its stem, with as many of its folders as tell it from the others."""
    parts = [(*path.absolute().parent.parts, path.stem) for path in paths]
    for depth in range(1, max(map(len, parts), default=1) + 1):
        if len(names := {"/".join(own[-depth:]): path for own, path in zip(parts, paths, strict=True)}) == len(paths):
            return names
    return {str(path): path for path in paths}


def _record_of(key: str, value: Any) -> Record:
    return value | {"id": key} if isinstance(value, dict) else {"id": key, "prediction": value}


def _reply_column(path: Path, columns: list[str]) -> str:
    by_key = {name_key(name): name for name in columns}
    if found := next((by_key[key] for key in map(name_key, _REPLY_NAMES.split()) if key in by_key), None):
        return found
    others = [key for key in by_key if key != "answer" and not is_named(key, "id", "question", "image")]
    if "answer" in by_key and _BESIDE_A_MODELS_ANSWER.issuperset(others):  # As in VQA's results files.
        return by_key["answer"]
    raise UserError(_gold_only(path, columns))


def _gold_only(path: Path, columns: list[str]) -> str:
    return (
        f"{path} has no column that is surely the model's replies, and not the right answers. "
        f"Name that column prediction. It has: {a_few(columns)}."
    )


def _reply_text(cell: Any) -> str:
    """A reply, out of the lists that lmms-eval wraps it in, or a Visual7W file's candidates."""
    while isinstance(cell, list | dict):
        cell = next(iter(cell), None) if isinstance(cell, list) else cell.get("answer", cell.get("text"))
    return as_text(cell)


def _plain_id(cell: Any) -> str:
    return as_text(cell).removesuffix(".0")  # pandas makes floats of a column of whole numbers that has a gap.


def _flattened(record: Record) -> Record:
    inner = {
        f"{name}.{key}": cell for name, own in record.items() if isinstance(own, dict) for key, cell in own.items()
    }
    return record | inner


def _field(record: Record, name: str) -> Any:
    """A field of a record, or of the row that lmms-eval keeps in it."""
    document = record.get("doc")
    return record.get(name, document.get(name) if isinstance(document, Mapping) else None)


def _shown_options(record: Record, choices: list[str], letters: str | None) -> tuple[list[str], bool]:
    """The choices as the model saw them, with blanks for unused letters, and whether its file says so."""
    lettered = [as_text(_field(record, letter)) for letter in ascii_uppercase]
    listed = (_field(record, name) for name in ("index2ans", "options", "choices"))
    for theirs in (lettered, *(without_letters(as_options(cell)) for cell in listed if cell)):
        if sorted(filter(None, theirs)) == sorted(choices):
            return theirs, True
    if not letters:
        return choices, False
    by_letter = dict(zip(letters, choices, strict=True))
    return [by_letter.get(letter, "") for letter in ascii_uppercase], False


def _answers(texts: list[str], corpus: Corpus, rows: np.ndarray) -> list[str | None]:
    """Each open-ended reply's answer, spelt as people gave it if it differs only as "Two." does from "2"."""

    def answer(text: str, right: list[str]) -> str | None:
        if text in right:
            return text
        spellings = {loose_form(own): own for own in right}
        short = read_short_answer(text)
        return spellings.get(loose_form(text), spellings.get(loose_form(short), short)) or None

    return [answer(*pair) for pair in zip(texts, corpus.table.column("answers", rows), strict=True)]
