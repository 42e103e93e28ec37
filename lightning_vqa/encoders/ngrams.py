"""fastText's character n-grams (Bojanowski et al., 2017), which give a misspelt word a vector near the right one's."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np


@dataclass
class Ngrams:
    """Vectors for pieces of words, such as `<gi` and `affe>`. They are kept by name, so using them needs no gensim."""

    names: list[str]
    vectors: np.ndarray

    @classmethod
    def of(cls, fasttext: Any, most: int) -> "Ngrams":
        """From gensim's `FastTextKeyedVectors`, the pieces of its most common words."""
        from gensim.models.fasttext import ft_hash_bytes

        lengths = range(fasttext.min_n, fasttext.max_n + 1)
        pieces = (piece for word in fasttext.index_to_key[:most] for piece in pieces_of(word, lengths))
        names = list(islice(dict.fromkeys(pieces), most))
        return cls(names, fasttext.vectors_ngrams[[ft_hash_bytes(name.encode()) % fasttext.bucket for name in names]])

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def _lengths(self) -> list[int]:
        return sorted(set(map(len, self.names)))

    def compose(self, word: str) -> np.ndarray | None:
        """The mean of the word's known pieces, if it has any."""
        known = [self._positions[piece] for piece in pieces_of(word, self._lengths) if piece in self._positions]
        return self.vectors[known].mean(0, dtype=np.float32) if known else None


def pieces_of(word: str, lengths: Iterable[int]) -> list[str]:
    """Every run of these lengths in the word, whose ends are marked."""
    marked = f"<{word}>"
    return [marked[start : start + length] for length in lengths for start in range(len(marked) - length + 1)]
