"""New decoys that no shortcut tells from right answers, after Chao et al. (2018).

Every decoy is another question's right answer: one about the same photo, so that the image alone cannot settle it,
and the rest from similar questions, so that the question alone cannot. Decoys are dealt in rounds of one-to-one
matching, so that each right answer is a decoy equally often and counting reveals nothing.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from tqdm.auto import tqdm

from lightning_vqa.analysis.audit.cleaning import image_contents, save_image
from lightning_vqa.analysis.audit.rounds import labelled_splits
from lightning_vqa.data.corpus import Corpus
from lightning_vqa.data.vocabularies import Tokens
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.errors import UserError
from lightning_vqa.features.extraction import encode_texts
from lightning_vqa.hardware import default_device
from lightning_vqa.tables.writing import write_table

MEANING_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
PARAPHRASE_COSINE = 0.6
_BLOCK = 2500  # Matching takes cubic time, so it runs within blocks of about this many questions.
_FILLERS = {"a", "an", "the", "in", "on", "at", "of", "it", "is", "it's", "to", "during"}
_FORBIDDEN, _SAME_PHOTO_BONUS = 1e3, 10.0


@dataclass(frozen=True)
class Repaired:
    """A table of questions with new decoys."""

    table: Path
    questions: int
    short: int  # Questions left with fewer choices than they had.
    dropped: int  # Questions for which no decoy was found.

    def describe(self) -> str:
        """In a sentence or two."""
        return (
            f"{self.questions:,} repaired questions are in {self.table}. For lack of fitting decoys, "
            f"{self.short:,} have fewer choices than before, and {self.dropped:,} more were left out."
        )


def repair(corpus: Corpus, folder: Path, meaning_encoder: EncoderSpec) -> Repaired:
    """Write the labelled questions, with new decoys and with their images, as a table."""
    splits, rng = labelled_splits(corpus), np.random.default_rng(0)
    blocks = [block for rows in splits.values() for block in _blocks(rows, corpus.photos, rng)]
    all_rows = np.concatenate(blocks)
    files = {name: save_image(folder, content) for name, content in image_contents(corpus, all_rows)}
    table: list[dict[str, Any]] = []
    short = 0
    for rows in tqdm(blocks, "Choosing decoys", delay=2, leave=False):
        fields = {name: corpus.table.column(name, rows) for name in ("id", "split", "group", "type", "question")}
        fields["image"] = [files and files.get(name, name) for name in corpus.table.column("image", rows)]
        labelled = zip(corpus.table.column("choices", rows), corpus.table.label[rows], strict=True)
        answers, wanted = [choices[label] for choices, label in labelled], corpus.table.choice_counts[rows] - 1
        similar = _cosines(fields["question"], meaning_encoder)
        paraphrases = (_cosines(answers, meaning_encoder) > PARAPHRASE_COSINE) | _contains(answers)
        decoys = deal_decoys(similar, paraphrases, _also_right(corpus, rows, answers), corpus.photos[rows], wanted)
        for position, donors in enumerate(decoys):
            short += int(0 < len(donors) < wanted[position])
            if donors:
                row = {name: column[position] for name, column in fields.items() if column[position]}
                choices = [answers[donor] for donor in rng.permutation([position, *donors])]
                table.append(row | {"choices": choices, "answer": answers[position]})
    if not table:
        raise UserError("No decoys were found: the right answers are all paraphrases of each other.")
    write_table(folder / "questions.jsonl", table)
    return Repaired(folder / "questions.jsonl", len(table), short, len(all_rows) - len(table))


def deal_decoys(
    similar: np.ndarray, paraphrases: np.ndarray, also_right: np.ndarray, photos: np.ndarray, wanted: np.ndarray
) -> list[list[int]]:
    """For each question, the questions whose right answers become its decoys. Matrices are [question, question]."""
    barred = paraphrases | also_right
    noise = np.random.default_rng(0).random(similar.shape, np.float32) * 1e-3  # Equal questions are common.
    decoys: list[list[int]] = [[] for _ in photos]
    for turn in range(wanted.max()):
        gain = similar + noise + _SAME_PHOTO_BONUS * (photos[:, None] == photos) * (turn == 0)
        active = np.flatnonzero(wanted > turn)
        takers, donors = linear_sum_assignment(np.where(barred, _FORBIDDEN, -gain)[np.ix_(active, active)])
        for taker, donor in zip(active[takers], active[donors], strict=True):
            if not barred[taker, donor]:
                decoys[taker].append(int(donor))
                barred[taker] |= paraphrases[donor]  # Two decoys that agree would both stand out as wrong.
    return decoys


def _blocks(rows: np.ndarray, photos: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    distinct, photo = np.unique(photos[rows], return_inverse=True)
    order = rows[np.argsort(rng.permutation(len(distinct))[photo], kind="stable")]
    yield from np.array_split(order, math.ceil(len(rows) / _BLOCK))


def _cosines(texts: list[str], encoder: EncoderSpec) -> np.ndarray:
    vectors = encode_texts(encoder, texts, default_device()).of(np.arange(len(texts))).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors @ vectors.T


def _contains(answers: list[str]) -> np.ndarray:
    """Whether all of one answer's telling words are in the other, as with "A man" and "The tall man"."""
    tokens = Tokens(answers)
    owner = np.repeat(np.arange(len(answers)), np.diff(tokens.ids.offsets))
    telling = np.array([word not in _FILLERS for word in tokens.words])[tokens.ids.values]
    telling |= np.bincount(owner, telling)[owner] == 0
    words = (csr_array((telling, (owner, tokens.ids.values))) > 0).astype(np.int32)
    within = (words @ words.T).toarray() == words.sum(1)
    return within | within.T


def _also_right(corpus: Corpus, rows: np.ndarray, answers: list[str]) -> np.ndarray:
    """Whether anyone gave the second question's answer to the first question."""
    holders: dict[str, list[int]] = {}
    for position, answer in enumerate(answers):
        holders.setdefault(answer, []).append(position)
    given = np.zeros((len(rows), len(rows)), bool)
    for position, humans in enumerate(corpus.table.column("answers", rows)):
        for answer in set(humans):
            given[position, holders.get(answer, [])] = True
    return given
