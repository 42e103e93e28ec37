"""A source's table as integer arrays, without a Python object per row."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lightning_vqa.data.batches import Questions
from lightning_vqa.data.ragged import Ragged
from lightning_vqa.errors import UserError
from lightning_vqa.metrics.answers import answer_type
from lightning_vqa.networks.batch import Needs


def factorise(*columns: pa.ChunkedArray) -> tuple[list[str], list[np.ndarray]]:
    """The distinct strings of some columns, and each column as indices into them, with -1 for null."""
    encoded = pa.chunked_array([chunk for c in columns for chunk in c.chunks], pa.string()).dictionary_encode()
    indices = [chunk.indices.fill_null(-1).to_numpy() for chunk in encoded.chunks] or [np.empty(0, np.int32)]
    values = encoded.chunks[-1].dictionary.to_pylist() if encoded.chunks else []
    return values, np.split(np.concatenate(indices), np.cumsum([len(column) for column in columns])[:-1])


def _lengths(lists: pa.ChunkedArray) -> np.ndarray:
    return pc.list_value_length(lists).fill_null(0).to_numpy()


class Corpus:
    def __init__(self, table: pa.Table) -> None:
        if not len(table):
            raise UserError("The data has no questions.")
        self.table = table
        self.image_names, (self.image,) = factorise(table["image"])
        self.choice_counts = _lengths(table["choices"])
        self.labelled = _lengths(table["answers"]) > 0
        self.label = table["label"].fill_null(-1).to_numpy()

    def __len__(self) -> int:
        return len(self.table)

    def column(self, name: str, rows: np.ndarray) -> list:
        # Chunk by chunk, because Arrow's `take` would first copy the whole column into memory.
        order = np.argsort(rows, kind="stable")
        values, start = np.empty(len(rows), object), 0
        for chunk in self.table[name].chunks:
            inside = order[slice(*np.searchsorted(rows, [start, start + len(chunk)], sorter=order))]
            values[inside] = np.fromiter(chunk.take(rows[inside] - start).to_pylist(), object, len(inside))
            start += len(chunk)
        return values.tolist()

    @cached_property
    def answers(self) -> tuple[list[str], Ragged]:
        texts, (indices,) = factorise(pc.list_flatten(self.table["answers"]))
        return texts, Ragged.from_lengths(indices, _lengths(self.table["answers"]))

    def answer_counts(self, rows: np.ndarray) -> dict[str, int]:
        """How often people gave each answer to these rows, most common first."""
        texts, answers = self.answers
        wanted = np.zeros(len(self), bool)
        wanted[rows] = True
        counts = np.bincount(answers.values[np.repeat(wanted, np.diff(answers.offsets))], minlength=len(texts))
        return {texts[text]: int(counts[text]) for text in np.argsort(-counts, kind="stable") if counts[text]}

    def types(self, rows: np.ndarray) -> list[str]:
        """The source's types, or else VQA's answer types."""
        if self.table["type"].null_count < len(self):
            return [name or "untyped" for name in self.column("type", rows)]
        return [answer_type(max(answers, key=answers.count)) for answers in self.column("answers", rows)]

    def index(self, needs: Needs) -> tuple[list[str], Questions]:
        """The distinct texts that a network reads, and every row in terms of them."""
        if needs.choices and self.choice_counts.min() < 2:
            raise UserError("This recipe needs choices, and the data has none. Use conf/lstm.yaml.")
        if needs.story and self.table["story"].null_count:
            raise UserError("This recipe needs a story for each question, as in conf/data/babi.yaml.")
        columns = {name: self.table[name] for name in ("question", "story") if getattr(needs, name)}
        if needs.choices:
            columns["choices"] = pc.list_flatten(self.table["choices"])
        texts, indices = factorise(*columns.values())
        fields: dict = dict(zip(columns, indices, strict=False))
        if needs.choices:
            fields["choices"] = Ragged.from_lengths(fields["choices"], self.choice_counts)
        if needs.head:
            fields["answer_texts"], fields["answers"] = self.answers
        return texts, Questions(image=self.image, label=self.label, **fields)
