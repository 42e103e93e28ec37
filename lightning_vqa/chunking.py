"""Cutting work into pieces of bounded size."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

import numpy as np

T = TypeVar("T")


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """The items in lists of `size`, of which the last may be shorter."""
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def even_parts(rows: np.ndarray, most: int = 10_000) -> list[np.ndarray]:
    """One or more parts of about equal size. The default suits rows that become Python objects."""
    return np.array_split(rows, len(rows) // most + 1)
