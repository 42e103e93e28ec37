"""Which rows go in which batch.

Every rank's loader yields the same batches, and the module takes its rank's share of each. So ranks never disagree
on the number of steps, no row is scored twice, and a recipe means the same on any number of them.
"""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch

if TYPE_CHECKING:
    from lightning_vqa.data.module import VQAData

RUN_LENGTH = 8


class Rows:
    """What a loader yields: some rows of some data, which a module turns into the tensors that its network reads."""

    def __init__(
        self, data: "VQAData", split: str, numbers: np.ndarray, place: int, seed: tuple[int, ...] = ()
    ) -> None:
        self.data = data
        self.split = split
        self.numbers = numbers
        self.place = place  # Of the batch in its epoch.
        self.seed = seed  # For what is sampled in training.

    def __len__(self) -> int:
        return len(self.numbers)

    def __repr__(self) -> str:
        return f"Rows({len(self)} questions of {self.split})"


def shuffle(rows: np.ndarray, photos: np.ndarray, rng: np.random.Generator, run_length: int) -> np.ndarray:
    """Shuffle in runs of up to `run_length` questions about one photo, so that a batch projects fewer images."""
    rows = rng.permutation(rows)
    rows = rows[np.argsort(photos[rows], kind="stable")]
    place_in_photo = np.arange(len(rows)) - np.searchsorted(photos[rows], photos[rows])
    runs = np.cumsum(place_in_photo % run_length == 0) - 1
    return rows[np.argsort(rng.permutation(runs[-1] + 1)[runs], kind="stable")]


def current_seed() -> int:
    """Torch's seed or, among ranks, whose own seeds may differ, the one from `seed_everything`."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return int(os.environ.get("PL_GLOBAL_SEED", 0))
    return torch.initial_seed()


@dataclass
class Sampler:
    """What an epoch's order depends on. Lightning calls `set_epoch`."""

    seed: int
    epoch: int = 0

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch whose order comes next."""
        self.epoch = epoch


class Loader:
    """A split in batches, with each photo's questions together."""

    def __init__(self, data: "VQAData", split: str, batch_size: int) -> None:
        self.data, self.split, self.batch_size = data, split, batch_size
        self.rows, self.photos = data.splits[split], data.corpus.photos

    def __len__(self) -> int:
        return math.ceil(len(self.rows) / self.batch_size)

    def __iter__(self) -> Iterator[Rows]:
        order = self.rows[np.argsort(self.photos[self.rows], kind="stable")]
        for place in range(len(self)):
            yield Rows(self.data, self.split, order[place * self.batch_size :][: self.batch_size], place)


class TrainingLoader(Loader):
    """The training split in batches of about equal size. Order and negatives depend on the seed and the epoch alone."""

    def __init__(self, data: "VQAData", batch_size: int) -> None:
        super().__init__(data, "train", batch_size)
        self.sampler = Sampler(current_seed())

    def __iter__(self) -> Iterator[Rows]:
        seed = self.sampler.seed, self.sampler.epoch
        self.sampler.epoch += 1  # For a loop that does not call `set_epoch`.
        # A batch still needs many photos, so small batches get shorter runs.
        run_length = self.data.same_photo or min(RUN_LENGTH, math.ceil(self.batch_size / 16))
        order = shuffle(self.rows, self.photos, np.random.default_rng(seed), run_length)
        for place, rows in enumerate(np.array_split(order, len(self))):
            yield Rows(self.data, self.split, rows, place, (*seed, place))
