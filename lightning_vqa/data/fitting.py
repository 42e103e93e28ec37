"""Fitting the preprocessing on the training split, or carrying a saved model's over to new data."""

from collections import Counter
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from tqdm.auto import tqdm

from lightning_vqa.chunking import even_parts
from lightning_vqa.data.banks import Features, ImageBank, TextBank
from lightning_vqa.data.corpus import Corpus
from lightning_vqa.data.preprocessing import ImageScaler, Preprocessing, Scaling, TextEncoder
from lightning_vqa.data.vocabularies import UNKNOWN_WORD, AnswerVocabulary, Tokens, extend
from lightning_vqa.encoders import kcnn, words
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.errors import UserError
from lightning_vqa.features.extraction import encode_texts
from lightning_vqa.features.store import Store
from lightning_vqa.files import cache_folder, cached, digest
from lightning_vqa.networks.batch import Needs

_SENTENCES, _SCALER_PHOTOS = 200_000, 10_000


class Fitter:
    """With no training rows, nothing is fitted. Steps that the preprocessing already has are never refitted."""

    def __init__(self, corpus: Corpus, needs: Needs, device: torch.device) -> None:
        self.corpus = corpus
        self.needs = needs
        self.device = device
        self.texts, self.questions = corpus.index(needs)

    @cached_property
    def tokens(self) -> Tokens:
        return Tokens(self.texts)

    def text_bank(self, fitted: Preprocessing) -> TextBank:
        encode = partial(encode_texts, device=self.device)
        return TextBank(self.texts, fitted, encode, self.tokens if fitted.reads_words else None)

    def fit_texts(self, start: Preprocessing, names: list[str], training: np.ndarray | None) -> Preprocessing:
        needs = self.needs
        if start.text_encoders:
            asked = names or ([] if training is None else start.text_encoder_names)
            start = replace(start, text_encoders=self._carried(start, asked))
        if training is None:
            return start
        if not start.text_encoders and (needs.vectors or needs.word_vectors):
            start = replace(start, text_encoders=[self._text_encoder(name, training) for name in names])
        # New entries go after a saved model's own, so that its weights keep their meaning.
        word_counts = self.tokens.counts(self._texts_of(training)) if needs.vocabulary else Counter()
        if needs.vocabulary:
            start = replace(start, vocabulary=extend(start.vocabulary or [UNKNOWN_WORD], word_counts, needs.vocabulary))
        if needs.head:
            answers = {needs.only_answer: 1} if needs.only_answer else self.corpus.answer_counts(training)
            known = start.answers or AnswerVocabulary(needs.head, [])
            start = replace(start, answers=known.fitted(answers, word_counts, needs.answers))
        return start

    def fit_images(
        self,
        fitted: Preprocessing,
        features: dict[str, Features],
        digests: list[bytes | None],
        training: np.ndarray | None,
        scaling: Scaling,
    ) -> ImageBank | None:
        if not features:
            return None
        images = np.unique(self.corpus.image[training if training is not None else []])
        if "patches" in features:
            fitted.fisher = fitted.fisher or _fit_fisher(features["patches"].of(_sample(images, kcnn.FIT_PHOTOS)))
            features = {"pooled": _pool_patches(fitted.fisher, features["patches"], digests)}
        fitted.scaler = fitted.scaler or ImageScaler.fit(
            features["pooled"].of(_sample(images, _SCALER_PHOTOS)), scaling
        )
        return ImageBank(features, fitted.scaler)

    def _texts_of(self, rows: np.ndarray) -> np.ndarray:
        questions = self.questions
        parts = [column[rows] for column in (questions.question, questions.story) if column is not None]
        if questions.choices:
            parts += [np.unique(questions.choices.take(piece)[0]) for piece in even_parts(rows, 100_000)]
        return np.concatenate(parts)

    def _text_encoder(self, name: str, training: np.ndarray) -> TextEncoder:
        if name == words.TRAINED:
            return words.trained_vectors(
                self.tokens.sentences(_sample(np.unique(self._texts_of(training)), _SENTENCES))
            )
        if words.names_word_vectors(name):
            return words.pretrained_vectors(name, self.tokens.words)
        return EncoderSpec.parse(name).pinned()

    def _carried(self, saved: Preprocessing, asked: list[str]) -> list[TextEncoder]:
        """A saved model's encoders, with vectors for new words where their source is among those asked for."""
        mismatch = UserError(
            f"The model's text encoder is {' and '.join(saved.text_encoder_names)}, not {' and '.join(asked)}. "
            "Leave --data.text_encoder unset, or give the same one."
        )
        if asked and len(asked) != len(saved.text_encoders):
            raise mismatch
        carried = list(saved.text_encoders)
        for position, (encoder, name) in enumerate(zip(carried, asked, strict=False)):
            if isinstance(encoder, EncoderSpec):
                matches = name.partition(",")[0] == encoder.name
            elif name == words.TRAINED or not words.names_word_vectors(name):
                matches = name == encoder.source
            else:
                more = words.pretrained_vectors(name, self.tokens.words)
                if matches := np.array_equal(encoder.vectors[:1], more.vectors[:1]):
                    carried[position] = encoder.extended(more)
            if not matches:
                raise mismatch
        return carried


def check_text_encoders(names: list[str], needs: Needs) -> None:
    """Find mistakes before the images' long extraction."""
    for name in names if needs.vectors or needs.word_vectors else ():
        if words.names_word_vectors(name):
            words.check_available(name)
        elif needs.word_vectors:
            raise UserError(f"An LSTM reader needs word vectors, not {name}. Set --data.text_encoder google-news.")
        else:
            EncoderSpec.parse(name).pinned()


def check_image_encoder(saved: EncoderSpec, asked: str | None) -> None:
    spec = EncoderSpec.parse(asked) if asked else saved
    if replace(spec, revision=spec.revision or saved.revision, grid=saved.grid and spec.grid) != saved:
        raise UserError(f"The model's image encoder is {saved}, not {asked}. Leave --data.image_encoder unset.")


def _sample(items: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` of the items, the same on every rank and in every run."""
    return np.sort(np.random.default_rng(0).permutation(items)[:count])


def _fit_fisher(photos: np.ndarray) -> kcnn.FisherPooling:
    def write(path: Path) -> None:
        tqdm.write(f"Fitting KCNN's PCA and mixture on {len(photos):,} photos.")
        save_file(vars(kcnn.FisherPooling.fit(photos)), path)

    path = cache_folder("kcnn") / f"{digest(photos.tobytes()).hex()}.safetensors"
    return cached(path, write, lambda path: kcnn.FisherPooling(**load_file(path)))


def _pool_patches(fisher: kcnn.FisherPooling, patches: Features, digests: list[bytes | None]) -> Features:
    """Each image's KCNN vector, cached under the fitted steps that made it."""
    store = Store(f"kcnn-{digest(fisher.fisher_axes.numpy().tobytes()).hex()}")
    new = np.flatnonzero((store.find(digests) < 0) & (patches.positions >= 0))
    for images in tqdm(even_parts(new, 128) if len(new) else [], "Pooling patches", delay=1):
        store.add([digests[image] or b"" for image in images], fisher(patches.of(images)))
    return Features.at(store.rows(), store.find(digests))
