"""Which rows go in which batch, on which rank."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from lightning_vqa.networks.batch import Batch

RUN_LENGTH = 8


def shuffle(rows: np.ndarray, photos: np.ndarray, rng: np.random.Generator, run_length: int) -> np.ndarray:
    """Shuffle in runs of up to `run_length` questions about one photo, so that a batch projects fewer images."""
    rows = rng.permutation(rows)
    rows = rows[np.argsort(photos[rows], kind="stable")]
    place_in_photo = np.arange(len(rows)) - np.searchsorted(photos[rows], photos[rows])
    runs = np.cumsum(place_in_photo % run_length == 0) - 1
    return rows[np.argsort(rng.permutation(runs[-1] + 1)[runs], kind="stable")]


@dataclass
class Loader:
    """Whole batches for one rank. Every rank gets equally many, or DDP would hang."""

    make_batch: Callable[[np.ndarray, np.random.Generator | None], Batch]
    rows: np.ndarray
    photos: np.ndarray
    batch_size: int
    rank: int = 0
    world_size: int = 1


@dataclass
class TrainingLoader(Loader):
    """The ranks share each global batch. Order and negatives depend on the seed and the epoch alone."""

    seed: int = 0
    epoch: Callable[[], int] = int

    def __len__(self) -> int:
        return math.ceil(len(self.rows) / self.batch_size)

    def __iter__(self) -> Iterator[Batch]:
        # A batch still needs many photos, so small batches get shorter runs.
        run_length = min(RUN_LENGTH, math.ceil(self.batch_size / 16))
        order = shuffle(self.rows, self.photos, np.random.default_rng([self.seed, self.epoch()]), run_length)
        rng = np.random.default_rng([self.seed, self.epoch(), self.rank + 1])
        for rows in np.array_split(order, len(self)):
            rows = np.resize(rows, max(len(rows), 2 * self.world_size))  # Batch norm needs two rows on each rank.
            yield self.make_batch(np.array_split(rows, self.world_size)[self.rank], rng)


@dataclass
class EvaluationLoader(Loader):
    """The ranks take turns at the batches that one process would make, so their results are exactly its results."""

    def __len__(self) -> int:
        return math.ceil(len(self.rows) / self.batch_size / self.world_size)

    def __iter__(self) -> Iterator[Batch]:
        order = self.rows[np.argsort(self.photos[self.rows], kind="stable")]
        for turn in range(len(self)):
            start = (turn * self.world_size + self.rank) * self.batch_size
            # A rank left over repeats the first batch. Results are keyed by row, so nothing counts twice.
            yield self.make_batch(order[start if start < len(order) else 0 :][: self.batch_size], None)
