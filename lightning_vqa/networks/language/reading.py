"""Running the model over trees of bounded size, and remembering what it has read."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from lightning_vqa.errors import UserError
from lightning_vqa.networks.language.adapted import AdaptedModel
from lightning_vqa.networks.language.tree import Path, PrefixTree, count_tokens, plant


class Reading:
    """A growing tree, with the keys and values of the nodes that the model has read so far."""

    def __init__(self, model: AdaptedModel, tree: PrefixTree) -> None:
        from transformers import DynamicCache

        self.model, self.tree = model, tree
        self._cache: Any = DynamicCache()
        self._states = torch.empty(0, device=model.device, dtype=model.dtype)

    def catch_up(self) -> None:
        """Read the nodes that are new."""
        if len(self._states) < len(self.tree):
            self._states = torch.cat([self._states, self.model.read(self.tree, self._cache)])

    def predict(self, nodes: Sequence[int]) -> Tensor:
        """The log-probabilities [nodes, vocabulary] of the token that follows each node."""
        self.catch_up()
        return self.model.predict(self._states[list(nodes)])

    def continued(self, tree: PrefixTree) -> "Reading":
        """A reading of a tree that grew from a copy of this one's. Tensors are shared, as nothing writes to them."""
        other = copy.copy(self)
        other.tree, other._cache = tree, copy.copy(self._cache)
        other._cache.layers = [copy.copy(layer) for layer in self._cache.layers]
        return other


@dataclass
class Reader:
    """Plants paths in trees of at most `limit` new tokens. An `opening` is not read again, and does not count."""

    model: AdaptedModel
    limit: int
    opening: Reading | None = None

    def after(self, paths: Sequence[Path]) -> "Reader":
        """A reader that has already read these paths too, or this one if they do not all fit in a tree."""
        tree, planted = next(self.plant(paths))
        if len(planted) < len(paths) or len(tree) > self.limit:
            return self
        opening = self.begin(tree)
        opening.catch_up()
        return Reader(self.model, self.limit, opening)

    def plant(self, paths: Sequence[Path], spare: int = 0) -> Iterator[tuple[PrefixTree, dict[int, list[int]]]]:
        """Each tree, with its paths' nodes by path number."""
        if (longest := max(map(count_tokens, paths), default=0)) > self.model.context:
            raise UserError(
                f"A question with its photo and answer is {longest:,} tokens long, and the language model reads at "
                f"most {self.model.context:,}. Shorten it."
            )
        stem = self.opening.tree if self.opening else PrefixTree()
        return plant(paths, len(stem) + self.limit, spare, stem)

    def begin(self, tree: PrefixTree) -> Reading:
        """A reading of one of the trees from `plant`."""
        return self.opening.continued(tree) if self.opening else Reading(self.model, tree)

    def read(self, paths: Sequence[Path], spare: int = 0) -> Iterator[tuple[Reading, dict[int, list[int]]]]:
        """`plant`, with a reading in place of each tree."""
        return ((self.begin(tree), planted) for tree, planted in self.plant(paths, spare))
