"""Fitting the preprocessing on training rows. A step that is fitted already is kept, and at most extended."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors.torch import load_file, save_file
from tqdm.auto import tqdm

from lightning_vqa.chunking import even_parts
from lightning_vqa.data.corpus import Corpus
from lightning_vqa.data.free_text import answer_vocabulary
from lightning_vqa.data.preprocessing import ImageScaler, Preprocessing, Scaling, TextEncoder
from lightning_vqa.data.questions import QuestionTable, TextIndex
from lightning_vqa.data.vocabularies import UNKNOWN_WORD, extend
from lightning_vqa.encoders import kcnn, words
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.features.rows import Features
from lightning_vqa.features.store import Store
from lightning_vqa.files import cache_folder, cached, digest
from lightning_vqa.messages import log
from lightning_vqa.networks import Network
from lightning_vqa.networks.batch import given

_SENTENCES, _SCALER_PHOTOS = 200_000, 10_000


def fit_texts(
    start: Preprocessing, table: QuestionTable, training: np.ndarray, network: Network, encoders: Sequence[str]
) -> Preprocessing:
    """Add the text encoders and vocabularies. New entries follow a saved model's, whose weights keep their place."""
    reads, head, index = network.reads, network.task.head, table.index(network)
    if not start.text_encoders and (reads.vectors or reads.word_vectors):
        start = replace(start, text_encoders=tuple(_text_encoder(name, index, training) for name in encoders))
    word_counts: Counter[str] = Counter()
    if reads.words:
        word_counts = index.tokens.counts(_texts_of(index, training))
        start = replace(start, vocabulary=tuple(extend(start.vocabulary or [UNKNOWN_WORD], word_counts, reads.words)))
    if head:
        answers = {head.only: 1} if head.only else table.answer_counts(training)
        known = start.answers or answer_vocabulary(head.kind, [])
        start = replace(start, answers=known.fitted(answers, word_counts, head.size))
    return start


def fit_images(
    start: Preprocessing, corpus: Corpus, training: np.ndarray, features: Mapping[str, Features], scaling: Scaling
) -> Preprocessing:
    """Add KCNN's pooling, if the features are its patches, and the scaling."""
    images = np.unique(corpus.table.image[training[corpus.table.has_image[training]]])
    if "patches" in features and not start.fisher:
        start = replace(start, fisher=_fit_fisher(features["patches"].of(_sample(images, kcnn.FIT_PHOTOS))))
    if start.scaler:
        return start
    vectors = pooled(start, corpus, features)["pooled"].of(_sample(images, _SCALER_PHOTOS))
    return replace(start, scaler=ImageScaler.fit(vectors, scaling))


def pooled(steps: Preprocessing, corpus: Corpus, features: Mapping[str, Features]) -> Mapping[str, Features]:
    """The features, or for KCNN each image's Fisher vector, cached under the fitted steps that made it."""
    if not steps.fisher:
        return features
    patches, digests = features["patches"], [*given(corpus.survey).digests, None]
    store = Store(f"kcnn-{digest(steps.fisher.fisher_axes.numpy().tobytes()).hex()}")
    new = np.flatnonzero((store.find(digests) < 0) & patches.present)
    for images in tqdm(even_parts(new, 128) if len(new) else [], "Pooling patches", delay=1):
        store.add([given(digests[image]) for image in images], steps.fisher(patches.of(images)))
    return {"pooled": Features.at(store.rows(), store.find(digests))}


def _texts_of(index: TextIndex, rows: np.ndarray) -> np.ndarray:
    questions = index.questions
    parts = [column[rows] for column in (questions.question, questions.story) if column is not None]
    if questions.choices:
        parts += [np.unique(questions.choices.take(piece)[0]) for piece in even_parts(rows, 100_000)]
    return np.concatenate(parts)


def _text_encoder(name: str, index: TextIndex, training: np.ndarray) -> TextEncoder:
    if words.names_trained_vectors(name):
        texts = _sample(np.unique(_texts_of(index, training)), _SENTENCES)
        return words.trained_vectors(index.tokens.sentences(texts), name)
    if words.names_word_vectors(name):
        return words.pretrained_vectors(name, index.tokens.words)
    return EncoderSpec.parse(name).pinned()


def _sample(items: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` of the items, the same on every rank and in every run."""
    return np.sort(np.random.default_rng(0).permutation(items)[:count])


def _fit_fisher(photos: np.ndarray) -> kcnn.FisherPooling:
    def write(path: Path) -> None:
        log.info(f"Fitting KCNN's PCA and mixture on {len(photos):,} photos.")
        save_file(vars(kcnn.FisherPooling.fit(photos)), path)

    path = cache_folder("kcnn") / f"{digest(photos.tobytes()).hex()}.safetensors"
    return cached(path, write, lambda path: kcnn.FisherPooling(**load_file(path)))
