"""Reading word2vec and GloVe files."""

import io
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path

import numpy as np

from lightning_vqa.errors import UserError

Wanted = Callable[[int, str], bool]  # Given a word's place in the file, and the word.


def read_vectors(path: Path, wanted: Wanted) -> tuple[list[str], np.ndarray]:
    """At least the wanted words, in the file's order, and their vectors."""
    from gensim.models import KeyedVectors
    from gensim.utils import open as open_compressed

    try:
        if ".bin" in path.suffixes:
            found = KeyedVectors.load_word2vec_format(path, binary=True, unicode_errors="replace")
            return found.index_to_key, found.vectors
        with io.TextIOWrapper(open_compressed(str(path), "rb"), "utf-8-sig", "replace") as file:
            return _parse_text(file, wanted)
    except (ValueError, EOFError, OSError) as error:
        raise UserError(f"{path} is not a whole word2vec or GloVe file; binary ones end in .bin ({error}).") from error


def _parse_text(file: Iterable[str], wanted: Wanted) -> tuple[list[str], np.ndarray]:
    """Parsing numbers is nearly all of the work, so only the wanted lines are parsed."""
    lines = filter(None, (line.rstrip() for line in file))
    fields = (first := next(lines, "")).split()
    has_header = len(fields) == 2  # GloVe's files start with a vector.
    promised, width = map(int, fields) if has_header else (0, len(fields) - 1)
    vectors: dict[str, np.ndarray] = {}
    place = -1
    for place, line in enumerate(lines if has_header else chain([first], lines)):
        if not 0 < width <= line.count(" "):
            raise ValueError(f"word {place + 1:,} lacks some of its numbers")
        if wanted(place, line.partition(" ")[0]):
            word, *numbers = line.rsplit(" ", width)  # Some of GloVe's words hold spaces.
            vectors.setdefault(word, np.array(numbers, np.float32))
    if place + 1 < promised:
        raise ValueError(f"it has {place + 1:,} of its {promised:,} words")
    return list(vectors), np.stack(list(vectors.values()))
