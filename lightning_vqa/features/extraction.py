"""Texts as cached vectors."""

import random
from collections.abc import Sequence

import numpy as np
import torch

from lightning_vqa.chunking import chunks
from lightning_vqa.encoders.sentences import BATCH_SIZE, SentenceEncoder
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.features.rows import Features
from lightning_vqa.features.sharing import Progress, share_work
from lightning_vqa.features.store import Store
from lightning_vqa.files import digest

_TEXTS_A_COMMIT = 1024


def encode_texts(spec: EncoderSpec, texts: Sequence[str], device: torch.device) -> Features:
    """Each text's vector, encoding those that the cache lacks."""
    encoder = SentenceEncoder(spec, device)
    store, keys = Store(encoder.cache_name()), [digest(text) for text in texts]
    positions = store.find(keys)
    if not (lacking := {keys[text]: texts[text] for text in np.flatnonzero(positions < 0).tolist()}):
        return Features.at(store.rows(), positions)

    def do(part: list[bytes]) -> None:
        store.refresh()
        part = [key for key in part if key in lacking]
        new = [key for key, position in zip(part, store.find(part), strict=True) if position < 0]
        progress.update(len(part) - len(new))
        # A batch holds texts of one length, to save padding. Their order is random, so any few show the pace of all.
        batches = list(chunks(sorted(new, key=lambda key: len(lacking[key])), BATCH_SIZE))
        random.Random(0).shuffle(batches)
        vectors = []
        for batch in batches:
            vectors.append(encoder.encode([lacking[key] for key in batch]))
            progress.encoded(spec.name, vectors[-1:])
        if new:
            store.add([key for batch in batches for key in batch], np.concatenate(vectors))

    # Parts are cut from all of the texts, in the order of their digests, so that every process cuts the same ones.
    parts = (part for part in chunks(sorted(set(keys)), _TEXTS_A_COMMIT) if not lacking.keys().isdisjoint(part))
    with Progress("texts", len(lacking)) as progress:
        share_work(str(spec), ((part[0].hex(), part) for part in parts), do)
    return Features.at(store.rows(), store.find(keys))
