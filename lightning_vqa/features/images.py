"""A source's images as digests, signatures and cached features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from lightning_vqa.encoders.images import ImageEncoder
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.features.extraction import Photos
from lightning_vqa.features.rows import Features
from lightning_vqa.sources.images import Images


@dataclass(frozen=True, eq=False)
class Survey:
    """What identifies each image."""

    digests: list[bytes | None]  # Of its bytes; None if it is missing.
    signatures: np.ndarray  # [images, width], for `copies.py`. All zeros if it cannot be decoded.


@dataclass(frozen=True, eq=False)
class EncodedImages:
    """Each image's features, by the name of the encoder's output."""

    spec: EncoderSpec  # With anything that the images settle, to be saved with the model.
    features: dict[str, Features]
    problems: dict[str, str]  # Why each unusable image is so, by name.


def survey_images(images: Images, names: Sequence[str]) -> Survey:
    """Identify the images. Those that have been surveyed or encoded before are not read again."""
    digests = Photos(images, names).digests()
    return Survey(digests, np.frombuffer(b"".join(key or bytes(16) for key in digests), np.uint8).reshape(-1, 16))


def encode_images(images: Images, names: Sequence[str], spec: EncoderSpec, device: torch.device) -> EncodedImages:
    """Each image's features, encoding those that the cache lacks."""
    photos = Photos(images, names)
    return EncodedImages(spec, photos.features(ImageEncoder(spec, device)), photos.problems)
