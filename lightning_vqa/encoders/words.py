"""Word vectors: where they come from, and how every word gets one."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from lightning_vqa.encoders.ngrams import Ngrams
from lightning_vqa.encoders.vector_files import read_fasttext, read_vectors
from lightning_vqa.errors import UserError
from lightning_vqa.files import cache_folder, cached, digest, fingerprint, stamp

GOOGLE_NEWS, TRAINED, FASTTEXT, FILE = "google-news", "train", "fasttext", "file"
COMMON_WORDS = 100_000
_GOOGLE_NEWS_REPO = "fse/word2vec-google-news-300"
_GOOGLE_NEWS_COMMIT = "528f381952a0b7d777bb4a611c4a43f588d48994"  # Pinned, because gensim's format is a pickle.
_FILE_SUFFIXES = (".bin", ".txt", ".vec", ".gz", ".bz2")
_TRAINED_WIDTH = 300
_BUCKETS_A_WORD, _MOST_BUCKETS = 50, 500_000  # Enough that few of fastText's n-grams share a vector.
_CACHE_VERSION = 2
_RESPELLINGS = {
    "grey": "gray",
    "colour": "color",
    "colours": "colors",
    "doughnut": "donut",
    "doughnuts": "donuts",
    "axe": "ax",
    "theatre": "theater",
}


@dataclass
class WordVectors:
    """Words and their vectors.

    `source` is google-news, train, fasttext or file. A file's name is not kept, because saved models get published.
    """

    source: str
    words: list[str]
    vectors: np.ndarray
    ngrams: Ngrams | None = None

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {word: position for position, word in enumerate(self.words)}

    @cached_property
    def _typical_length(self) -> float:
        return float(np.linalg.norm(self.vectors[:1000].astype(np.float32), axis=1).mean())

    def embed(self, words: Sequence[str]) -> np.ndarray:
        """A vector for each word, known or not."""
        table = np.empty((len(words), self.vectors.shape[1]), np.float32)
        for row, word in enumerate(words):
            position = _first_in(self._positions, _spellings(word))
            table[row] = self._invent(word) if position is None else self.vectors[position]
        return table

    def extended(self, other: "WordVectors") -> "WordVectors":
        """These vectors, and after them those of the words that only `other` has."""
        new = [position for position, word in enumerate(other.words) if word not in self._positions]
        words = self.words + [other.words[position] for position in new]
        return replace(self, words=words, vectors=np.concatenate([self.vectors, other.vectors[new]]))

    def export(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The JSON values and the arrays from which `restore_vectors` makes these vectors again."""
        values, arrays = {"source": self.source, "words": self.words}, {"vectors": self.vectors}
        if self.ngrams:
            values["ngrams"], arrays["ngrams"] = self.ngrams.names, self.ngrams.vectors
        return values, {name: array.astype(np.float16, copy=False) for name, array in arrays.items()}

    def _invent(self, word: str) -> np.ndarray:
        """A fixed vector of the word's own, near a relative if it has one: 10 and 25 are both near ##, yet differ."""
        noise = np.random.default_rng(list(digest(word))).standard_normal(self.vectors.shape[1])
        noise *= self._typical_length / np.linalg.norm(noise)
        relative = _first_in(self._positions, _relatives(word))
        if relative is not None:
            return 0.8 * self.vectors[relative] + 0.6 * noise
        if self.ngrams and (composed := self.ngrams.compose(word)) is not None and composed.any():
            return 0.96 * self._typical_length / np.linalg.norm(composed) * composed + 0.28 * noise
        return noise


