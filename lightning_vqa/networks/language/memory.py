"""What the model read last, so that a further question about a photo does not read the photo again."""

from collections.abc import Sequence

import torch
from torch import Tensor

from lightning_vqa.networks.language.adapted import AdaptedModel
from lightning_vqa.networks.language.reading import Reader
from lightning_vqa.networks.language.tree import Path, Photo


class Memory:
    """The last batch's photos, and readers that have read its paths. It holds only while the weights stay the same."""

    def __init__(self, model: AdaptedModel, limit: int) -> None:
        self.model, self.limit = model, limit
        self.forget()

    def forget(self) -> None:
        """Drop all of it."""
        self._grids = torch.empty(0)
        self._photos: list[Photo | None] = []
        self._stages: list[tuple[Sequence[Path], Reader]] = []

    def photos(self, grids: Tensor) -> list[Photo | None]:
        """The photos of [photos, tokens, width]: the same objects as last time, if they have the same tokens."""
        if not (self._photos and torch.equal(grids, self._grids)):
            # A question that has no image is given blank features.
            self._grids, self._photos = grids, [self.model.photo(grid) if grid.any() else None for grid in grids]
        return self._photos

    def reader(self, stages: Sequence[Sequence[Path]]) -> Reader:
        """A reader that has read each stage's paths, as far as they fit. Those that are as last time cost nothing."""
        reader = Reader(self.model, self.limit)
        for depth, paths in enumerate(stages):
            if depth == len(self._stages) or self._stages[depth][0] != paths:
                del self._stages[depth:]
                self._stages.append((paths, reader.after(paths)))
            reader = self._stages[depth][1]
        return reader
