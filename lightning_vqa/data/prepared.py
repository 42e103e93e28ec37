"""Data made ready for one network: its features under that network's fitted steps."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import torch

from lightning_vqa.chunking import even_parts
from lightning_vqa.data import encoding, fitting
from lightning_vqa.data.batches import Batcher
from lightning_vqa.data.corpus import Corpus
from lightning_vqa.data.inputs import ImageFeatures, TextFeatures
from lightning_vqa.data.module import VQAData
from lightning_vqa.data.preprocessing import Preprocessing
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.errors import UserError
from lightning_vqa.features.extraction import encode_texts
from lightning_vqa.features.images import EncodedImages
from lightning_vqa.features.rows import Features
from lightning_vqa.files import cache_folder, fingerprint
from lightning_vqa.networks import Network, Shapes
from lightning_vqa.networks.batch import Batch, TextBatch, given

_NAMED_PROBLEMS, _PRIMING_BATCH_SIZE = 20, 1024


@dataclass(frozen=True, eq=False)
class Prepared:
    """What a module needs to train on some data, or to score it."""

    data: VQAData
    corpus: Corpus
    preprocessing: Preprocessing
    batcher: Batcher
    readable: np.ndarray  # False for each row whose image could not be encoded.

    @cached_property
    def training_rows(self) -> np.ndarray:
        """The rows of train that have an answer and no bad image."""
        return _trainable(self.corpus, self.data.splits["train"], self.readable)

    @property
    def shapes(self) -> Shapes:
        """The sizes to build the network for."""
        steps, features = self.preprocessing, self.batcher.images.features if self.batcher.images else {}
        names = [name.partition(",")[0] for name in steps.text_encoder_names]
        image_name = steps.image_encoder.name if steps.image_encoder else None
        return Shapes(
            image=features["pooled"].width if features else 0,
            patch=features["grid"].width if "grid" in features else 0,
            texts=self.batcher.texts.widths,
            paired_text=names.index(image_name) if image_name in names else None,
            words=len(steps.vocabulary),
            answers=len(steps.answers.entries) if steps.answers else 0,
            training_questions=len(self.training_rows),
        )

    def training_batch(self, rows: np.ndarray, rng: np.random.Generator) -> Batch:
        """A batch of those rows that can be trained on. It has at least two, which batch norm needs."""
        rows = rows[_can_train(self.corpus, rows, self.readable)]
        if len(rows) < 2:
            rows = np.concatenate([rows, rng.choice(self.training_rows, 2 - len(rows))])
        return self.batcher.batch(rows, rng)

    def priming(self) -> tuple[Iterator[Batch], TextBatch | None]:
        """What `NetworkModule.prime` takes."""
        network, rng = self.batcher.network, np.random.default_rng(0)
        batches = (self.batcher.batch(part, rng) for part in even_parts(self.training_rows, _PRIMING_BATCH_SIZE))
        if not (network.task.head and network.task.head.vectors):
            return batches, None
        entries = given(self.preprocessing.answers).entries
        answers = TextFeatures(entries, self.preprocessing, self.batcher.texts.encode)
        return batches, answers.gather(np.arange(len(entries)), network.reads)


def fit_steps(data: VQAData, network: Network, device: torch.device, start: Preprocessing) -> Preprocessing:
    """Encode the data for a network, and fit on its training split whatever steps `start` lacks."""
    corpus, reads = data.corpus_for(network), network.reads
    names = data.text_encoders or start.text_encoder_names or [data.source.text_encoder]
    if start.text_encoders:
        start = encoding.carry_text_encoders(start, names, corpus.table.index(network).tokens.words)
    else:
        encoding.check_text_encoders(names, reads)
    if not reads.image:
        training = _trainable(corpus, data.splits["train"], np.ones(len(corpus.table), bool))
        blind = replace(start, image_encoder=None, fisher=None, scaler=None)
        return fitting.fit_texts(blind, corpus.table, training, network, names)
    if network.base_model and data.image_encoder:
        encoding.check_same_image_encoder(start.image_encoder or network.base_model, data.image_encoder)
    spec = start.image_encoder or network.base_model
    spec = spec or encoding.new_image_encoder(data.image_encoder or data.source.image_encoder, reads)
    images, readable = _encode(data, corpus, spec, device)  # Before splitting, which then need not read them again.
    training = _trainable(corpus, data.splits["train"], readable)
    start = fitting.fit_texts(replace(start, image_encoder=images.spec), corpus.table, training, network, names)
    return fitting.fit_images(start, corpus, training, images.features, data.image_scaling)


def prepare(data: VQAData, network: Network, device: torch.device, steps: Preprocessing) -> Prepared:
    """Encode the data under steps that are fitted already."""
    corpus, images = data.corpus_for(network), None
    index, readable = corpus.table.index(network), np.ones(len(corpus.table), bool)
    if steps.text_encoders and data.text_encoders:
        steps = encoding.carry_text_encoders(steps, data.text_encoders, index.tokens.words)
    if steps.image_encoder and steps.scaler:
        if data.image_encoder:
            encoding.check_same_image_encoder(steps.image_encoder, data.image_encoder)
        encoded, readable = _encode(data, corpus, steps.image_encoder, device)
        features = fitting.pooled(steps, corpus, encoded.features)
        images = ImageFeatures(_blank(features) if data.hides_images else features, steps.scaler)
    texts = TextFeatures(index.texts, steps, partial(encode_texts, device=device), lambda: index.tokens)
    return Prepared(data, corpus, steps, Batcher(network, index.questions, texts.encoded(), images), readable)


def _encode(data: VQAData, corpus: Corpus, spec: EncoderSpec, device: torch.device) -> tuple[EncodedImages, np.ndarray]:
    """The images of the rows in use, and whether each row is free of a bad one."""
    table, rows = corpus.table, data.rows_in_use
    images = corpus.encode(spec, device, rows)
    if images.problems and not data.skip_bad_images:
        raise UserError(_describe_problems(images.problems, len(np.unique(table.image[rows[table.has_image[rows]]]))))
    is_bad = np.array([name in images.problems for name in table.image_names] + [False])
    return images, ~is_bad[table.image]


def _blank(features: Mapping[str, Features]) -> dict[str, Features]:
    return {name: replace(part, present=np.zeros_like(part.present)) for name, part in features.items()}


def _can_train(corpus: Corpus, rows: np.ndarray, readable: np.ndarray) -> np.ndarray:
    return readable[rows] & (corpus.table.has_label if corpus.choices else corpus.table.labelled)[rows]


def _trainable(corpus: Corpus, rows: np.ndarray, readable: np.ndarray) -> np.ndarray:
    if not len(kept := rows[_can_train(corpus, rows, readable)]):
        raise UserError("No training question has both an answer and a readable image.")
    return kept


def _describe_problems(problems: dict[str, str], total: int) -> str:
    lines = [f"  {name}: {problem}" for name, problem in problems.items()]
    if len(lines) > _NAMED_PROBLEMS:
        listing = cache_folder("problems") / f"{fingerprint(lines)}.txt"
        listing.write_text("\n".join(lines), encoding="utf-8")
        lines[_NAMED_PROBLEMS:] = [f"  ... all are listed in {listing}"]
    advice = "The others are cached. Mend these, or go on without them with `data.skip_bad_images=true`."
    return "\n".join([f"{len(problems):,} of {total:,} images cannot be used:", *lines, advice])
