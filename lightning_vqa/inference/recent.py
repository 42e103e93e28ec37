"""Encoding for `answer`, with bounded memories of the last images and texts."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from lightning_vqa.chunking import chunks
from lightning_vqa.data.inputs import ImageFeatures
from lightning_vqa.data.preprocessing import Preprocessing
from lightning_vqa.encoders.images import ImageEncoder
from lightning_vqa.encoders.pictures import open_picture, read_image_file
from lightning_vqa.encoders.sentences import SentenceEncoder
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.errors import UserError
from lightning_vqa.features.rows import Features
from lightning_vqa.files import digest
from lightning_vqa.networks.batch import given

ImageInput = str | Path | bytes | Image.Image | np.ndarray
_IMAGES, _TEXTS, _IMAGES_AT_ONCE = 64, 20_000, 32


class Recent:
    """The values of the keys that were used last."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.values: OrderedDict[Hashable, Any] = OrderedDict()

    def get(self, keys: Sequence[Hashable], compute: Callable[[list], Iterable]) -> list:
        """Each key's value. `compute` is given those that are not remembered, all at once."""
        if new := [key for key in dict.fromkeys(keys) if key not in self.values]:
            self.values.update(zip(new, compute(new), strict=True))
        found = [self.values[key] for key in keys]
        for key in keys:
            self.values.move_to_end(key)
        while len(self.values) > self.capacity:
            self.values.popitem(last=False)
        return found


class RecentTexts:
    """Encodes texts, as the cache does for training."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.encoders: dict[EncoderSpec, tuple[SentenceEncoder, Recent]] = {}

    def __call__(self, spec: EncoderSpec, texts: Sequence[str]) -> Features:
        encoder, recent = self.encoders.setdefault(spec, (SentenceEncoder(spec, self.device), Recent(_TEXTS)))
        return Features.in_order(np.stack(recent.get(texts, encoder.encode)))


class RecentImages:
    """Images are known by content, so a file or picture that changes is encoded again."""

    def __init__(self, preprocessing: Preprocessing, device: torch.device) -> None:
        self.preprocessing = preprocessing
        self.encoder = ImageEncoder(preprocessing.image_encoder or EncoderSpec(""), device)
        self.recent = Recent(_IMAGES)

    @staticmethod
    def identity(image: ImageInput | None) -> str:
        """Equal for the same path or object, and cheap."""
        return str(image) if isinstance(image, str | Path) else f"\0{id(image)}"

    def features(self, images: Sequence[ImageInput]) -> tuple[ImageFeatures, np.ndarray]:
        """The distinct images' features, and each image's index into them."""
        by_identity = {self.identity(image): image for image in images}
        parts = chunks(by_identity.values(), _IMAGES_AT_ONCE)
        found = [features for part in parts for features in self._features(part)]
        features = {name: Features.in_order(np.stack([own[name] for own in found])) for name in found[0]}
        positions = {identity: position for position, identity in enumerate(by_identity)}
        index = np.array([positions[self.identity(image)] for image in images])
        return ImageFeatures(features, given(self.preprocessing.scaler)), index

    def _features(self, images: list[ImageInput]) -> list[dict[str, np.ndarray]]:
        contents = [_content(image) for image in images]
        keys = [digest(c) if isinstance(c, bytes) else _key_of_picture(c) for c in contents]
        by_key = dict(zip(keys, zip(images, contents, strict=True), strict=True))
        return self.recent.get(keys, lambda new: self._encode([by_key[key] for key in new]))

    def _encode(self, images: list[tuple[ImageInput, bytes | Image.Image]]) -> list[dict[str, np.ndarray]]:
        def prepare(image: ImageInput, content: bytes | Image.Image) -> np.ndarray:
            try:
                return self.encoder.prepare(content)
            except UserError as error:
                raise _unusable(image, error) from None

        self.encoder.load()
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            features = self.encoder.encode(list(pool.map(prepare, *zip(*images, strict=True))))
        if fisher := self.preprocessing.fisher:
            features = {"pooled": fisher(features["patches"])}
        return [{name: rows[image] for name, rows in features.items()} for image in range(len(images))]


def _content(image: ImageInput) -> bytes | Image.Image:
    if isinstance(image, str | Path):
        return read_image_file(image)
    if isinstance(image, np.ndarray):
        return _picture_of(image)
    if not isinstance(image, bytes | Image.Image):
        raise UserError(f"An image is a path, bytes, a PIL image or a NumPy array, not {type(image).__name__}.")
    return image


def _picture_of(array: np.ndarray) -> Image.Image:
    """Colours are whole numbers to 255 or fractions to 1, as transformers reads them. Other grey values are a scan."""
    if array.ndim == 3 and array.shape[0] in (1, 3, 4) and array.shape[2] not in (1, 3, 4):
        array = array.transpose(1, 2, 0)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    is_grey, is_colour = array.ndim == 2, array.ndim == 3 and array.shape[2] in (3, 4)
    if not (array.size and (is_grey or is_colour) and array.dtype.kind in "buif"):
        raise UserError(f"An image's array is numbers as [height, width] or [height, width, 3], not {array.shape}.")
    if array.dtype.kind in "bf" and array.min() >= 0 and array.max() <= 1:
        array = array * 255.0
    if is_grey and (array.dtype.kind, array.dtype.itemsize) in (("u", 2), ("i", 2)):
        return Image.fromarray(array.astype(np.int32))
    if array.min() >= 0 and array.max() <= 255:
        return Image.fromarray(array.round().astype(np.uint8))
    if is_grey:
        return Image.fromarray(array.astype(np.float32))
    raise UserError("The colours of an image's array go from 0 to 255, or from 0 to 1. Give it before normalising.")


def _key_of_picture(picture: Image.Image) -> Hashable:
    try:
        seen = open_picture(picture)
    except UserError as error:
        raise _unusable(picture, error) from None
    return seen.size, digest(seen.tobytes()), digest(picture.tobytes())  # A scan's own levels count too.


def _unusable(image: ImageInput, reason: UserError) -> UserError:
    return UserError(f"Cannot use the image{f' {image}' if isinstance(image, str | Path) else ''}: {reason}.")
