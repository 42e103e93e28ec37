"""A predictions file, held by column."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from lightning_vqa.metrics.categories import categories_of

_UNUSED = {"top", "right_probability"}

Tags = Sequence[tuple[str, ...]]  # For each question, the names of the sets that it is in.


@dataclass(frozen=True, eq=False)
class Records:
    """Some questions with their predictions. Older folders lack some of the columns."""

    columns: dict[str, list]

    @classmethod
    def read(cls, path: Path) -> "Records":
        """Read JSON lines that share their fields."""
        columns = defaultdict(list)
        with path.open(encoding="utf-8") as file:
            for record in map(json.loads, file):
                for name in record.keys() - _UNUSED:
                    columns[name].append(tuple(cell) if type(cell := record[name]) is list else cell)
        return cls(dict(columns))

    def __len__(self) -> int:
        return len(self["id"])

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> list:
        return self.columns[name]

    @cached_property
    def scores(self) -> np.ndarray:
        """Each question's score, from 0 to 1."""
        return np.array(self["score"], float)

    @cached_property
    def groups(self) -> np.ndarray:
        """A number for each question's group, or where none was recorded for its photo."""
        photos = (image or key for image, key in zip(self["image"], self["id"], strict=True))
        numbers: dict[str, int] = {}
        return np.array([numbers.setdefault(name, len(numbers)) for name in self.columns.get("group", photos)])

    @cached_property
    def breakdowns(self) -> dict[str, Tags]:
        """The ways to divide the questions: by type, by category, and by the user's own columns."""
        categories = {question: tuple(categories_of(question)) for question in set(self["question"])}
        own = self.columns.get("by", [])
        ways: dict[str, Tags] = {"type": [(name,) for name in self["type"]]}
        ways["wording"] = [categories[question] for question in self["question"]]
        for column in dict.fromkeys(column for cells in own for column in cells):
            ways[column] = [(cells[column],) if cells.get(column) else () for cells in own]
        return ways


def members(tags: Iterable[tuple[str, ...]]) -> dict[str, list[int]]:
    """For each name, commonest first, the places of the questions that have it."""
    places = defaultdict(list)
    for place, names in enumerate(tags):
        for name in names:
            places[name].append(place)
    return dict(sorted(places.items(), key=lambda item: (-len(item[1]), item[0])))
