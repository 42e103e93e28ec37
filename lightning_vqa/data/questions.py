"""A source's table as integer arrays, without a Python object per row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lightning_vqa.data.batches import Questions
from lightning_vqa.data.ragged import Ragged
from lightning_vqa.data.vocabularies import Tokens
from lightning_vqa.errors import UserError
from lightning_vqa.metrics.answers import answer_type
from lightning_vqa.networks import Network

_ANSWER_TYPES, _UNTYPED = ["number", "other", "yes/no"], "untyped"


def factorise(*columns: pa.ChunkedArray) -> tuple[list[str], list[np.ndarray]]:
    """The distinct strings of some columns, and each column as indices into them. A null is negative."""
    encoded = pa.chunked_array([chunk for c in columns for chunk in c.chunks], pa.string()).dictionary_encode()
    indices = [chunk.indices.fill_null(-1).to_numpy() for chunk in encoded.chunks] or [np.empty(0, np.int32)]
    values = encoded.chunks[-1].dictionary.to_pylist() if encoded.chunks else []
    return values, np.split(np.concatenate(indices), np.cumsum([len(column) for column in columns])[:-1])


def commonest(answers: Sequence[str]) -> str:
    """The answer that most people gave."""
    return max(answers, key=answers.count)


@dataclass(frozen=True, eq=False)
class TextIndex:
    """The distinct texts that a network reads, and every row in terms of them."""

    texts: list[str]
    questions: Questions

    @cached_property
    def tokens(self) -> Tokens:
        """The texts as words."""
        return Tokens(self.texts)


class QuestionTable:
    """The rows of a source, with the columns that batching needs as arrays."""

    def __init__(self, arrow: pa.Table) -> None:
        if not len(arrow):
            raise UserError("The data has no questions.")
        self.arrow = arrow
        self.image_names, (image,) = factorise(arrow["image"])
        self.has_image = image >= 0
        # Rows with no image share one more number, for which there are never any features.
        self.image = np.where(self.has_image, image, len(self.image_names))
        self.choice_counts = _lengths(arrow["choices"])
        self.labelled = _lengths(arrow["answers"]) > 0
        self.has_label = arrow["label"].is_valid().to_numpy()
        self.label = arrow["label"].fill_null(0).to_numpy()  # The right choice, where the row `has_label`.
        self._indices: dict[tuple[str, ...], TextIndex] = {}

    def __len__(self) -> int:
        return len(self.arrow)

    def has(self, name: str) -> bool:
        """Whether any row has a value in this column."""
        return self.arrow[name].null_count < len(self)

    def column(self, name: str, rows: np.ndarray) -> list:
        """These rows' cells, as Python values."""
        # Chunk by chunk, because Arrow's `take` would first copy the whole column into memory.
        order = np.argsort(rows, kind="stable")
        values, start = np.empty(len(rows), object), 0
        for chunk in self.arrow[name].chunks:
            inside = order[slice(*np.searchsorted(rows, [start, start + len(chunk)], sorter=order))]
            values[inside] = np.fromiter(chunk.take(rows[inside] - start).to_pylist(), object, len(inside))
            start += len(chunk)
        return values.tolist()

    @cached_property
    def answers(self) -> tuple[list[str], Ragged]:
        """The distinct answers that people gave, and each row's as indices into them."""
        texts, (indices,) = factorise(pc.list_flatten(self.arrow["answers"]))
        return texts, Ragged.from_lengths(indices, _lengths(self.arrow["answers"]))

    def answer_counts(self, rows: np.ndarray) -> dict[str, int]:
        """How often people gave each answer to these rows, most common first."""
        texts, answers = self.answers
        wanted = np.zeros(len(self), bool)
        wanted[rows] = True
        counts = np.bincount(answers.values[np.repeat(wanted, np.diff(answers.offsets))], minlength=len(texts))
        return {texts[text]: int(counts[text]) for text in np.argsort(-counts, kind="stable") if counts[text]}

    @cached_property
    def type_names(self) -> list[str]:
        """Every name that `types` can give."""
        if self.has("type"):
            return sorted({name or _UNTYPED for name in self.arrow["type"].unique().to_pylist()})
        return _ANSWER_TYPES

    def types(self, rows: np.ndarray) -> list[str]:
        """The source's types, or else VQA's answer types."""
        if self.has("type"):
            return [name or _UNTYPED for name in self.column("type", rows)]
        return [answer_type(commonest(answers)) for answers in self.column("answers", rows)]

    def index(self, network: Network) -> TextIndex:
        """The texts that a network reads. Networks that read the same columns share them."""
        if network.needs_choices and self.choice_counts.min() < 2:
            raise UserError("This recipe needs choices, and the data has none. Use `recipe=conf/lstm.yaml`.")
        if network.reads.story and self.arrow["story"].null_count:
            raise UserError("This recipe needs a story for each question, as in conf/data/babi.yaml.")
        wanted = {"question": network.reads.question, "story": network.reads.story, "choices": network.needs_choices}
        names = tuple(name for name in wanted if wanted[name])
        if names not in self._indices:
            self._indices[names] = self._index(names)
        return self._indices[names]

    def _index(self, names: tuple[str, ...]) -> TextIndex:
        columns = [pc.list_flatten(self.arrow[name]) if name == "choices" else self.arrow[name] for name in names]
        texts, indices = factorise(*columns)
        found = dict(zip(names, indices, strict=False))
        choices = Ragged.from_lengths(found["choices"], self.choice_counts) if "choices" in found else None
        answer_texts, answers = self.answers
        questions = Questions(
            found.get("question"), found.get("story"), self.image, choices, self.label, answers, answer_texts
        )
        return TextIndex(texts, questions)


def _lengths(lists: pa.ChunkedArray) -> np.ndarray:
    return pc.list_value_length(lists).fill_null(0).to_numpy()
