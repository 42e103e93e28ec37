"""A source's questions, and which photo each is about."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from lightning_vqa.data.banks import Features
from lightning_vqa.data.corpus import Corpus
from lightning_vqa.data.splits import Splitter
from lightning_vqa.encoders.images import ImageEncoder
from lightning_vqa.errors import NoImages, UserError
from lightning_vqa.features.extraction import Photos
from lightning_vqa.files import cache_folder, fingerprint
from lightning_vqa.sources import Source

_NAMED_PROBLEMS = 200


class Catalogue:
    def __init__(self, source: Source, root: Path | None, choices: bool) -> None:
        self.source = source
        self.root = root
        self.corpus = Corpus(source.questions(root, choices).data.table)
        self.digests: list[bytes | None] = [None] * len(self.corpus.image_names)  # Filled as images are read.
        self._all_read = False
        self.readable = np.ones(len(self.corpus), bool)  # False for each row whose image could not be encoded.

    @cached_property
    def splitter(self) -> Splitter:
        """Splits come out the same whether or not the model sees images, so that its scores compare."""
        if self.source.names_identify_photos(self.root):
            return Splitter(self.corpus, self.corpus.image_names)
        if not self._all_read:
            with suppress(NoImages):
                self.digests = Photos(self.source.images(self.root), self.corpus.image_names).digests()
        return Splitter(self.corpus, self._photo_keys())

    def encode(self, encoder: ImageEncoder, rows: np.ndarray, skip_bad_images: bool) -> dict[str, Features]:
        """The features of these rows' images. Any other image's position is -1."""
        images, names = self.source.images(self.root), self.corpus.image_names
        wanted = np.unique(self.corpus.image[rows])
        photos = Photos(images, [names[image] for image in wanted.tolist()])
        found = photos.features(encoder)
        if len(photos.problems) == len(wanted):
            name, problem = next(iter(photos.problems.items()))
            raise NoImages(f"None of the {len(wanted):,} images can be used. Of {name}, in {self.root}: {problem}.")
        if photos.problems and not skip_bad_images:
            raise UserError(_describe_problems(photos.problems, len(wanted)))
        for image, key in zip(wanted.tolist(), photos.known_digests(photos.names), strict=True):
            self.digests[image] = key
        self._all_read = len(wanted) == len(names)
        features = {name: Features.at(part.rows, np.full(len(names), -1)) for name, part in found.items()}
        for name, part in found.items():
            features[name].positions[wanted], features[name].present[wanted] = part.positions, part.present
            self.readable &= ~np.isin(self.corpus.image, wanted[part.positions < 0])
        return features

    def photos(self) -> np.ndarray:
        """A number for each row's photo, by content where that is known. Rows with none go by their group."""
        if not self.corpus.image_names:
            return np.unique(self.splitter.groups, return_inverse=True)[1]
        numbers: dict[str | bytes, int] = {}
        return np.array([numbers.setdefault(key, len(numbers)) for key in self._photo_keys()])[self.corpus.image]

    def _photo_keys(self) -> list[str | bytes]:
        return [key or name for key, name in zip(self.digests, self.corpus.image_names, strict=True)]


def _describe_problems(problems: dict[str, str], total: int) -> str:
    lines = [f"  {name}: {problem}" for name, problem in problems.items()]
    if len(lines) > _NAMED_PROBLEMS:
        listing = cache_folder("problems") / f"{fingerprint(lines)}.txt"
        listing.write_text("\n".join(lines), encoding="utf-8")
        lines[_NAMED_PROBLEMS:] = [f"  ... all are listed in {listing}"]
    advice = "The others are cached. Mend these, or go on without them with --data.skip_bad_images true."
    return "\n".join([f"{len(problems):,} of {total:,} images cannot be used:", *lines, advice])
