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

from lightning_vqa.data.module import VQAData
from lightning_vqa.data.vocabularies import Tokens
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.features.extraction import encode_texts
from lightning_vqa.files import digest
from lightning_vqa.hardware import default_device
from lightning_vqa.networks.batch import Needs
from lightning_vqa.tables.writing import write_table

MEANING_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
PARAPHRASE_COSINE = 0.6
_BLOCK = 2500  # Matching takes cubic time, so it runs within blocks of about this many questions.
_FILLERS = {"a", "an", "the", "in", "on", "at", "of", "it", "is", "it's", "to", "during"}
_FORBIDDEN, _SAME_PHOTO_BONUS = 1e3, 10.0


@dataclass
class Repaired:
    table: Path
    questions: int
    short: int  # Questions left with fewer choices than they had.
    dropped: int  # Questions for which no decoy was found.


def repair(data: VQAData, folder: Path, meaning_encoder: str = MEANING_ENCODER) -> Repaired:
    """Write the labelled questions, with new decoys and with their images, as a table."""
    corpus, spec, rng = data.corpus, EncoderSpec.parse(meaning_encoder).pinned(), np.random.default_rng(0)
    labelled = {name: rows[corpus.label[rows] >= 0] for name, rows in data.catalogue.splitter.published().items()}
    blocks = [
        (name, block) for name, rows in labelled.items() if len(rows) for block in _blocks(rows, data.photos, rng)
    ]
    all_rows = np.concatenate(list(labelled.values()))
    files = _copy_images(data, all_rows, folder)
    texts, indexed = corpus.index(Needs(choices=True))
    right = indexed.choices.values[indexed.choices.offsets[:-1] + corpus.label.clip(0)]
    used = np.unique([indexed.question[all_rows], right[all_rows]])
    meanings = encode_texts(spec, [texts[text] for text in used], default_device())
    table: list[dict[str, Any]] = []
    short = 0
    for split, rows in tqdm(blocks, "Choosing decoys", delay=1):
        fields = {name: corpus.column(name, rows) for name in ("id", "group", "type", "question", "image")}
        answers, wanted = [texts[text] for text in right[rows]], corpus.choice_counts[rows] - 1
        similar, alike = (_cosines(meanings.of(used.searchsorted(ids[rows]))) for ids in (indexed.question, right))
        paraphrases = (alike > PARAPHRASE_COSINE) | _contains(answers)
        decoys = deal_decoys(similar, paraphrases, _also_right(data, rows, answers), data.photos[rows], wanted)
        for position, donors in enumerate(decoys):
            short += 0 < len(donors) < wanted[position]
            if donors:
                row = {name: column[position] for name, column in fields.items()} | {"split": split}
                choices = [answers[donor] for donor in rng.permutation([position, *donors])]
                row |= {
                    "image": files and files.get(row["image"], row["image"]),
                    "choices": choices,
                    "answer": answers[position],
                }
                table.append({name: value for name, value in row.items() if value})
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
    order = rows[np.argsort(rng.permutation(photos.max() + 1)[photos[rows]], kind="stable")]
    yield from np.array_split(order, math.ceil(len(rows) / _BLOCK))


def _cosines(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors.astype(np.float32)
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


def _also_right(data: VQAData, rows: np.ndarray, answers: list[str]) -> np.ndarray:
    """Whether anyone gave the second question's answer to the first question."""
    holders: dict[str, list[int]] = {}
    for position, answer in enumerate(answers):
        holders.setdefault(answer, []).append(position)
    given = np.zeros((len(rows), len(rows)), bool)
    for position, humans in enumerate(data.corpus.column("answers", rows)):
        for answer in set(humans):
            given[position, holders.get(answer, [])] = True
    return given


def _copy_images(data: VQAData, rows: np.ndarray, folder: Path) -> dict[str, str]:
    """Each image's path under `folder`, named by content. Nothing is copied if the audit found no images."""
    if data.batcher.images is None:
        return {}
    (folder / "images").mkdir(parents=True)
    names = [data.corpus.image_names[image] for image in np.unique(data.corpus.image[rows])]
    files = {}
    for name, content in tqdm(data.source.images(data.root).read(names), "Copying images", len(names), delay=1):
        if content is not None:
            suffix = ".png" if content.startswith(b"\x89PNG") else ".jpg" if content.startswith(b"\xff\xd8") else ""
            files[name] = f"images/{digest(content).hex()}{suffix}"
            (folder / files[name]).write_bytes(content)
    return files
