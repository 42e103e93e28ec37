"""Features of distinct images and texts, gathered into batches. Training and answering share these."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import PackedSequence

from lightning_vqa.data.preprocessing import ImageScaler, Preprocessing
from lightning_vqa.data.vocabularies import Tokens
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.encoders.words import WordVectors
from lightning_vqa.features.rows import Features
from lightning_vqa.networks.batch import Needs, Pictures, Texts


def distinct(items: np.ndarray) -> tuple[np.ndarray, Tensor]:
    values, index = np.unique(items, return_inverse=True)
    return values, torch.from_numpy(index.reshape(items.shape))


@dataclass
class ImageBank:
    features: dict[str, Features]
    scaler: ImageScaler

    def gather(self, images: np.ndarray, needs: Needs) -> Pictures:
        images, index = distinct(images)
        pictures = Pictures(index, self.scaler(self.features["pooled"].of(images)))
        if needs.grid:
            pictures.grid = torch.from_numpy(self.features["grid"].of(images))
        return pictures


class TextBank:
    def __init__(
        self,
        texts: Sequence[str],
        preprocessing: Preprocessing,
        encode: Callable[[EncoderSpec, Sequence[str]], Features],
        tokens: Tokens | None = None,
    ) -> None:
        self.texts = texts
        encoders = preprocessing.text_encoders
        if preprocessing.reads_words:
            self.tokens = tokens or Tokens(texts)
            ids = preprocessing.word_ids
            self.word_ids = torch.tensor([ids.get(word, 0) for word in self.tokens.words])
        self.tables = [
            torch.from_numpy(e.embed(self.tokens.words)) if isinstance(e, WordVectors) else encode(e, texts)
            for e in encoders
        ]

    @property
    def widths(self) -> tuple[int, ...]:
        return tuple((table if isinstance(table, Tensor) else table.rows).shape[1] for table in self.tables)

    def gather(self, items: np.ndarray, needs: Needs) -> Texts:
        items, index = distinct(items)
        texts = Texts(index)
        if needs.vectors:
            parts = [F.normalize(self._vectors(table, items)) for table in self.tables]
            texts.vectors = parts[0] if len(parts) == 1 else torch.cat(parts, 1)
        if needs.vocabulary:
            words = self._packed(items)
            texts.words = PackedSequence(self.word_ids[words.data], *words[1:])
            if needs.word_vectors:
                texts.word_vectors = torch.as_tensor(self.tables[0])[words.data]
        return texts

    def _vectors(self, table: Tensor | Features, items: np.ndarray) -> Tensor:
        if isinstance(table, Features):
            return torch.from_numpy(table.of(items)).float()
        words, lengths = self.tokens.ids.take(items)
        starts = (lengths.cumsum() - lengths).astype(words.dtype)
        return F.embedding_bag(torch.from_numpy(words), table, torch.from_numpy(starts), mode="sum")

    def _packed(self, items: np.ndarray) -> PackedSequence:
        padded = torch.from_numpy(self.tokens.ids.padded(items))
        return torch.nn.utils.rnn.pack_padded_sequence(padded, (padded >= 0).sum(1), True, enforce_sorted=False)
