"""Splits that keep each photo, and each group, on one side."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from lightning_vqa.data.corpus import Corpus, factorise
from lightning_vqa.errors import UserError
from lightning_vqa.files import digest

HELD_OUT_SHARE = 0.1
NAMES = ("train", "val", "test", "test-dev")


@dataclass
class Splits:
    rows: dict[str, np.ndarray]
    notes: list[str] = field(default_factory=list)  # What was split automatically, to tell the user.


class Splitter:
    """Deals out groups: rows linked by a photo or by the group column.

    A group's split follows from a hash of its content, not from the row order, the run's seed or the other groups.
    So a photo that a model was trained on does not turn up in test when the table grows.
    """

    def __init__(self, corpus: Corpus, photo_keys: Sequence[str | bytes]) -> None:
        self.corpus = corpus
        self._photo_keys = photo_keys

    @cached_property
    def groups(self) -> np.ndarray:
        """The hash of each row's group."""
        image, photos = self.corpus.image, len(self._photo_keys)
        names, (group,) = factorise(self.corpus.table["group"])
        alone = np.flatnonzero((image < 0) & (group < 0))
        keys = [*self._photo_keys, *(f"group {name}" for name in names), *self.corpus.column("question", alone)]
        hashes, nodes = np.unique([int.from_bytes(digest(key)[:7]) for key in keys], return_inverse=True)
        photo_key = np.where(image >= 0, image, photos + group)
        photo_key[alone] = len(keys) - len(alone) + np.arange(len(alone))
        ends = nodes[photo_key], nodes[np.where(group >= 0, photos + group, photo_key)]
        _, components = connected_components(coo_array((np.ones(len(image)), ends), (len(keys),) * 2), directed=False)
        # A named group goes by its name, so that a new photo of a patient does not move the patient.
        least = np.full(len(keys), np.iinfo(np.int64).max)
        np.minimum.at(least, components[ends[1]], hashes[ends[1]])
        return least[components[ends[1]]]

    def published(self) -> dict[str, np.ndarray]:
        """The source's own splits. Rows with none are under the empty name."""
        names, (split,) = factorise(self.corpus.table["split"])
        rows = {name: np.flatnonzero(split == position) for position, name in [*enumerate(names), (-1, "")]}
        return {name: rows[name] for name in ("", *NAMES) if len(rows.get(name, ()))}

    def split(self, train_on_val: float = 0) -> Splits:
        """The source's splits, with those it lacks carved out."""
        rows, notes = self.published(), []
        by = "by photo" if self.corpus.table["group"].null_count else "by photo and group"
        if "" in rows:
            rows["test"], rows["train"] = self.carve(rows.pop(""), HELD_OUT_SHARE, "test")
            notes.append(f"The data has no splits, so about {HELD_OUT_SHARE:.0%} became test, {by} with a fixed seed.")
        if "train" in rows and "val" not in rows:
            rows["val"], rows["train"] = self.carve(rows["train"], HELD_OUT_SHARE)
            notes.append(f"About {HELD_OUT_SHARE:.0%} of train became val, {by} with a fixed seed.")
        elif "train" in rows and train_on_val:
            moved, rows["val"] = self.carve(rows["val"], train_on_val)
            rows["train"] = np.concatenate([rows["train"], moved])
            notes.append(f"About {train_on_val:.0%} of val joined train, {by} with a fixed seed.")
        return Splits({name: rows[name] for name in NAMES if name in rows}, notes)

    def carve(self, rows: np.ndarray, share: float, purpose: str = "val") -> tuple[np.ndarray, np.ndarray]:
        """About `share` of the rows' groups, and the rest. Neither is empty."""
        groups = self._at_least(2, rows)
        draws = np.array([int.from_bytes(digest(f"{purpose} {group}")[:6]) for group in groups.tolist()]) / 2**48
        taken = np.isin(self.groups[rows], groups[draws <= np.clip(share, draws.min(), np.sort(draws)[-2])])
        return rows[taken], rows[~taken]

    def folds(self, rows: np.ndarray, count: int) -> list[np.ndarray]:
        fold = np.searchsorted(self._at_least(count, rows), self.groups[rows]) % count
        return [rows[fold == number] for number in range(count)]

    def _at_least(self, count: int, rows: np.ndarray) -> np.ndarray:
        groups = np.unique(self.groups[rows])
        if len(groups) < count:
            raise UserError("There are too few separate photos or groups to split. Add more, or give your own splits.")
        return groups
