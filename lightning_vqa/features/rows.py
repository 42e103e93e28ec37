"""Cached features, and where each item's are."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Features:
    """Rows of features, often memory-mapped, for a list of items. An item may have none, as a damaged image has."""

    rows: np.ndarray
    positions: np.ndarray  # [items]; meaningless where the item is not present.
    present: np.ndarray  # [items]

    @classmethod
    def at(cls, rows: np.ndarray, positions: np.ndarray) -> "Features":
        """From the result of a search, in which a negative position means that the item was not found."""
        return cls(rows, positions, positions >= 0)

    @classmethod
    def in_order(cls, rows: np.ndarray) -> "Features":
        """One row for each item."""
        return cls.at(rows, np.arange(len(rows)))

    @property
    def width(self) -> int:
        """The length of one feature vector."""
        return self.rows.shape[-1]

    def of(self, items: np.ndarray) -> np.ndarray:
        """The items' rows, with zeros for those that have none."""
        present = self.present[items]
        if present.all():
            return self.rows[self.positions[items]]
        found = np.zeros((len(items), *self.rows.shape[1:]), self.rows.dtype)
        found[present] = self.rows[self.positions[items[present]]]
        return found
