"""Lists of integer lists, held and indexed without Python per row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Ragged:
    """List `i` is `values[offsets[i] : offsets[i + 1]]`."""

    values: np.ndarray
    offsets: np.ndarray

    @classmethod
    def from_lengths(cls, values: np.ndarray, lengths: Sequence[int] | np.ndarray) -> "Ragged":
        """From the lists end to end, and their lengths."""
        return cls(values, np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]))

    @classmethod
    def from_lists(cls, lists: Iterable[Sequence[int]]) -> "Ragged":
        """From Python lists, of which only one is held at a time."""
        lengths: list[int] = []

        def flattened() -> Iterable[int]:
            for values in lists:
                lengths.append(len(values))
                yield from values

        return cls.from_lengths(np.fromiter(flattened(), np.int32), lengths)

    def take(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows' values end to end, and their lengths."""
        starts = self.offsets[rows]
        lengths = self.offsets[rows + 1] - starts
        return self.values[np.arange(lengths.sum()) + np.repeat(starts - lengths.cumsum() + lengths, lengths)], lengths

    def padded(self, rows: np.ndarray) -> np.ndarray:
        """[rows, longest], padded with -1."""
        values, lengths = self.take(rows)
        table = np.full((len(rows), lengths.max(initial=1)), -1, dtype=np.int64)
        table[np.arange(table.shape[1]) < lengths[:, None]] = values
        return table
