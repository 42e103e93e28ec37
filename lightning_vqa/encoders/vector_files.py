"""Reading word2vec, GloVe and fastText files."""

import io
import struct
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from lightning_vqa.errors import UserError

Wanted = Callable[[int, str], bool]  # Given a word's place in the file, and the word.
_FASTTEXT_MARK = (793712314).to_bytes(4, "little")


def read_fasttext(path: Path) -> Any:
    """gensim's vectors from one of Facebook's fastText models, or None if the file is of another kind."""
    from gensim.models.fasttext import load_facebook_vectors
    from gensim.utils import open as open_compressed

    try:
        with open_compressed(str(path), "rb") as file:
            return load_facebook_vectors(str(path)) if file.read(4) == _FASTTEXT_MARK else None
    except NotImplementedError as error:
        raise UserError(f"{path} is a fastText classifier. Use word vectors, such as cc.en.300.bin.") from error
    except (AssertionError, EOFError, OSError, ValueError, struct.error) as error:
        raise UserError(f"{path} is cut off or damaged ({error}). Fetch it again.") from error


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
