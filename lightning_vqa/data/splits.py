"""Splits that keep each photo, and each group, on one side.

A group's split follows from a hash of its content, not from the row order, the run's seed or the other groups. So a
photo that a model was trained on does not turn up in test when the table grows.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from lightning_vqa.data.corpus import Corpus
from lightning_vqa.data.questions import factorise
from lightning_vqa.errors import UserError
from lightning_vqa.files import digest

HELD_OUT_SHARE = 0.1
NAMES = ("train", "val", "test", "test-dev")
UNSPLIT = ""


@dataclass(frozen=True, eq=False)
class Splits:
    """The row numbers in each split of a corpus."""

    rows: Mapping[str, np.ndarray]
    notes: tuple[str, ...] = ()  # What was split automatically, to tell the user.

    def __contains__(self, name: str) -> bool:
        return name in self.rows

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.rows:
            raise UserError(f"The data has no {name} split, only: {', '.join(self.rows)}.")
        return self.rows[name]

    @property
    def held_out(self) -> list[str]:
        """The names of the splits that are not trained on."""
        return [name for name in self.rows if name != "train"]


def published(corpus: Corpus) -> dict[str, np.ndarray]:
    """The source's own splits. Rows with none are under `UNSPLIT`."""
    names, (split,) = factorise(corpus.table.arrow["split"])
    rows = {name: np.flatnonzero(split == position) for position, name in enumerate(names)}
    rows[UNSPLIT] = np.flatnonzero(split < 0)
    return {name: rows[name] for name in (UNSPLIT, *NAMES) if len(rows.get(name, ()))}


def standard_splits(corpus: Corpus, train_on_val: float = 0) -> Splits:
    """The source's splits, with those that it lacks carved out."""
    rows, notes = published(corpus), []
    how = f"by photo{' and group' if corpus.table.has('group') else ''} with a fixed seed"
    if UNSPLIT in rows:
        rows["test"], rows["train"] = carve(corpus, rows.pop(UNSPLIT), HELD_OUT_SHARE, "test")
        notes.append(f"The data has no splits, so about {HELD_OUT_SHARE:.0%} became test, {how}.")
    if "train" in rows and "val" not in rows:
        rows["val"], rows["train"] = carve(corpus, rows["train"], HELD_OUT_SHARE)
        notes.append(f"About {HELD_OUT_SHARE:.0%} of train became val, {how}.")
    elif "train" in rows and train_on_val:
        moved, rows["val"] = carve(corpus, rows["val"], train_on_val)
        rows["train"] = np.concatenate([rows["train"], moved])
        notes.append(f"About {train_on_val:.0%} of val joined train, {how}.")
    return Splits({name: rows[name] for name in NAMES if name in rows}, tuple(notes))


def with_val(corpus: Corpus, training: np.ndarray, others: Mapping[str, np.ndarray], *notes: str) -> Splits:
    """Train and val, carved from the training rows, beside some other splits."""
    val, train = carve(corpus, training, HELD_OUT_SHARE)
    return Splits({"train": train, "val": val, **others}, notes)


def cross_validation(corpus: Corpus, rows: np.ndarray, count: int) -> list[Splits]:
    """Splits in whose test parts each of the rows comes once."""
    return [with_val(corpus, np.setdiff1d(rows, fold), {"test": fold}) for fold in folds(corpus, rows, count)]


def folds(corpus: Corpus, rows: np.ndarray, count: int, rng: np.random.Generator | None = None) -> list[np.ndarray]:
    """The rows in `count` parts, with their groups dealt out in turn. With `rng`, the groups are shuffled first."""
    groups = _at_least(count, corpus.groups[rows])
    turns = rng.permutation(len(groups)) if rng else np.arange(len(groups))
    fold = turns[np.searchsorted(groups, corpus.groups[rows])] % count
    return [rows[fold == number] for number in range(count)]


def carve(corpus: Corpus, rows: np.ndarray, share: float, purpose: str = "val") -> tuple[np.ndarray, np.ndarray]:
    """About `share` of the rows' groups, and the rest. Neither is empty."""
    groups = _at_least(2, corpus.groups[rows])
    draws = np.array([int.from_bytes(digest(f"{purpose} {group}")[:6]) for group in groups.tolist()]) / 2**48
    threshold = np.clip(share, draws.min(), np.sort(draws)[-2])
    taken = np.isin(corpus.groups[rows], groups[draws <= threshold])
    return rows[taken], rows[~taken]


def _at_least(count: int, groups: np.ndarray) -> np.ndarray:
    distinct = np.unique(groups)
    if len(distinct) < count:
        raise UserError("There are too few separate photos or groups to split. Add more, or give your own splits.")
    return distinct
