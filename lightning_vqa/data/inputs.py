"""The features of distinct images and texts, gathered into batches. Training and answering share these."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence

from lightning_vqa.data.preprocessing import ImageScaler, Preprocessing
from lightning_vqa.data.vocabularies import Tokens
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.features.rows import Features
from lightning_vqa.networks.batch import ImageBatch, TextBatch
from lightning_vqa.networks.needs import Reads

MOST_WORDS = 128  # That an LSTM reads of a question or a choice. Its memory grows with every word in the batch.
EncodeTexts = Callable[[EncoderSpec, Sequence[str]], Features]


def distinct(items: np.ndarray) -> tuple[np.ndarray, Tensor]:
    """The distinct items, and each item's index into them."""
    values, index = np.unique(items, return_inverse=True)
    return values, torch.from_numpy(index.reshape(items.shape))


@dataclass(frozen=True, eq=False)
class ImageFeatures:
    """Some images' features, by the name of the encoder's output, and how to scale them."""

    features: Mapping[str, Features]
    scaler: ImageScaler

    def gather(self, images: np.ndarray, reads: Reads) -> ImageBatch:
        """These images as part of a batch."""
        images, index = distinct(images)
        grid = torch.from_numpy(self.features["grid"].of(images)) if reads.patches else None
        return ImageBatch(index, self.scaler(self.features["pooled"].of(images)), grid)


@dataclass(frozen=True, eq=False)
class TextFeatures:
    """Some texts, as a model's encoders and vocabulary see them."""

    texts: Sequence[str]
    preprocessing: Preprocessing
    encode: EncodeTexts
    tokenise: Callable[[], Tokens] | None = None  # Where the texts' words may be known already.

    @cached_property
    def tokens(self) -> Tokens:
        """The texts as words."""
        return self.tokenise() if self.tokenise else Tokens(self.texts)

    @cached_property
    def word_ids(self) -> Tensor:
        """The place of each of `tokens.words` in the model's vocabulary, whose first entry is the unknown word."""
        ids = self.preprocessing.word_ids
        return torch.tensor([ids.get(word, 0) for word in self.tokens.words])

    @cached_property
    def tables(self) -> list[Tensor | Features]:
        """For each encoder, a vector for each word or for each text."""
        return [
            self.encode(encoder, self.texts)
            if isinstance(encoder, EncoderSpec)
            else torch.from_numpy(encoder.embed(self.tokens.words))
            for encoder in self.preprocessing.text_encoders
        ]

    def encoded(self) -> Self:
        """Encode the texts now, so that it does not happen inside a step, under that step's precision."""
        self.tables  # noqa: B018
        return self

    @property
    def widths(self) -> tuple[int, ...]:
        """The width of each encoder's vectors."""
        return tuple(table.shape[1] if isinstance(table, Tensor) else table.width for table in self.tables)

    def gather(self, items: np.ndarray, reads: Reads, most_words: int | None = MOST_WORDS) -> TextBatch:
        """These texts as part of a batch."""
        items, index = distinct(items)
        texts = TextBatch(index, strings=[self.texts[text] for text in items.tolist()] if reads.strings else None)
        if reads.vectors:
            parts = [F.normalize(self._vectors(table, items)) for table in self.tables]
            texts.vectors = parts[0] if len(parts) == 1 else torch.cat(parts, 1)
        if reads.words:
            padded = torch.from_numpy(self.tokens.ids.padded(items)[:, :most_words])
            words = pack_padded_sequence(padded, (padded >= 0).sum(1), batch_first=True, enforce_sorted=False)
            texts.words = PackedSequence(self.word_ids[words.data], *words[1:])
            if reads.word_vectors:
                texts.word_vectors = torch.as_tensor(self.tables[0])[words.data]
        return texts

    def _vectors(self, table: Tensor | Features, items: np.ndarray) -> Tensor:
        if isinstance(table, Features):
            return torch.from_numpy(table.of(items)).float()
        words, lengths = self.tokens.ids.take(items)
        starts = (lengths.cumsum() - lengths).astype(words.dtype)
        return F.embedding_bag(torch.from_numpy(words), table, torch.from_numpy(starts), mode="sum")