def restore_vectors(values: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> WordVectors:
    """The inverse of `WordVectors.export`."""
    ngrams = Ngrams(values["ngrams"], arrays["ngrams"]) if "ngrams" in values else None
    return WordVectors(values["source"], values["words"], arrays["vectors"], ngrams)


def names_trained_vectors(name: str) -> bool:
    """Whether the text encoder of this name is learnt from the training text."""
    return name in (TRAINED, FASTTEXT)


def names_word_vectors(name: str) -> bool:
    """Whether the text encoder of this name is word vectors, and not a network on the Hub."""
    is_file = name.endswith(_FILE_SUFFIXES) or Path(name).expanduser().is_file()
    return name == GOOGLE_NEWS or names_trained_vectors(name) or is_file


def check_available(name: str) -> None:
    """Refuse word vectors that cannot be had, before any long work starts."""
    if name == GOOGLE_NEWS:
        _google_news_file()
    elif not names_trained_vectors(name) and not Path(name).expanduser().is_file():
        raise UserError(f"There is no word-vector file {name}.")


def pretrained_vectors(name: str, words: Collection[str]) -> WordVectors:
    """GoogleNews or a word2vec, GloVe or fastText file, pruned to `words` and the most common words."""
    path = Path(name).expanduser()

    def write(target: Path) -> None:
        forms = [list(find(word)) for word in words for find in (_spellings, _relatives)]
        sought = set(chain.from_iterable(forms))
        whole = _google_news() if name == GOOGLE_NEWS else _read_file(path, sought)
        positions = {word: position for position, word in enumerate(whole.words) if word in sought}
        used = {_first_in(positions, own) for own in forms}
        kept = [position for position in range(len(whole.words)) if position < COMMON_WORDS or position in used]
        pruned = replace(whole, words=[whole.words[position] for position in kept], vectors=whole.vectors[kept])
        values, arrays = pruned.export()
        save_file(arrays | {"values": np.frombuffer(json.dumps(values).encode(), np.uint8)}, target)

    key = fingerprint(name if name == GOOGLE_NEWS else stamp(path), sorted(words), _CACHE_VERSION)
    arrays = cached(cache_folder("words") / f"{key}.safetensors", write, load_file)
    return restore_vectors(json.loads(arrays["values"].tobytes()), arrays)


def trained_vectors(sentences: list[list[str]], name: str = TRAINED) -> WordVectors:
    """word2vec (`train`) or `fasttext` vectors, learnt from tokenised sentences."""
    from gensim.models import FastText, Word2Vec

    settings = {"vector_size": _TRAINED_WIDTH, "min_count": 1, "sg": 1, "workers": 1, "seed": 0}
    if name == FASTTEXT:
        buckets = min(_BUCKETS_A_WORD * len(set(chain.from_iterable(sentences))), _MOST_BUCKETS)
        trained = FastText(sentences, bucket=buckets, **settings).wv
    else:
        trained = Word2Vec(sentences, **settings).wv
    # A small corpus leaves its vectors nearly parallel. Whitening spreads them out.
    left, spreads, right = np.linalg.svd(trained.vectors.astype(np.float64), full_matrices=False)
    whitened = left @ right
    whitened /= np.linalg.norm(whitened, axis=1, keepdims=True)
    ngrams = Ngrams.of(trained, COMMON_WORDS) if name == FASTTEXT else None
    if ngrams:
        ngrams.vectors = (ngrams.vectors @ (right.T / spreads) @ right).astype(np.float16)
    return WordVectors(name, list(trained.index_to_key), whitened.astype(np.float16), ngrams)


def _read_file(path: Path, sought: Collection[str]) -> WordVectors:
    if (fasttext := read_fasttext(path)) is None:
        return WordVectors(FILE, *read_vectors(path, lambda place, word: place < COMMON_WORDS or word in sought))
    ngrams = Ngrams.of(fasttext, COMMON_WORDS) if fasttext.bucket else None
    return WordVectors(FILE, fasttext.index_to_key, fasttext.vectors, ngrams)


def _google_news() -> WordVectors:
    from gensim.models import KeyedVectors

    found = KeyedVectors.load(_google_news_file(), mmap="r")
    return WordVectors(GOOGLE_NEWS, found.index_to_key, found.vectors)


def _google_news_file() -> str:
    from huggingface_hub import hf_hub_download

    name = "word2vec-google-news-300.model"
    try:
        hf_hub_download(_GOOGLE_NEWS_REPO, f"{name}.vectors.npy", revision=_GOOGLE_NEWS_COMMIT)
        return hf_hub_download(_GOOGLE_NEWS_REPO, name, revision=_GOOGLE_NEWS_COMMIT)
    except OSError as error:
        raise UserError(
            f"Could not download the GoogleNews vectors from {_GOOGLE_NEWS_REPO} on the Hugging Face Hub. Pass a copy "
            "of GoogleNews-vectors-negative300.bin, or any word2vec or GloVe file, as `data.text_encoder=FILE`."
        ) from error


def _spellings(word: str) -> Iterator[str]:
    """GoogleNews is cased, lacks `a`, `and`, `of` and `to` in lower case, and spells the American way."""
    yield from (word, word.capitalize(), word.upper(), _RESPELLINGS.get(word, word))


def _relatives(word: str) -> Iterator[str]:
    yield re.sub(r"\d", "#", word)
    yield from _spellings(word.removesuffix("'s"))


def _first_in(positions: Mapping[str, int], keys: Iterable[str]) -> int | None:
    return next((positions[key] for key in keys if key in positions), None)
