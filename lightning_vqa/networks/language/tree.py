"""Sequences that share their beginnings, laid out as one sequence.

    photo -+- question 1 -+- answer, or choice A
           |              +- choice B
           +- question 2 --- answer

A token attends to its ancestors only, and has the position that it would have in its own sequence. So a language
model computes for it exactly what it would there.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

ROOT = -1  # The parent of a sequence's first token.
Position = tuple[int, int, int]  # Time, row and column. They are equal in text, and most models use only the last.


@dataclass(frozen=True, eq=False)
class Photo:
    """A photo as the language model's input embeddings."""

    tokens: Tensor  # [rows * columns, width]
    columns: int  # Qwen-VL's tokens have positions in a square. Other models' are a single row.


Path = Sequence[int | Photo]  # Token ids, with a photo where its tokens belong.


class Text(NamedTuple):
    """Tokens to be predicted, which are the last `length` of a path."""

    path: Path
    length: int


class PrefixTree:
    """Tokens as numbered nodes, each after its parent."""

    def __init__(self) -> None:
        self.tokens: list[int] = []  # A photo's nodes hold 0.
        self.parents: list[int] = []
        self.positions: list[Position] = []
        self.photos: dict[int, Photo] = {}  # By their first nodes.
        self._children: dict[tuple[int, int | Photo], int] = {}

    def __len__(self) -> int:
        return len(self.tokens)

    def add(self, path: Path, parent: int = ROOT) -> list[int]:
        """Add what the tree lacks of a path, and return each step's node. A photo's is that of its last token."""
        nodes = []
        for step in path:
            if (parent, step) not in self._children:
                self._children[parent, step] = self._grow(parent, step)
            parent = self._children[parent, step]
            nodes.append(parent)
        return nodes

    def copy(self) -> "PrefixTree":
        """A tree with the same nodes, which can grow by itself."""
        other = PrefixTree()
        vars(other).update({name: part.copy() for name, part in vars(self).items()})
        return other

    def growth(self, path: Path) -> int:
        """How many nodes adding the path would make."""
        parent = ROOT
        for depth, step in enumerate(path):
            if (parent, step) not in self._children:
                return count_tokens(path[depth:])
            parent = self._children[parent, step]
        return 0

    def ancestry(self, start: int = 0) -> Tensor:
        """[nodes from `start` on, all nodes]: True for a node itself and its ancestors."""
        parents = np.array(self.parents)
        mask = np.zeros((len(self) - start, len(self)), dtype=bool)
        rows, nodes = np.arange(len(mask)), np.arange(start, len(self))
        while len(nodes):  # Every row climbs one level a turn.
            mask[rows, nodes] = True
            climbing = parents[nodes] != ROOT
            rows, nodes = rows[climbing], parents[nodes[climbing]]
        return torch.from_numpy(mask)

    def _grow(self, parent: int, step: int | Photo) -> int:
        start = 0 if parent == ROOT else max(self.positions[parent]) + 1
        if isinstance(step, int):
            return self._append(parent, step, (start, start, start))
        self.photos[len(self)] = step
        for index in range(len(step.tokens)):
            row, column = divmod(index, step.columns)
            parent = self._append(parent, 0, (start, start + row, start + column))
        return parent

    def _append(self, parent: int, token: int, position: Position) -> int:
        self.tokens.append(token)
        self.parents.append(parent)
        self.positions.append(position)
        return len(self) - 1


def count_tokens(path: Path) -> int:
    """The length of a path as a sequence of its own."""
    return sum(1 if isinstance(step, int) else len(step.tokens) for step in path)


def plant(
    paths: Sequence[Path], limit: int, spare: int = 0, stem: PrefixTree | None = None
) -> Iterator[tuple[PrefixTree, dict[int, list[int]]]]:
    """Put the paths in trees of at most `limit` nodes, and give each tree with its paths' nodes, by path number.

    Room is left for `spare` more nodes on each path. A path that is too long by itself gets a tree of its own. Every
    tree starts as a copy of `stem`.
    """
    stem = stem or PrefixTree()
    tree = stem.copy()
    planted: dict[int, list[int]] = {}
    for number in _alike_together(paths):
        if planted and len(tree) + tree.growth(paths[number]) + spare * (len(planted) + 1) > limit:
            yield tree, planted
            tree, planted = stem.copy(), {}
        planted[number] = tree.add(paths[number])
    if planted:
        yield tree, planted


def _alike_together(paths: Sequence[Path]) -> list[int]:
    """The paths' numbers in dictionary order, in which those that share the most are neighbours."""
    photos: dict[Photo, int] = {}
    keys = [
        [(0, step) if isinstance(step, int) else (1, photos.setdefault(step, len(photos))) for step in path]
        for path in paths
    ]
    return sorted(range(len(paths)), key=keys.__getitem__)
